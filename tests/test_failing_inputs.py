"""Mornings on which an input fails."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import OXYGEN, RAIN, hours, river, river_project, write_geotiff

import wqgeo
from wqgeo import WqgeoError


def summary(folder):
    return json.loads((folder / "alerts.json").read_text(encoding="utf-8"))


def statuses(folder):
    return {row["station"]: row["status"] for row in summary(folder)["stations"]}


@pytest.fixture
def network(tmp_path):
    """A file for each sonde and for each rain frame, after one good morning."""
    project = river_project(tmp_path, {"name": "auto", "effort": 0.1}, days=20)
    readings, rain = river(20)
    for station, rows in readings.groupby("station"):
        project.write(f"sondes/{station}.csv", rows.drop(columns="station").to_csv(index=False))
    for frame in rain.rain:
        write_geotiff(project.folder / f"rain/{pd.Timestamp(frame.time.item()):%Y%m%d%H}.tif", frame)
    project.configure(
        observations=[OXYGEN | {"path": "sondes/{station}.csv"}],
        grids={"precipitation": RAIN | {"path": "rain/{time:%Y%m%d%H}.tif", "interval": "4h", "units": "mm"}},
    )
    assert summary(wqgeo.run(project.folder, as_of="2021-01-20"))["degraded"] == []
    return project


def test_a_garbled_sonde_file_and_a_half_written_frame_do_not_stop_the_morning(network):
    good = (network.folder / "sondes/B.csv").read_bytes()
    network.write("sondes/B.csv", good + b"2021-01-21 00:00,\xff\xfe@@,\n")
    network.write("rain/2021012020.tif", b"II*\0half")
    saved = (network.out / "models/auto/weights.safetensors").read_bytes()
    for _ in range(2):
        folder = wqgeo.run(network.folder, as_of="2021-01-21")
        assert statuses(folder) == {"007": "clear", "B": "no_data", "河": "clear"}
        page = (folder / "report.html").read_text(encoding="utf-8")
        assert ("B.csv" in page, "2021012020.tif" in page, len(summary(folder)["degraded"])) == (True, True, 2)
    assert (network.out / "models/auto/weights.safetensors").read_bytes() == saved
    with pytest.raises(WqgeoError, match=r"B\.csv"):
        wqgeo.build(network.folder)
    network.write("sondes/B.csv", good)
    assert statuses(wqgeo.run(network.folder, as_of="2021-01-21"))["B"] == "clear"


@pytest.mark.parametrize(("pattern", "note"), [("20210120*", "rain data are late"), ("*", "A source was left out")])
def test_late_or_absent_rain_is_reported(network, pattern, note):
    for file in (network.folder / "rain").glob(pattern):
        file.unlink()
    folder = wqgeo.run(network.folder, as_of="2021-01-21")
    assert note in summary(folder)["degraded"][0]
    assert xr.load_dataset(folder / "forecast.nc").dissolved_oxygen.notnull().all()


def test_a_mistake_in_new_settings_is_still_an_error(network):
    with pytest.raises(WqgeoError, match="no file matches"):
        wqgeo.run(network.folder, as_of="2021-01-21", overrides={"grids.precipitation.path": "rian/*.tif"})


def test_a_service_that_is_down_leaves_the_earlier_downloads(project, server):
    table = pd.DataFrame({"time": hours(120, step="4h").strftime("%Y-%m-%dT%H:%M:%SZ"), "do": 8 + np.sin(range(120))})
    info = "Row Type,Variable Name,Attribute Name,Data Type,Value\nvariable,time,,double,\nvariable,do,,double,\n"
    rows = table.to_csv(index=False).replace("\n", "\nUTC,mg/L\n", 1)
    server.answer = lambda address: (200, info if "/info/" in address else rows)
    service = {"server": server.url, "dataset": "buoy", "refresh": "0", "settles_after": "40000D"}
    project.configure(
        observations=[{"erddap": service, "variables": {"do": "dissolved_oxygen"}}],
        cube={"steps": "4h", "start": "2021-01-01", "end": "2021-01-21"},
        forecast={"targets": "dissolved_oxygen", "horizon": 2, "model": "persistence"},
    )
    wqgeo.run(project.folder, as_of="2021-01-20")
    server.answer = lambda address: (503, "down")
    folder = wqgeo.run(project.folder, as_of="2021-01-21")
    assert (statuses(folder), "Earlier downloads were used" in summary(folder)["degraded"][0]) == (
        {"buoy": "clear"},
        True,
    )


def test_conflicting_readings_at_one_station_stop_no_forecast(network):
    network.write("sondes/B.csv", (network.folder / "sondes/B.csv").read_text() + "2021-01-20 20:00:00,6.5,15\n")
    folder = wqgeo.run(network.folder, as_of="2021-01-21")
    (note,) = summary(folder)["degraded"]
    assert (set(statuses(folder).values()), "the later row" in note, "B.csv, line" in note) == ({"clear"}, True, True)
    assert xr.load_dataset(folder / "recent.nc").dissolved_oxygen.sel(station="B")[-1] == 6.5
    with pytest.raises(WqgeoError, match="two values"):
        wqgeo.build(network.folder)


def test_deleted_files_are_noticed_and_stop_nothing(network):
    for file in (network.folder / "sondes/B.csv", network.out / "forecasts/20210120T000000Z/forecast.nc"):
        file.unlink()
    (note,) = summary(wqgeo.run(network.folder, as_of="2021-01-21"))["degraded"]
    assert note.endswith("no file holds any more: B.")


def test_a_sonde_with_a_broken_clock_is_left_out(network):
    network.write("sondes/B.csv", (network.folder / "sondes/B.csv").read_text() + "2201-01-01 00:00:00,6.5,15\n")
    assert statuses(wqgeo.run(network.folder, as_of="2021-01-21")) == {"007": "clear", "B": "no_data", "河": "clear"}


@pytest.mark.parametrize("model", ["persistence", {"name": "auto", "effort": 0.1}])
def test_a_target_without_files_stops_no_other_and_is_never_clear(tmp_path, model):
    targets = ["dissolved_oxygen", "water_temperature"]
    project, readings = river_project(tmp_path, model, 20, targets=targets, retrain_after="4h"), river(20)[0]
    for station in ("007", "B"):
        project.write(f"temp/{station}.csv", readings[readings.station == station].to_csv(index=False))
    project.configure(
        observations=[OXYGEN, OXYGEN | {"path": "temp/*.csv", "variables": {"temp": "water_temperature"}}],
        alerts=[{"variable": "water_temperature", "above": 1, "stations": "B"}],
    )
    assert statuses(wqgeo.run(project.folder, as_of="2021-01-20")) == {"007": "clear", "B": "alert", "河": "clear"}
    for broken, status in (("007", "alert"), ("B", "no_data")):
        project.write(f"temp/{broken}.csv", b"\0\xff\xfe garbled")
        folder = wqgeo.run(project.folder, as_of="2021-01-21")
        assert statuses(folder) == {"007": "no_data", "B": status, "河": "clear"}
        forecast = xr.load_dataset(folder / "forecast.nc")
        assert (forecast.dissolved_oxygen.notnull().all(), forecast.trained_until[:10]) == (True, "2021-01-20")
    assert "no readings of water_temperature" in summary(folder)["degraded"][-1]
    assert [(alert["state"], alert["probability"]) for alert in summary(folder)["alerts"]] == [("continuing", None)]


def test_with_no_readable_file_the_earlier_readings_serve_until_they_are_stale(tmp_path):
    project = river_project(tmp_path, days=20)
    wqgeo.run(project.folder, as_of="2021-01-20")
    project.write("readings.csv", b"\0\xff\xfe garbled")
    folder = wqgeo.run(project.folder, as_of="2021-01-22")
    (note, *_) = summary(folder)["degraded"]
    assert (set(statuses(folder).values()), "earlier ones" in note, "readings.csv" in note) == ({"clear"}, True, True)
    with pytest.raises(wqgeo.StaleDataError):
        wqgeo.run(project.folder, as_of="2021-01-25")
    assert set(statuses(project.out / "forecasts/latest").values()) == {"no_data"}
