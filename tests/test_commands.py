"""The command line."""

import json
import subprocess
import sys

import geopandas as gpd
import pandas as pd
import pytest
import xarray as xr
from helpers import PACKAGE, TINY_XFMNET, hours, river, river_project, snapshot, write_geotiff

import wqgeo
from wqgeo.config.loading import load_pipeline
from wqgeo.workflows.shipped import shipped_names

MISTAKES = {
    "a missing file": ("observations.0.path=gone.csv", "no file matches"),
    "a missing catalogue": ("stations=gone.csv", "gone.csv does not exist"),
    "an unknown key": ("cube.step=4h", "Did you mean 'steps'"),
    "an unknown model": ("forecast.model=xfmnett", "Did you mean 'xfmnet'"),
    "an unknown option": ("forecast.model={name: seasonal_naive, seson: 1D}", "Did you mean 'season'"),
    "a missing time zone": ("observations.0.timezone=", "has no time zone"),
    "a station outside the grid": ("stations=far.csv", "outside the grid"),
    "too little data": ("cube.start=2021-02-28", "too little data"),
}


@pytest.mark.parametrize(("setting", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_one_message_and_changes_nothing(tmp_path, command, setting, message):
    project = river_project(tmp_path)
    project.write("far.csv", "id,lon,lat\nB,30,50\n")
    commands = [["run", "--as-of", "2021-03-01T20:00"], ["train"], ["backtest"]]
    assert [command(*words, tmp_path)[0] for words in commands] == [0, 0, 0]
    before = snapshot(project.out)
    for words in commands:
        status, _, errors = command(*words, tmp_path, "--set", setting)
        assert (status, errors.count("Error:")) == (2, 1)
        assert message in errors.splitlines()[-1]
    assert snapshot(project.out) == before


def test_run_with_stale_readings_exits_with_3_and_nothing_stays_clear(tmp_path, command, monkeypatch):
    project = river_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert command("forecast")[0] == 0
    status, _, errors = command("run")
    assert (status, "--as-of" in errors, "2021-03-01T20:00" in errors) == (3, True, True)
    stations = gpd.read_file(project.out / "forecasts" / "latest" / "forecast.gpkg", layer="stations")
    assert stations.status.tolist() == ["no_data"] * 3


def test_check_build_and_map_never_import_torch(tmp_path):
    river_project(tmp_path, TINY_XFMNET)
    for name in ("check", "build", "map"):
        words = [sys.executable, "-X", "importtime", "-m", "wqgeo", name, tmp_path]
        imported = subprocess.run(words, capture_output=True, text=True, check=True).stderr.split()
        assert ("zarr" in imported, "torch" in imported) == (True, False)


def test_the_demo_is_labelled_as_simulated_everywhere(tmp_path, command):
    """A shortened run, with the real pretrained encoder."""
    status, output, _ = command("demo", "--out", tmp_path, "--set", "forecast.model.epochs=1")
    latest = tmp_path / "forecasts" / "latest"
    assert (status, "simulated" in output) == (0, True)
    assert "Simulated data" in (latest / "report.html").read_text(encoding="utf-8")
    assert "simulated" in xr.load_dataset(latest / "forecast.nc").attrs
    assert "simulated" in wqgeo.open_cube(tmp_path / "cube.zarr").attrs
    assert json.loads((latest / "alerts.json").read_text())["simulated"]
    assert set(pd.read_csv(latest / "forecast.csv").data) == {"simulated"}
    assert set(gpd.read_file(tmp_path / "map" / "map.gpkg", layer="catchments").data) == {"simulated"}
    record = json.loads((tmp_path / "models" / "xfmnet" / "model.json").read_text())
    assert (record["context"]["data"]["simulated"], record["settings"]["options"]["weights"]) == (True, "pretrained")


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_pipelines_are_valid_in_place_and_when_copied(tmp_path, command, name):
    assert load_pipeline(shipped := PACKAGE.parent / "pipelines" / f"{name}.yaml").name == name
    assert command("init", tmp_path / "new", "--from", name)[0] == 0
    stations = load_pipeline(tmp_path / "new" / "pipeline.yaml").stations
    assert stations.path.exists() if stations else "../stations" not in shipped.read_text(encoding="utf-8")


def test_init_never_overwrites(tmp_path, command):
    assert [command("init", tmp_path, "--from", "beijing")[0] for _ in range(2)] == [0, 0]
    (tmp_path / "pipeline.yaml").write_text("mine")
    assert command("init", tmp_path, "--from", "beijing")[0] == 2
    assert (tmp_path / "pipeline.yaml").read_text() == "mine"


def test_init_drafts_a_pipeline_from_the_files_and_guesses_no_time_zone(project, command):
    readings, _ = river(10)
    for station, rows in readings.groupby("station"):
        project.write(f"sondes/{station}.csv", rows.drop(columns="station").to_csv(index=False))
    project.write("sites.csv", "id,lon,lat\n007,10.45,50.55\nB,10.65,50.45\n河,10.55,50.35\n")
    for time in hours(2, step="4h"):
        write_geotiff(project.folder / f"rain/imerg_{time:%Y%m%d_%H%M}.tif", [[2] * 12] * 10)
    assert command("init", project.folder)[0] == 0
    status, _, errors = command("build", project.folder)
    assert (status, "has no time zone" in errors) == (2, True)

    answers = [
        "observations.0.timezone=UTC",
        *(f"grids.precipitation.{s}" for s in ("units=mm/h", "interval=4h", "stamp=start")),
    ]
    cube = wqgeo.open_cube(wqgeo.build(project.folder, overrides=answers))
    assert (cube.attrs["step"], cube.station.values.tolist()) == ("4h", ["007", "B", "河"])
    assert cube.dissolved_oxygen.count() == cube.water_temperature.count() == len(readings)
    assert cube.catchment_precipitation[0].values.tolist() == pytest.approx([8] * 3)
