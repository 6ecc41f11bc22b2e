"""A job that cannot be meant is refused with its cause, before a cube is written."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import OXYGEN, hours, observed, rain_grid, river_project, write_geotiff

import wqgeo
from wqgeo import WqgeoError

TODAY = pd.Timestamp.now().normalize()


def table(*times):
    return "time,station,do\n" + "".join(f"{time},A,8\n" for time in times)


def days(count, start="2021-01-01"):
    return list(hours(count, start, "1D").strftime("%Y-%m-%d %H:%M"))


@pytest.mark.parametrize(
    ("record", "stray"),
    [
        (days(400), "2201-06-01"),
        (days(400), "1900-01-01"),
        (days(1), "2201-06-01"),
        (days(1), "1900-01-01"),
        (days(400), "2000-01-01"),  # a logger's clock after a reset
        (days(60, TODAY - pd.Timedelta("60D")), f"{TODAY + pd.Timedelta('365D'):%Y-%m-%d}"),
    ],
)
def test_a_stray_reading_is_named_by_file_line_and_date(project, record, stray):
    text = table(record[0], f"{stray} 12:00", *record[1:])
    with pytest.raises(WqgeoError, match=rf"readings\.csv: line 3: a reading near {stray} is .* from the others"):
        project.read(text)
    assert not (project.out / "cube.zarr").exists()
    limits = {"start": record[0], "end": f"{pd.Timestamp(record[-1]) + pd.Timedelta('1D')}"}
    assert project.build(cube={"steps": ["1D"], **limits}).dissolved_oxygen.count() == len(record)


def test_campaigns_that_are_years_apart_are_no_mistake(project):
    cube = project.read(table(*days(30, "2001-06-01"), *days(30), "2023-05-01 00:00"), "1D")
    assert len(observed(cube.dissolved_oxygen)) == 61


@pytest.mark.parametrize(
    ("times", "cube", "message"),
    [
        (days(9), {"end": "2201-01-01"}, "cube.end: 2201-01-01 is over 30 years beyond the readings"),
        (days(9), {"end": "9999-12-31T23:00-08:00"}, "cube.end: 9999-12-31"),
        (days(9), {"start": "0001-01-01"}, "cube.start: 0001-01-01"),
        (["2255-01-01 00:00"], {}, r"readings\.csv: .*2255"),
        (["2011-01-01 00:00", "2021-01-01 00:00"], {"steps": ["1min"]}, "1min .* 5,260,321 steps; the limit is"),
    ],
)
def test_a_span_that_cannot_be_meant(project, times, cube, message):
    with pytest.raises(WqgeoError, match=message):
        project.read(table(*times), sections={"cube": {"steps": ["4h"]} | cube})


@pytest.mark.parametrize("stray", ["22010102", "19000102"])
def test_a_stray_date_in_the_name_of_a_frame(project, stray):
    project.span()
    for day in ("20210101", "20210102", stray):
        write_geotiff(project.folder / f"rain/{day}.tif", np.ones((10, 12)))
    source = {"path": "rain/{time:%Y%m%d}.tif", "interval": "1D", "units": "mm"}
    with pytest.raises(WqgeoError, match=rf"{stray}\.tif: a frame near {stray[:4]}-01-02 is \d+ years from"):
        project.rain(None, **source)
    assert project.rain(None, "1D", **source, start="2021-01-01", end="2022-01-01").precipitation[:, 5, 5].count() == 2


def test_a_stray_lead_in_a_weather_forecast(project):
    project.span()
    rain_grid(1, ["2021-01-01T01:00", "2201-01-01T02:00"]).to_netcdf(project.folder / "2021010100.nc")
    with pytest.raises(WqgeoError, match=r"2021010100\.nc: a frame near 2201-01-01 is over 2 years after its issue"):
        project.build(grids={"rain_forecast": {"path": "{issued:%Y%m%d%H}.nc", "interval": "1h", "stamp": "start"}})


@pytest.mark.parametrize("ready", [False, True])
def test_a_stray_issue_time_publishes_nothing(tmp_path, ready):
    project = river_project(tmp_path)
    cube = wqgeo.build(tmp_path) if ready else None
    for as_of, message in (("2201-02-01", "2201-02-01 is over a year in the future"), ("1900-02-01", "before")):
        with pytest.raises(WqgeoError, match=f"--as-of.*{message}"):
            wqgeo.forecast(tmp_path, as_of=as_of, cube=cube)
    assert not (project.out / "forecasts").exists()


def test_too_many_stations_or_station_values(project):
    with pytest.raises(WqgeoError, match=r"readings\.csv: the files hold 50,001 stations, such as S0, .* 50,000"):
        project.read("time,station,do\n" + "".join(f"2021-01-01 00:00,S{n},8\n" for n in range(50_001)))
    text = "time,station,do\n" + "".join(f"{2013 + n % 9}-01-01 00:00,S{n},8\n" for n in range(5000))
    with pytest.raises(WqgeoError, match=r"4,207,681 steps × 5,000 stations × 1 variables is .* the limit is"):
        project.read(text, sections={"cube": {"steps": ["1min"]}})


def test_too_many_variables(project):
    names = [f"v{n}" for n in range(501)]
    project.write("readings.csv", f"time,station,{','.join(names)}\n2021-01-01 00:00,A{',1' * len(names)}\n")
    with pytest.raises(WqgeoError, match=r"501 variables, .* the limit is 500"):
        project.build(observations=[OXYGEN | {"variables": names}])


def test_too_many_grid_values(project):
    project.span("2013-01-01", "2021-01-01T00:00")
    grid = rain_grid(1, hours(2), lon=np.linspace(10, 11, 400), lat=np.linspace(51, 50, 400))
    with pytest.raises(WqgeoError, match=r"grids\.precipitation: 4,207,681 steps × 160,000 cells is .* cube\.bounds"):
        project.rain(grid, sections={"cube": {"steps": ["1min"], "bounds": [9, 49, 12, 52]}})


@pytest.mark.parametrize("free", [[50_001_000], [10**12, 10**12, 1000]], ids=["beforehand", "part way"])
def test_a_build_stops_before_the_disk_is_full(project, monkeypatch, free):
    project.span(end="2021-12-31T00:00")
    before = project.build()
    answers = iter(free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(answers, free[-1])))
    with pytest.raises(WqgeoError, match=r"needs at least 50 MB more, and the disk has \d+ MB"):
        project.rain(rain_grid(1, hours(365, step="1D")), interval="1D")
    assert wqgeo.open_cube(project.out / "cube.zarr").load().identical(before)
