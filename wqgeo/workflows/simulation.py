"""A simulated river basin, written as the files that a user would have."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from scipy.signal import lfilter

START = "2023-01-01"
AS_OF = "2024-06-20"
DAYS = 540
RAIN_HOURS = 2
FORECAST_HOURS = 80
CELL_DEGREES = 0.05
LONGITUDES = np.round(10 + CELL_DEGREES * (np.arange(32) + 0.5), 3)
LATITUDES = np.round(48.6 - CELL_DEGREES * (np.arange(24) + 0.5), 3)

# Name, outlet, own area as corners, the stations upstream, and hours from rain to the outlet.
REACHES = {
    "simulated_north": (
        "North Fork",
        [(10.62, 48.08), (10.3, 48.12), (10.18, 48.4), (10.55, 48.5), (10.78, 48.3)],
        [],
        10,
    ),
    "simulated_south": (
        "South Fork",
        [(10.64, 47.92), (10.8, 47.7), (10.5, 47.52), (10.2, 47.66), (10.3, 47.95)],
        [],
        14,
    ),
    "simulated_town": (
        "Town Bridge",
        [
            (11.02, 48.0),
            (10.8, 47.7),
            (10.64, 47.92),
            (10.3, 47.95),
            (10.3, 48.12),
            (10.62, 48.08),
            (10.78, 48.3),
        ],
        ["simulated_north", "simulated_south"],
        22,
    ),
    "simulated_outlet": (
        "Outlet",
        [(11.42, 47.96), (11.2, 47.62), (10.8, 47.7), (11.02, 48.0), (10.78, 48.3), (11.22, 48.3)],
        ["simulated_town"],
        32,
    ),
}


def _storms(random: np.random.Generator, hours: np.ndarray) -> np.ndarray:
    """Rain in mm/h from round storms that cross the basin from the west."""
    x, y = np.meshgrid(LONGITUDES, LATITUDES)
    rain = np.zeros((len(hours), *x.shape), np.float32)
    storms = [
        (begin, *random.uniform((10, 0.12, 47.5), (30, 0.35, 48.5)), random.normal(0, 0.3), random.gamma(2, 2))
        for begin in random.uniform(0, hours[-1], DAYS // 4)
    ]
    # One more crosses the north on the eve of the demo's forecast, so that the report has something to say.
    eve = (pd.Timestamp(AS_OF) - pd.Timestamp(START)) / pd.Timedelta("1h") - 20
    for begin, duration, radius, entry, drift, peak in [*storms, (eve, 26, 0.2, 48.35, 0.1, 9)]:
        rows = np.flatnonzero((hours >= begin) & (hours < begin + duration))
        share = ((hours[rows] - begin) / duration)[:, None, None]
        distance = np.hypot((x - 9.6 - 2.4 * share) * np.cos(np.radians(48)), y - entry - drift * share)
        rain[rows] += peak * np.exp(-((distance / radius) ** 2))
    return np.where(rain < 0.1, 0, rain.round(1))


def _wandering(random: np.random.Generator, length: int, memory_hours: float) -> np.ndarray:
    """Red noise of unit variance."""
    kept = np.exp(-1 / memory_hours)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=length))


def _sonde(random: np.random.Generator, times: pd.DatetimeIndex, rain: np.ndarray, lag_hours: float) -> pd.DataFrame:
    """Hourly readings. Runoff follows the catchment's rain, clouds the water and draws down its oxygen."""
    hours = np.arange(len(times))
    response = hours[:240] ** 3 * np.exp(-3 * hours[:240] / lag_hours)
    runoff = lfilter(response / response.sum(), [1], rain)
    summer = -np.cos(2 * np.pi * (times.day_of_year.to_numpy() - 20) / 365.25)
    daylight = np.cos(2 * np.pi * (times.hour.to_numpy() - 14) / 24)
    temperature = 12 + 9 * summer + 0.8 * daylight + _wandering(random, len(times), 150)
    sag = 3.8 * np.tanh(lfilter([0.06], [1, -0.94], runoff) * 2.5)
    oxygen = (
        468 / (31.6 + temperature)
        - 1.2
        - sag
        + (0.6 + 0.4 * summer) * daylight
        + 0.15 * _wandering(random, len(times), 48)
    )
    turbidity = (4 + 90 * runoff**1.2) * np.exp(0.15 * _wandering(random, len(times), 24))
    readings = pd.DataFrame(
        {
            "time": (times + pd.Timedelta("1h")).strftime("%Y-%m-%d %H:%M"),  # the loggers keep UTC+1
            "do_mg_l": np.maximum(oxygen + random.normal(0, 0.05, len(times)), 0).round(2),
            "turbidity_ntu": turbidity.round(1),
            "temp_f": (temperature * 1.8 + 32).round(1),
        }
    )
    readings.loc[random.random(len(times)) < 0.003, "do_mg_l"] = -9999
    outages = [np.arange(first, first + random.integers(6, 120)) for first in random.integers(0, len(times) - 600, 8)]
    return readings.drop(index=np.concatenate(outages))


