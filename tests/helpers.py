"""Small generated inputs."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
import yaml

import wqgeo
from wqgeo.core.steps import HOUR, Clock, TimeAxis
from wqgeo.windows.panel import Imagery, Panel

PACKAGE = Path(wqgeo.__file__).parent
LONGITUDES = 10.05 + 0.1 * np.arange(12)
LATITUDES = 50.95 - 0.1 * np.arange(10)
OXYGEN = {"path": "readings.csv", "timezone": "UTC", "variables": {"do": "dissolved_oxygen"}}
RAIN = {"path": "rain.nc", "interval": "1h", "stamp": "start"}


class Project:
    """A folder with a pipeline file."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.out = self.folder / "out" / "study"
        self.settings = {"name": "study", "observations": [OXYGEN], "cube": {"steps": ["4h", "1D"]}}

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, **sections):
        self.settings |= sections
        return self.write("pipeline.yaml", yaml.safe_dump(self.settings, allow_unicode=True, sort_keys=False))

    def build(self, step=None, **sections):
        return wqgeo.open_cube(wqgeo.build(self.configure(**sections)), step).load()

    def read(self, text, step=None, sections=None, **source):
        """The cube of one station table."""
        self.write("readings.csv", text)
        return self.build(step, observations=[OXYGEN | source], **(sections or {}))

    def span(self, start="2021-01-01", end="2021-01-03T23:00", stations=None):
        """Two readings that fix the cube's time, at stations on the default grid."""
        stations = stations or {"A": (10.55, 50.45)}
        rows = [f"{time},{name},8" for name in stations for time in (f"{start}T00:00", end)]
        self.write("readings.csv", "\n".join(["time,station,do", *rows]))
        self.write("stations.csv", "id,lon,lat\n" + "".join(f"{k},{x},{y}\n" for k, (x, y) in stations.items()))
        self.settings["stations"] = "stations.csv"

    def rain(self, grid, step=None, sections=None, **source):
        """The cube of one NetCDF rain file."""
        if grid is not None:
            grid.to_netcdf(self.folder / "rain.nc")
        return self.build(step, grids={"precipitation": RAIN | source}, **(sections or {}))


def rain_grid(values, times, units="mm", lon=LONGITUDES, lat=LATITUDES):
    """One value for each time, or whole frames."""
    values = np.asarray(values, "float32")
    values = np.broadcast_to(values.reshape(-1, 1, 1) if values.ndim < 2 else values, (len(times), len(lat), len(lon)))
    coordinates = {"time": pd.DatetimeIndex(times), "lat": lat, "lon": lon}
    return xr.Dataset({"rain": (("time", "lat", "lon"), values.copy(), {"units": units} if units else {})}, coordinates)


def hours(count, start="2021-01-01", step="1h"):
    return pd.date_range(start, periods=count, freq=step)


def write_geotiff(path, values, west=10.0, north=51.0, size=0.1, **profile):
    path.parent.mkdir(parents=True, exist_ok=True)
    values = np.asarray(values, profile.pop("dtype", "float32"))
    profile = {"crs": "EPSG:4326", "transform": rasterio.transform.from_origin(west, north, size, size)} | profile
    with rasterio.open(path, "w", "GTiff", values.shape[1], values.shape[0], 1, dtype=values.dtype, **profile) as file:
        file.write(values, 1)


def observed(array):
    """An array's values that are not NaN, by their labels as text."""
    series = array.to_series().dropna()
    keys = [key if isinstance(key, tuple) else (key,) for key in series.index]
    return {
        (f"{key[0]:%Y-%m-%d %H:%M}", *key[1:]): round(float(value), 4) for key, value in zip(keys, series, strict=True)
    }


