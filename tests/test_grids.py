"""Frames into steps."""

import numpy as np
import pandas as pd
import pytest
import rioxarray  # noqa: F401
from helpers import LATITUDES, LONGITUDES, RAIN, hours, rain_grid, write_geotiff

from wqgeo import WqgeoError

PATTERN = np.arange(120, dtype="float32").reshape(10, 12) / 10
WHOLE = {"cube": {"steps": ["4h", "1D"], "bounds": [10, 50, 11.2, 51]}}


@pytest.fixture(autouse=True)
def _three_days(project):
    project.span()


def series(cube):
    return cube.precipitation[:, 0, 0].values


@pytest.mark.parametrize(
    ("value", "units", "interval", "stamp", "first"),
    [
        (2, "mm/hr", "30min", "start", "00:00"),
        (0.002, "m", "1h", "end", "01:00"),
        (2 / 3600, "kg m-2 s-1", "1h", "start", "00:00"),
        (48, "mm d-1", "2h", "start", "00:00"),
    ],
)
def test_rates_and_depths_become_mm_per_step(project, value, units, interval, stamp, first):
    times = hours(pd.Timedelta("4h") // pd.Timedelta(interval), f"2021-01-01 {first}", interval)
    cube = project.rain(rain_grid(value, times, units), interval=interval, stamp=stamp)
    np.testing.assert_allclose(series(cube)[:2], [8, np.nan], rtol=1e-6)
    assert cube.precipitation.units == "mm"


@pytest.mark.parametrize("drop", [False, True])
def test_a_gap_is_not_dry_weather(project, drop):
    grid = rain_grid([1] * 24 + [np.nan] * 24 + [1] * 12 + [np.nan] * 12, hours(72))
    grid = grid.dropna("time") if drop else grid
    np.testing.assert_array_equal(series(project.rain(grid, "1D")), [24, np.nan, np.nan])
    np.testing.assert_array_equal(series(project.rain(None, "1D", min_coverage=0.5)), [24, np.nan, 24])


def test_a_long_interval_is_shared_out_and_waits_for_its_end(project):
    grid = rain_grid([24, 48, 0], hours(3, "2020-12-31 02:00", "1D"))
    cube = project.rain(grid, interval="1D", latency="1h")
    assert series(cube)[:8].tolist() == [6, 8, 8, 8, 8, 8, 4, 0]
    assert (cube.precipitation_delay[:7] / 3600).values.tolist() == [23, 19, 15, 11, 7, 3, 23]


def test_rain_is_conserved_across_steps_and_zones(project):
    project.span(end="2021-12-31T23:00")
    depths = np.random.default_rng(0).gamma(0.3, 3, 366 * 8)
    depths[:16] = depths[-16:] = 0
    settings = {"timezone": "Asia/Kolkata", "cube": {"steps": ["2h", "8h", "1D"]}}
    rain_grid(depths, hours(len(depths), "2020-12-31", "3h")).to_netcdf(project.folder / "rain.nc")
    for step in settings["cube"]["steps"]:
        assert np.nansum(series(project.rain(None, step, settings, interval="3h"))) == pytest.approx(depths.sum(), 1e-5)


LAYOUTS = {
    "plain": lambda grid: grid,
    "south first": lambda grid: grid.isel(lat=slice(None, None, -1)),
    "longitude first": lambda grid: grid.transpose("time", "lon", "lat"),
    "time last": lambda grid: grid.transpose("lat", "lon", "time"),
    "newest first": lambda grid: grid.isel(time=slice(None, None, -1)),
    "other names": lambda grid: grid.rename(time="valid_time", lat="Latitude", lon="Longitude"),
    "one level": lambda grid: grid.expand_dims(level=[0], axis=1),
    "single precision": lambda grid: grid.assign_coords(lat=grid.lat.astype("f4"), lon=grid.lon.astype("f4")),
    "julian": lambda grid: grid.convert_calendar("julian"),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_axes_are_found_by_name(project, layout):
    cube = project.rain(layout(rain_grid(PATTERN * np.arange(8)[:, None, None], hours(8))), sections=WHOLE)
    np.testing.assert_allclose(cube.precipitation[:2], [6 * PATTERN, 22 * PATTERN], rtol=1e-6)
    np.testing.assert_allclose(cube.y, LATITUDES)
    np.testing.assert_allclose(cube.x, LONGITUDES)
    assert cube.precipitation.rio.crs.to_epsg() == 4326


def test_zarr_geotiff_and_packed_files_agree(project):
    frames = np.stack([PATTERN] * 4)
    frames[1, 2, 3] = np.nan
    grid = rain_grid(frames, hours(4))
    grid.to_zarr(project.folder / "rain.zarr", consolidated=False)
    for index, (time, frame) in enumerate(zip(hours(4), frames, strict=True)):
        write_geotiff(project.folder / f"t/{time:%Y-%m-%d %H_%M}.tif", np.nan_to_num(frame, nan=99), nodata=99)
        packing = {"dtype": "int16", "scale_factor": 0.1 / (index + 1), "_FillValue": 32767}
        grid.isel(time=index).to_netcdf(project.folder / f"p{index}.nc", encoding={"rain": packing})
    for path in ("rain.zarr", "t/{time:%Y-%m-%d %H_%M}.tif", "p*.nc"):
        cube = project.rain(None, sections=WHOLE, path=path, units="mm")
        np.testing.assert_allclose(cube.precipitation[0], frames.sum(0), rtol=1e-5)


def test_time_bounds_say_what_a_frame_covers(project):
    times = hours(2, "2021-01-01 02:00", "2h")
    grid = rain_grid(1, times, "mm/h").assign(bounds=(("time", "n"), np.stack([times - pd.Timedelta("2h"), times], 1)))
    grid.time.attrs["bounds"], grid.time.encoding["units"] = "bounds", "hours since 2021-01-01"
    assert series(project.rain(grid, interval=None, stamp=None))[0] == 4


def test_times_in_file_names_need_a_zone_unless_the_study_is_in_utc(project):
    write_geotiff(project.folder / "t/2021010108.tif", PATTERN + 1)
    source = {"path": "t/{time:%Y%m%d%H}.tif", "units": "mm", "interval": "4h"}
    with pytest.raises(WqgeoError, match="has no time zone"):
        project.rain(None, sections={"timezone": "Asia/Shanghai"}, **source)
    assert np.isfinite(series(project.rain(None, timezone="Asia/Shanghai", **source))).nonzero()[0].tolist() == [0]


@pytest.mark.parametrize("code", [-9999.9, -3, 9999, 1e20])
def test_undeclared_no_data_codes_are_not_rain(project, code):
    assert np.isnan(series(project.rain(rain_grid([1, code, 1, 1], hours(4))))[0])


def test_other_grids_are_averaged_on_their_own_cells(project):
    rain_grid([280.15] * 3 + [284.15], hours(4), "K", LONGITUDES[::2], LATITUDES[::2]).to_netcdf(
        project.folder / "air.nc"
    )
    rain_grid(1, hours(4)).to_netcdf(project.folder / "rain.nc")
    air = RAIN | {"path": "air.nc"}
    cube = project.build(grids={"air_temperature": air, "hottest": air | {"aggregate": "max"}, "precipitation": RAIN})
    assert (cube.precipitation.dims[1:], cube.hottest.dims[1:]) == (
        ("y", "x"),
        ("y_air_temperature", "x_air_temperature"),
    )
    assert cube.catchment_air_temperature[0, 0] == pytest.approx(8, abs=1e-4)
    assert cube.catchment_hottest[0, 0] == pytest.approx(284.15)


@pytest.mark.parametrize(
    ("units", "source", "message"),
    [
        (None, {}, "Add `product`, or `units`"),
        ("dBZ", {}, "cannot convert 'dBZ'"),
        ("mm", {"interval": None, "stamp": None}, "Add `interval`.* and `stamp`"),
        ("mm", {"stamp": None}, "Add `stamp`"),
        ("mm", {"interval": "2h"}, "two frames cover"),
        ("mm", {"variable": "rian"}, "Did you mean 'rain'"),
        ("mm", {"path": "readings.csv", "format": "netcdf"}, "readings.csv: cannot be read as a grid"),
    ],
)
def test_a_file_that_does_not_say_what_it_means_is_refused(project, units, source, message):
    with pytest.raises(WqgeoError, match=message):
        project.rain(rain_grid(1, hours(4), units), **source)


def test_a_frame_on_other_cells_is_refused_by_name(project):
    write_geotiff(project.folder / "t/2021010100.tif", PATTERN)
    write_geotiff(project.folder / "t/2021010101.tif", PATTERN, west=10.03)
    with pytest.raises(WqgeoError, match=r"2021010101.tif: its cells"):
        project.rain(None, path="t/{time:%Y%m%d%H}.tif", units="mm")
