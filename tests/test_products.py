"""Rain products and weather forecasts, on generated look-alikes."""

import gzip
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from helpers import hours, rain_grid, write_geotiff

from wqgeo import WqgeoError

HOURLY = {"steps": ["1h", "1D"]}


@pytest.fixture(autouse=True)
def _three_days(project):
    project.span()


def product(project, name, path, step=None, **sections):
    cube = project.build(step, grids={"precipitation": {"path": path, "product": name}}, **{"cube": HOURLY} | sections)
    return cube.catchment_precipitation[:, 0].to_series().dropna().round(3)


def covered(rain):
    return f"{rain.index[0]:%d %H}", len(rain), round(float(rain.sum()), 1)


@pytest.mark.parametrize("split", [None, 12, 24, 25])
def test_era5_land_running_totals(project, split):
    project.span("2020-12-31")
    grid = rain_grid([0.010, *np.arange(1, 25) / 1000, 0.001], hours(26), "m").rename(rain="tp")
    for index, part in enumerate([slice(split), slice(split, None)] if split else [slice(None)]):
        grid.isel(time=part).to_netcdf(project.folder / f"era{index}.nc")
    assert product(project, "era5_land", "era*.nc")["2021"].tolist() == [1] * 25
    assert product(project, "ERA5-Land", "era*.nc", "1D").tolist() == [10, 24]


def test_running_totals_survive_missing_hours_and_block_edges(project, monkeypatch):
    monkeypatch.setattr("wqgeo.cube.layers.VALUES_PER_BLOCK", 700)
    monkeypatch.setattr("wqgeo.sources.grids.values.CELLS_PER_BATCH", 300)
    grid = rain_grid(np.tile(np.arange(1, 25), 3) / 1000, hours(72, "2021-01-01 01:00"), "m").rename(rain="tp")
    grid.drop_isel(time=[5, 6, 24]).to_netcdf(project.folder / "era.nc")
    assert product(project, "era5_land", "era.nc", cube={"steps": ["1h"]}).tolist() == [1] * 72


@pytest.mark.parametrize("variable", ["precipitation", "precipitationCal"])
def test_imerg_rates_in_a_group_on_a_julian_calendar(project, variable):
    for time in hours(6, step="30min"):
        grid = (
            rain_grid(2, [time], "mm/hr")
            .rename(rain=variable)
            .transpose("time", "lon", "lat")
            .convert_calendar("julian")
        )
        grid.assign(randomError=grid[variable] * 9).to_netcdf(project.folder / f"{time:%H%M}.HDF5", group="Grid")
    assert covered(product(project, "imerg", "*.HDF5")) == ("01 00", 3, 6)


def test_a_files_own_units_beat_the_presets(project):
    rain_grid(2, hours(3, "2021-01-01 01:00"), "mm").rename(rain="tp").to_netcdf(project.folder / "a.nc")
    assert covered(product(project, "era5", "a.nc")) == ("01 00", 3, 6)


def test_a_file_dated_by_its_name_must_agree_with_it(project):
    for index, time in enumerate(hours(6, step="30min")):
        grid = rain_grid(2, [time + pd.Timedelta(days=int(index == 1))], "mm/hr").rename(rain="precipitation")
        grid.to_netcdf(project.folder / f"{time:%Y%m%d-S%H%M%S}.nc4")
    with pytest.raises(WqgeoError, match=r"S003000.nc4: .*unlike its name"):
        product(project, "imerg", "*.nc4")


def test_era5_merges_its_final_and_preliminary_versions(project):
    grid = rain_grid(0.002, hours(3, "2021-01-01 01:00"), "m").rename(rain="tp")
    early = grid.time < grid.time[2]
    xr.concat([grid.where(early), grid.where(~early)], pd.Index([1, 5], name="expver")).to_netcdf(
        project.folder / "a.nc"
    )
    assert covered(product(project, "era5", "a.nc")) == ("01 00", 3, 6)


@pytest.mark.parametrize(
    ("name", "variable", "stamp", "expected"),
    [
        ("gridmet", "precipitation_amount", "2021-01-02", ("02 07", 24, 24)),
        ("daymet", "prcp", "2021-01-02 12:00", ("02 05", 24, 24)),
        ("imerg_daily", "precipitation", "2021-01-02", ("02 00", 24, 24)),
        ("nldas", "Rainf", "2021-01-02", ("01 23", 1, 24)),
        ("aorc", "APCP_surface", "2021-01-02", ("01 23", 1, 24)),
    ],
)
def test_what_a_netcdf_stamp_covers(project, name, variable, stamp, expected):
    rain_grid(24, [stamp], None).rename(rain=variable).to_netcdf(project.folder / "a.nc")
    assert covered(product(project, name, "a.nc", timezone="America/New_York")) == expected


@pytest.mark.parametrize(
    ("name", "file", "expected"),
    [
        ("chirps", "chirps-v2.0.2021.01.02.tif.gz", ("02 00", 24, 24)),
        ("prism", "PRISM_ppt_stable_4kmD2_20210102_bil.zip", ("01 12", 24, 24)),
        ("mrms", "MultiSensor_QPE_01H_Pass2_00.00_20210102-060000.tif", ("02 05", 1, 24)),
    ],
)
def test_what_a_name_covers(project, name, file, expected):
    frame = np.full((10, 12), 24.0)
    frame[5, 5] = -9999
    write_geotiff(project.folder / "made/a.tif", frame)
    content = (project.folder / "made/a.tif").read_bytes()
    if file.endswith("zip"):
        shutil.make_archive(project.folder / file[:-4], "zip", project.folder / "made")
    else:
        project.write(file, gzip.compress(content) if file.endswith("gz") else content)
    assert covered(product(project, name, file)) == expected