def snapshot(folder):
    """Every output's bytes, without locks and caches."""
    files = (path for path in folder.rglob("*") if path.is_file() and "wqgeo-" not in str(path.relative_to(folder)))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def river(days=60, seed=0, stations=("007", "B", "河")):
    """Four-hourly oxygen that sags half a day after rain, with gaps, and the rain."""
    random = np.random.default_rng(seed)
    times = hours(days * 6, step="4h")
    rain = np.where(random.random(len(times)) < 0.12, random.uniform(5, 25, len(times)), 0)
    sag = np.convolve(rain, [0, 0, 0, 0.1, 0.12, 0.08, 0.04])[: len(times)]
    tables = []
    for index, station in enumerate(stations):
        oxygen = 8 + index + np.sin(2 * np.pi * times.hour / 24) - sag + random.normal(0, 0.1, len(times))
        table = pd.DataFrame(
            {"time": times, "station": station, "do": oxygen.round(3), "temp": random.normal(15, 2, len(times))}
        )
        tables.append(table[(random.random(len(times)) > 0.08) | (times >= times[-2])])
    return pd.concat(tables, ignore_index=True), rain_grid(rain, times)


def panel_of(values, variables=("x",), targets=1, step=HOUR, delay=0, stations=None, **more):
    """A panel of ``(time, station, variable)`` values, or of one series."""
    values = np.asarray(values, "float32")
    values = values.reshape(*values.shape, *[1] * (3 - values.ndim))
    available = np.broadcast_to(np.arange(len(values))[:, None, None] + 1 + delay, values.shape)
    axis = TimeAxis(Clock(step), 1_609_459_200, len(values))
    stations = stations or tuple(f"S{index}" for index in range(values.shape[1]))
    return Panel(axis, stations, variables, (None,) * len(variables), targets, values, available, **more)


def river_panel():
    """`river`, with every reading one step late."""
    readings, grid = river()
    rain = grid.rain.values
    series = [readings.pivot(index="time", columns="station", values=name).to_numpy() for name in ("do", "temp")]
    return panel_of(
        np.stack([*series, rain[:, 0, :3]], -1),
        ("dissolved_oxygen", "water_temperature", "catchment_precipitation"),
        2,
        4 * HOUR,
        delay=1,
        stations=("007", "B", "河"),
        imagery=Imagery(rain.__getitem__, np.arange(len(rain)) + 1, LATITUDES, LONGITUDES),
    )


def river_project(folder, model="persistence", days=60, **forecast):
    project = Project(folder)
    readings, rain = river(days)
    readings.to_csv(project.folder / "readings.csv", index=False)
    rain.to_netcdf(project.folder / "rain.nc")
    project.write("stations.csv", "id,lon,lat\n007,10.45,50.55\nB,10.65,50.45\n河,10.55,50.35\n")
    project.configure(
        stations="stations.csv",
        observations=[OXYGEN | {"variables": {"do": "dissolved_oxygen", "temp": "water_temperature"}}],
        grids={"precipitation": RAIN | {"interval": "4h"}},
        forecast={"targets": ["dissolved_oxygen"], "horizon": "1D", "model": model} | forecast,
    )
    return project


# A small encoder, with random weights on purpose, keeps the tests quick and offline.
TINY_XFMNET = {
    "name": "xfmnet",
    "encoder": "test_efficientnet",
    "weights": "random",
    "epochs": 1,
    "batches_per_epoch": 3,
}
TINY_XFMNET |= {"batch_size": 8, "device": "cpu"}


@cache
def tiny_chronos():
    """A folder with Chronos-2's architecture, tiny and with random weights, so that no download is needed."""
    chronos = pytest.importorskip("chronos.chronos2")
    import torch

    sizes = dict.fromkeys(("input_patch_size", "input_patch_stride", "output_patch_size"), 16)
    settings = sizes | {
        "context_length": 2048,
        "quantiles": [0.01, *(n / 10 for n in range(1, 10)), 0.99],
        "max_output_patches": 4,
    }
    settings |= {"use_reg_token": True, "use_arcsinh": True}
    config = chronos.Chronos2CoreConfig(
        d_model=16, d_ff=16, d_kv=8, num_heads=2, num_layers=1, initializer_factor=0.5, chronos_config=settings
    )
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    torch.manual_seed(0)
    chronos.Chronos2Model(config).save_pretrained(folder)
    return folder


def close(actual, expected):
    import torch

    torch.testing.assert_close(actual, expected, atol=5e-5, rtol=1e-4)


def scrambled(module):
    """Move a torch module's weights off their symmetric starting values, where mistakes would cancel."""
    for parameter in module.parameters():
        parameter.data += 0.1 * parameter.new_empty(parameter.shape).normal_()
    return module.eval()
