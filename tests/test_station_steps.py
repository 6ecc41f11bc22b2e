"""Readings into steps."""

import numpy as np
import pytest
import xarray as xr
from helpers import OXYGEN, hours, observed

import wqgeo
from wqgeo import WqgeoError


def table(*rows):
    return "time,station,do\n" + "".join(f"2021-01-{time},A,{value}\n" for time, value in rows)


def test_a_day_is_the_mean_of_its_readings_not_of_its_steps(project):
    text = table(("01 00:00", 1), ("01 01:00", 1), ("01 03:59", 1), ("01 04:00", 9), ("03 00:00", 5))
    fine, daily = project.read(text), wqgeo.open_cube(project.out / "cube.zarr", "24h")
    np.testing.assert_array_equal(fine.dissolved_oxygen[:3, 0], [1, 9, np.nan])
    np.testing.assert_array_equal(daily.dissolved_oxygen[:, 0], [3, np.nan, 5])
    assert daily.dissolved_oxygen_count[:, 0].values.tolist() == [4, 0, 1]
    assert daily.dissolved_oxygen_flag[:, 0].values.tolist() == [1, 9, 1]


def test_days_begin_in_the_pipelines_zone(project):
    cube = project.read(table(("01 15:59", 1), ("01 16:00", 2)), "1D", {"timezone": "Asia/Shanghai"})
    assert observed(cube.dissolved_oxygen) == {("2020-12-31 16:00", "A"): 1, ("2021-01-01 16:00", "A"): 2}
    assert str(cube.local_time.values[0])[:16] == "2021-01-01T00:00"


def test_only_the_impossible_is_rejected(project):
    text = table(("01 00:00", 8), ("01 01:00", -3), ("01 04:00", 700), ("01 08:00", 25))
    cube = project.read(text)
    np.testing.assert_array_equal(cube.dissolved_oxygen[:, 0], [8, np.nan, 25])
    assert cube.dissolved_oxygen_flag[:, 0].values.tolist() == [1, 4, 1]
    assert project.build(quality={"dissolved_oxygen": {"max": 20}}).dissolved_oxygen.count() == 1
    assert project.build(quality="off").dissolved_oxygen[:, 0].values.tolist() == [2.5, 700, 25]


@pytest.mark.parametrize(("method", "value"), [("min", 2), ("max", 7)])
def test_extremes(project, method, value):
    variables = {"do": {"name": "dissolved_oxygen", "aggregate": method}}
    assert project.read(table(("01 00:00", 7), ("01 01:00", 2)), variables=variables).dissolved_oxygen.item() == value


def test_a_gauges_gap_is_not_dry_weather(project):
    times = hours(36, "2021-01-01 01:00")
    text = "time,station,do\n" + "".join(f"{time},A,1\n" for time in times)
    gauge = {"variables": {"do": {"name": "rain", "aggregate": "sum"}}}
    np.testing.assert_array_equal(
        project.read(text, "1D", interval="1h", stamp="end", **gauge).rain[:, 0], [24, np.nan]
    )
    with pytest.raises(WqgeoError, match="Set `interval`"):
        project.read(text, **gauge)
    with pytest.raises(WqgeoError, match="count twice"):
        project.read(text, interval="2h", **gauge)


def test_a_long_reading_is_available_once_it_has_ended_and_arrived(project):
    cube = project.read("date,station,do\n2021-01-01,A,8\n", latency="1h")
    assert observed(cube.dissolved_oxygen) == {("2021-01-01 12:00", "A"): 8}
    assert cube.dissolved_oxygen_delay[3, 0] == 9 * 3600


def test_end_is_exclusive(project):
    limits = {"cube": {"steps": ["4h"], "start": "2020-12-31T20:00", "end": "2021-01-01T04:00"}}
    cube = project.read(table(("01 00:00", 1), ("01 04:00", 2)), sections=limits)
    np.testing.assert_array_equal(cube.dissolved_oxygen[:, 0], [np.nan, 1])


def test_the_cube_is_ordinary_zarr_and_opens_lazily(project):
    project.read(table(("01 00:00", 1)))
    plain = xr.open_zarr(project.out / "cube.zarr", group="4h")
    assert (plain.dissolved_oxygen.dims, plain.dissolved_oxygen.units) == (("time", "station"), "mg/L")
    assert wqgeo.open_cube(project.out / "cube.zarr").dissolved_oxygen.chunks is not None
    assert set(xr.open_datatree(project.out / "cube.zarr", engine="zarr").children) == {"4h", "1D"}
    with pytest.raises(WqgeoError, match="has no 8h step"):
        wqgeo.open_cube(project.out / "cube.zarr", "8h")


def test_one_name_cannot_hold_two_units(project):
    project.write("a.csv", "time,station,q (m3/s)\n2021-01-01 00:00,A,1\n")
    project.write("b.csv", "time,station,q (L/s)\n2021-01-01 00:00,B,1000\n")
    with pytest.raises(WqgeoError, match="flow is in L/s"):
        project.build(observations=[OXYGEN | {"path": "?.csv", "variables": {"q": "flow"}}])