def test_reading_leaves_nothing_beside_the_users_files(project):
    write_geotiff(project.folder / "a.tif", np.random.default_rng(0).random((300, 300)), size=0.01)
    path = project.write("rain/2021.01.02.tif.gz", gzip.compress((project.folder / "a.tif").read_bytes()))
    assert len(product(project, "chirps", "rain/*")) == 24
    assert list(path.parent.iterdir()) == [path]


def test_daymets_missing_day_is_a_gap(project):
    project.span("2020-01-01", "2021-01-01T12:00")
    days = [*pd.date_range("2020-01-01 12:00", periods=365), pd.Timestamp("2021-01-01 12:00")]
    rain_grid([*range(1, 366), 1001], days).rename(rain="prcp").to_netcdf(project.folder / "a.nc")
    rain = product(project, "daymet", "a.nc", cube={"steps": ["1D"]})
    assert rain.reindex(pd.to_datetime(["2020-02-29", "2020-03-01", "2020-12-30", "2021-01-01"])).tolist() == [
        60,
        61,
        365,
        1001,
    ]
    assert "2020-12-31" not in rain


def test_a_pentad_is_not_read_as_a_day(project):
    write_geotiff(project.folder / "chirps-v2.0.2021.01.1.tif", np.ones((10, 12)))
    with pytest.raises(WqgeoError, match="holds no time"):
        product(project, "chirps", "*.tif")


def test_five_hundred_stations_on_a_huge_grid_take_little_memory(project):
    """Nothing is stored in the grid's chunks but one frame, so the file is small and the array is 8 GB."""
    axis = 0.01 * np.arange(1000)
    times = hours(2000)
    xr.Dataset(coords={"time": times, "lat": axis, "lon": axis}).to_zarr(project.folder / "a.zarr", consolidated=False)
    array = zarr.create_array(
        project.folder / "a.zarr/level",
        shape=(2000, 1000, 1000),
        chunks=(1, 1000, 1000),
        dtype="f4",
        dimension_names=("time", "lat", "lon"),
    )
    array[7] = np.arange(1e6).reshape(1000, 1000)
    cells = np.random.default_rng(0).integers(1000, size=(500, 2))
    project.span(end="2021-01-01T23:00", stations={f"s{n:03}": (axis[x], axis[y]) for n, (y, x) in enumerate(cells)})
    tracemalloc.start()
    cube = project.build(
        grids={"level": {"path": "a.zarr", "interval": "1h", "stamp": "start"}},
        catchments={"radius_km": 0.01},
        cube={"steps": ["1h"], "bounds": [1, 1, 1.1, 1.1]},
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cube.catchment_level[7].values.tolist() == (cells @ [1000, 1]).tolist()
    assert peak < 600e6


def weather_runs():
    """Two runs of twelve hourly frames; the second forecasts twice the rain."""
    issued = hours(2, step="6h")
    frames = rain_grid(1, hours(12)).rain.drop_vars("time").rename(time="step")
    grid = xr.concat([frames, 2 * frames], pd.Index(issued, name="run")).assign_attrs(units="mm").to_dataset()
    return grid.assign_coords(step=("step", np.arange(1, 13), {"units": "hours"}))


def one_file(grid, folder):
    grid.to_netcdf(folder / "all.nc")
    return {"path": "all.nc", "issued": "run"}


def running_totals(grid, folder):
    return one_file(grid.assign(rain=grid.rain.copy(data=grid.rain.values.cumsum(1))), folder) | {"accumulated": True}


def a_file_for_each_run(grid, folder):
    for run in pd.DatetimeIndex(grid.run):
        part = grid.sel(run=run, drop=True).rename(step="time").assign_coords(time=hours(13, run)[1:])
        part.to_netcdf(folder / f"gfs_{run:%Y%m%d%H}.nc")
    return {"path": "gfs_{issued:%Y%m%d%H}.nc"}


@pytest.mark.parametrize("save", [one_file, running_totals, a_file_for_each_run])
def test_weather_forecasts_are_stored_by_issue_time_and_lead(project, save):
    source = save(weather_runs(), project.folder) | {"interval": "1h", "stamp": "end", "latency": "5h"}
    cube = project.build(grids={"rain_forecast": source})
    assert cube.rain_forecast.dims == ("issue_time", "lead", "y", "x")
    assert list(cube.issue_time.values) == list(hours(2, step="6h"))
    np.testing.assert_allclose(cube.catchment_rain_forecast[..., 0], [[4, 4, 4], [8, 8, np.nan]])
    assert pd.DatetimeIndex(cube.valid_time[1]).hour.tolist() == [8, 12, 16]
    assert cube.rain_forecast_delay.values.tolist() == [5 * 3600] * 2


def test_a_forecast_is_not_mistaken_for_what_fell(project):
    weather_runs().to_netcdf(project.folder / "all.nc")
    with pytest.raises(WqgeoError, match="set `issued`"):
        project.rain(None, path="all.nc")
