"""The real data sets. These tests skip unless WQGEO_TEST_DATA names their folder."""

import numpy as np
import pandas as pd
import pytest
import suite
import xarray as xr
from helpers import PACKAGE

import wqgeo


def test_the_beijing_cube_holds_the_source_values(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("BEIJING_DATA", str(shared / "data/beijing"))
    path = wqgeo.build(PACKAGE.parent / "pipelines/beijing.yaml", out=tmp_path)
    cube = wqgeo.open_cube(path)
    expected = pd.read_csv(shared / "suite/beijing.csv", index_col="time", parse_dates=True).tz_localize(None)
    oxygen = cube.dissolved_oxygen.to_pandas().loc[expected.index, expected.columns]
    np.testing.assert_allclose(oxygen, expected.where((expected >= 0) & (expected <= 60)), atol=1e-4)

    rates = xr.open_dataset(shared / "data/beijing/precip_2019_2021.nc").precipitation
    local_day = rates.sel(time=slice("2021-07-11T16:00", "2021-07-12T12:00"))
    daily = wqgeo.open_cube(path, "1D").swap_dims(time="local_time").precipitation.sel(local_time="2021-07-12")
    np.testing.assert_allclose(daily, 4 * local_day.sum("time", skipna=False), rtol=1e-5)
    assert daily.max() > 50


@pytest.mark.parametrize("labels", [False, True])
def test_selke_builds_and_backtests(shared, project, labels):
    folder = shared / "data/selke"
    grid = {"path": str(folder / "grid_2000_2015.nc"), "interval": "1D", "timezone": "Europe/Berlin"}
    nested = {"silberhuette": 1, "meisdorf": [1, 2], "hausneindorf": [1, 2, 3]}
    cube = project.build(
        timezone="Europe/Berlin",
        stations=str(folder / "stations.csv"),
        catchments={"path": grid["path"], "variable": "subcatchment", "labels": nested} if labels else None,
        observations=[{"path": str(folder / "nitrate_daily.csv"), "variables": {"nitrate_n_mg_l": "nitrate"}}],
        grids={name: grid | {"variable": name} for name in ("precipitation", "air_temperature")},
        cube={"steps": ["1D", "7D"], "start": "2011-01-01", "end": "2016-01-01"},
        forecast={
            "targets": "nitrate",
            "horizon": "10D",
            "model": {"name": "xfmnet", "epochs": 1, "batches_per_epoch": 20},
        },
    )
    assert cube.catchment_precipitation.notnull().all()
    assert cube.catchment_air_temperature.notnull().all()
    source = xr.open_dataset(grid["path"]).sel(time=slice("2011", "2015"))
    if labels:
        expected = source.precipitation.where(source.subcatchment <= 2).mean(["y", "x"])
        np.testing.assert_allclose(cube.catchment_precipitation.sel(station="meisdorf"), expected, atol=2e-3)
    else:
        scores = wqgeo.backtest(project.folder, models="xfmnet,mean", every="3D")
        crps = scores.query("station == 'all' and lead == 'all' and metric == 'crps'").groupby("model").value.first()
        assert crps["xfmnet"] < crps["mean"]


def test_a_shortened_xfmnet_beats_the_naive_forecast_on_beijing(shared, tmp_path):
    naive = pd.read_csv(shared / "suite/anchors.csv").set_index(["task", "peer"]).crps["beijing", "naive"]
    assert suite.score(shared, "beijing", tmp_path, {"name": "seasonal_naive"})["crps"] == pytest.approx(
        naive, rel=0.02
    )
    assert suite.score(shared, "beijing", tmp_path, {"name": "xfmnet", "epochs": 3})["crps"] < naive