def _write_rain_forecasts(grid: xr.Dataset, folder: Path, seed: int) -> None:
    """A coarse run each midnight, whose amounts and timing are off at random, and more so further ahead."""
    random = np.random.default_rng([seed, 1])
    coarse = grid["rain_rate"].coarsen(lat=4, lon=4).mean()
    issues, leads = np.arange(0, DAYS * 24, 24) // RAIN_HOURS, np.arange(FORECAST_HOURS // RAIN_HOURS)
    growth = 0.5 + leads / len(leads)
    late, size = random.normal(size=(2, len(issues), 1)) * growth
    rows = (issues[:, None] + leads + np.round(1.5 * late).astype(int)).clip(0, len(coarse) - 1)
    values = (coarse.to_numpy()[rows] * np.exp(0.4 * size)[..., None, None]).round(1).astype(np.float32)
    coordinates = {"issued": coarse["time"].to_numpy()[issues], "step": pd.to_timedelta(leads * RAIN_HOURS, "h")}
    xr.Dataset(
        {"rain_rate": (("issued", "step", "lat", "lon"), values, {"units": "mm h-1"})},
        coordinates | {"lat": coarse["lat"], "lon": coarse["lon"]},
        {"title": "Simulated rain forecasts"},
    ).to_netcdf(folder / "rain_forecasts.nc", encoding={"rain_rate": {"zlib": True, "complevel": 1}})


def simulate_basin(folder: Path, seed: int = 5) -> None:
    """Write stations, catchments, a sonde file for each station, monthly rain files and rain forecasts."""
    random = np.random.default_rng(seed)
    times = pd.date_range(START, periods=DAYS * 24, freq="1h")
    rain = _storms(random, np.arange(0, len(times), RAIN_HOURS) + RAIN_HOURS / 2)
    grid = xr.Dataset(
        {"rain_rate": (("time", "lat", "lon"), rain, {"units": "mm h-1"})},
        {"time": times[::RAIN_HOURS], "lat": LATITUDES, "lon": LONGITUDES},
        {"title": "Simulated rain"},
    )
    for name in ("rain", "sondes"):
        (folder / name).mkdir()
    for month, part in grid.groupby(grid["time"].dt.strftime("%Y-%m")):
        part.to_netcdf(
            folder / "rain" / f"simulated_{month}.nc", encoding={"rain_rate": {"zlib": True, "complevel": 1}}
        )

    _write_rain_forecasts(grid, folder, seed)

    catchments: dict[str, shapely.Geometry] = {}
    stations = []
    for station, (name, corners, upstream, lag_hours) in REACHES.items():
        catchments[station] = shapely.union_all([shapely.Polygon(corners), *(catchments[other] for other in upstream)])
        inside = shapely.contains_xy(catchments[station], *np.meshgrid(LONGITUDES, LATITUDES))
        readings = _sonde(random, times, rain[:, inside].mean(axis=1).repeat(RAIN_HOURS), lag_hours)
        readings.to_csv(folder / "sondes" / f"{station}.csv", index=False)
        stations.append((station, f"{name} (simulated)", *corners[0]))
    pd.DataFrame(stations, columns=["station", "name", "lon", "lat"]).to_csv(folder / "stations.csv", index=False)
    outlines = gpd.GeoDataFrame({"station": list(catchments)}, geometry=list(catchments.values()), crs=4326)
    outlines.to_file(folder / "catchments.gpkg")
