"""Cubes and models of every released format still open, whole. The archives are never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from helpers import river

import wqgeo

NETWORKS = ("harmonicformer", "ft_crossformer", "ta_bi_gru", "dsc_sdp_tf")
MODELS = {"xfmnet": None, "auto": "auto"} | {name: {"name": name, "width": 4, "epochs": 1} for name in NETWORKS}
ARCHIVES = sorted(Path(__file__).with_name("stored").glob("*.zip"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_the_cube_holds_what_it_was_built_from(stored):
    cube, (readings, rain) = wqgeo.open_cube(stored / "out/study/cube.zarr"), river()
    np.testing.assert_allclose(
        cube.dissolved_oxygen, readings.pivot(index="time", columns="station", values="do"), rtol=1e-6
    )
    np.testing.assert_allclose(cube.catchment_precipitation[:, 0], rain.rain[:, 0, 0], rtol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_the_model_gives_the_forecast_that_it_gave(stored, name):
    overrides = {"forecast.calibrate": False} | ({"forecast.model": MODELS[name]} if MODELS[name] else {})
    folder = wqgeo.forecast(stored, cube=stored / "out/study/cube.zarr", overrides=overrides)
    forecast, expected = xr.load_dataset(folder / "forecast.nc"), xr.load_dataset(stored / f"{name}.nc")
    assert forecast.trained_until == expected.trained_until == "2021-02-18T00:00:00Z"
    np.testing.assert_allclose(forecast.dissolved_oxygen, expected.dissolved_oxygen, atol=1e-3)
