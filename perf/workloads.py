"""Generated inputs for the speed measurements. `scale` multiplies the length of the record."""

import os
from pathlib import Path

import geopandas as gpd
import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import shapely
import yaml

OXYGEN = {"path": "readings.csv", "timezone": "UTC", "variables": {"do": "dissolved_oxygen"}}


def write_pipeline(folder: Path, **sections: object) -> None:
    (folder / "pipeline.yaml").write_text(yaml.safe_dump({"name": "job", "observations": [OXYGEN], **sections}))


def write_span(folder: Path, times: pd.DatetimeIndex, lon: float, lat: float) -> None:
    """One station with a reading a week, to give the cube its time."""
    stamps = times[:: max(1, len(times) // 500)].append(times[-1:]).unique()
    values = np.random.default_rng(0).normal(8, 1, len(stamps)).round(2)
    table = pd.DataFrame({"time": stamps, "station": "A", "do": values, "lon": lon, "lat": lat})
    table.to_csv(folder / "readings.csv", index=False)


def geotiffs(folder: Path, scale: int, release: Path) -> None:
    """The 6,576 real Beijing frames; beyond them, the same files again under later dates."""
    frames = sorted(release.glob("20[12][019]-*.tif"))
    times = pd.date_range("2019-01-01", periods=len(frames) * scale, freq="4h")
    (folder / "rain").mkdir()
    for index, time in enumerate(times):
        os.link(frames[index % len(frames)], folder / "rain" / f"{time:%Y-%m-%d %H_%M_%S}.tif")
    write_span(folder, times, 116.6, 39.9)
    rain = {"path": "rain/{time:%Y-%m-%d %H_%M_%S}.tif", "units": "mm/h", "interval": "4h", "stamp": "start"}
    cube = {"steps": ["4h", "8h", "1D"], "bounds": [113.4, 36.0, 119.9, 42.7]}
    write_pipeline(folder, grids={"precipitation": rain}, cube=cube)


def showers(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return (random.gamma(0.5, 2, shape) * (random.random(shape) < 0.1)).round(2).astype("f4")


def write_frames(path: Path, times: pd.DatetimeIndex, values: np.ndarray) -> None:
    """Compressed NetCDF-4 at 0.1°, from 100°E 20°N, with longitude first as IMERG has it."""
    with netCDF4.Dataset(path, "w") as file:
        axes = {
            "time": (times.as_unit("s").asi8, "seconds since 1970-01-01"),
            "lon": (100.05 + 0.1 * np.arange(values.shape[1]), "degrees_east"),
            "lat": (20.05 + 0.1 * np.arange(values.shape[2]), "degrees_north"),
        }
        for name, (numbers, units) in axes.items():
            file.createDimension(name, len(numbers))
            file.createVariable(name, numbers.dtype, name).units = units
            file[name][:] = numbers
        chunks = (1, *(min(size, 150) for size in values.shape[1:]))
        rain = file.createVariable("precipitation", "f4", tuple(axes), zlib=True, chunksizes=chunks, fill_value=-9999.9)
        rain.units = "mm/hr"
        rain[:] = values


NETCDF_BOUNDS = [105.0, 25.0, 111.5, 31.7]


def netcdf_files(folder: Path, scale: int) -> None:
    """Half-hourly files of 300 × 300 cells, of which 65 × 67 are wanted."""
    times = pd.date_range("2021-06-01", periods=1440 * scale, freq="30min")
    frames = showers(np.random.default_rng(0), (16, 1, 300, 300))
    (folder / "rain").mkdir()
    for index, time in enumerate(times):
        write_frames(folder / "rain" / f"{time:%Y%m%d-S%H%M%S}.nc4", times[index : index + 1], frames[index % 16])
    write_span(folder, times, 108, 28)
    rain = {"path": "rain/*.nc4", "product": "imerg"}
    write_pipeline(folder, grids={"precipitation": rain}, cube={"steps": ["4h"], "bounds": NETCDF_BOUNDS})


def catchments(count: int = 37) -> gpd.GeoDataFrame:
    """Irregular outlines, some overlapping, between 101°E 21°N and 109°E 29°N."""
    random = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    shapes = []
    for x, y in random.uniform((102, 22), (108, 28), (count, 2)):
        radius = random.uniform(0.2, 0.8) * (1 + 0.2 * np.sin(5 * angles + x) + 0.05 * np.sin(23 * angles))
        shapes.append(shapely.Polygon(np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])))
    return gpd.GeoDataFrame({"station": [f"s{index:02}" for index in range(count)]}, geometry=shapes, crs=4326)


def sonde_rows(times: pd.DatetimeIndex, station: str, random: np.random.Generator) -> pl.DataFrame:
    values = (8 + np.cos(2 * np.pi * (times.hour - 15) / 24) + random.normal(0, 0.3, len(times))).to_numpy().round(2)
    return pl.DataFrame({"time": times.to_numpy(), "station": station, "do": values}).filter(
        random.random(len(times)) > 0.03
    )


def csv_table(folder: Path, scale: int, stations: int = 100) -> None:
    """One long table of 100 stations, every 15 minutes for five years."""
    times = pd.date_range("1976-01-01", periods=5 * 365 * 96 * scale, freq="15min")
    random = np.random.default_rng(0)
    with (folder / "readings.csv").open("wb") as file:
        for index in range(stations):
            rows = sonde_rows(times, f"s{index:03}", random)
            rows.write_csv(file, include_header=not index, datetime_format="%Y-%m-%d %H:%M:%S")
    write_pipeline(folder, cube={"steps": ["4h", "1D"]})


def ten_years(folder: Path, scale: int) -> pd.Timestamp:
    """37 sondes in yearly files, and a daily file of hourly rain on 100 × 100 cells. Returns the next day."""
    days = pd.date_range(end="2024-12-30", periods=3652 * scale, freq="1D")
    for name in ("rain", "sondes"):
        (folder / name).mkdir()
    for _, part in days.to_series().groupby(days.year):
        add_days(folder, pd.DatetimeIndex(part))
    catchments().to_file(folder / "catchments.gpkg")
    rain = {"path": "rain/*.nc", "interval": "1h", "stamp": "start"}
    sources = [OXYGEN | {"path": "sondes/*.csv"}]
    write_pipeline(
        folder,
        observations=sources,
        catchments="catchments.gpkg",
        grids={"precipitation": rain},
        cube={"steps": ["4h", "1D"]},
    )
    return days[-1] + pd.Timedelta("1D")


def add_days(folder: Path, days: pd.DatetimeIndex) -> None:
    random = np.random.default_rng(0)
    frames = showers(random, (24, 100, 100))
    template = folder / "template.nc"
    if not template.exists():
        write_frames(template, pd.date_range(days[0], periods=24, freq="1h"), frames)
    for day in days:
        path = folder / "rain" / f"{day:%Y%m%d}.nc"
        path.write_bytes(template.read_bytes())
        with netCDF4.Dataset(path, "a") as file:
            file["time"][:] = int(day.timestamp()) + 3600 * np.arange(24)
    times = pd.date_range(days[0], periods=len(days) * 24, freq="1h")
    rows = pl.concat(sonde_rows(times, station, random) for station in catchments()["station"])
    path = folder / "sondes" / f"{days[0].year}.csv"
    is_new = not path.exists()
    with path.open("ab") as file:
        rows.write_csv(file, include_header=is_new, datetime_format="%Y-%m-%d %H:%M:%S")
