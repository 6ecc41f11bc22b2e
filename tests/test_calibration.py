"""Calibration under drift, and the skill that a backtest states."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import panel_of, river_project
from scipy.signal import lfilter

import wqgeo
from wqgeo.core.metrics import covered, crps
from wqgeo.evaluation.skill import skill_table, time_blocks
from wqgeo.models.base import Task
from wqgeo.models.registry import create_model

NOISE = np.random.default_rng(0).normal(size=(3000, 6))


def mean_model(panel):
    model = create_model("mean", Task(panel.axis.clock, panel.targets, 6))
    model.fit(panel.as_of(1000), 900)
    return model


@pytest.mark.parametrize("change", [2.5, 0.5, 1])
def test_the_band_keeps_up_with_a_change_in_spread(change):
    panel = panel_of(NOISE * np.where(np.arange(3000) < 1000, 1, change)[:, None])
    model, issues = mean_model(panel), np.arange(1200, 2990, 7)
    fixed, moving = (model.predict(panel, issues, calibrate=flag) for flag in (False, True))
    observed = panel.future(issues, 6)[..., 0]
    assert covered(moving.x.values, observed).mean() == pytest.approx(0.8, abs=0.03 if change == 1 else 0.13)
    assert (abs(covered(fixed.x.values, observed).mean() - 0.8) > 0.18) == (change != 1)
    assert crps(moving.x.values, observed).mean() < crps(fixed.x.values, observed).mean() * (
        1.01 if change == 1 else 0.98
    )
    assert moving.x_mean.equals(fixed.x_mean)


def test_calibration_uses_only_errors_that_were_known_and_does_not_depend_on_the_batch():
    panel = panel_of(NOISE, delay=3)
    model = mean_model(panel)
    altered = replace(panel, values=np.where(panel.available > 1100, np.float32(99), panel.values))
    alone = model.predict(panel.as_of(1100), np.array([1100]), calibrate=True)
    among = model.predict(altered, np.array([1003, 1100, 1104]), calibrate=True)
    xr.testing.assert_identical(among.isel(issue_time=[1]), alone)
    assert not alone.equals(model.predict(panel, np.array([1100])))


def test_a_stretched_band_stays_within_physical_limits():
    panel = panel_of((7 + NOISE * np.where(np.arange(3000) < 1000, 3, 30)[:, None]).clip(0, 14), ("ph",))
    band = mean_model(panel).predict(panel, np.array([2000]), calibrate=True).ph
    assert (band.min(), band.max(), (band.diff("quantile") >= 0).all()) == (0, 14, True)


def test_the_interval_covers_the_true_skill_though_errors_persist():
    shocks = lfilter(np.ones(12) / 12**0.5, 1, np.random.default_rng(1).normal(size=(2, 600, 412)))[..., 12:]
    losses = np.abs(shocks) * np.array([0.8, 1])[:, None, None]
    blocks = time_blocks(np.arange(400), 12)
    own, reference = np.add.reduceat(losses, np.flatnonzero(np.diff(blocks, prepend=-1)), 2).swapaxes(1, 2)[
        :, :, None, None
    ]
    table = skill_table(own, reference, ["x"], list(map(str, range(600)))).query("lead == '1' and station != 'all'")
    assert 0.9 < ((table.low < 0.2) & (table.high > 0.2)).mean() < 0.98
    assert skill_table(own[:3], reference[:3], ["x"], list(map(str, range(600)))).low.isna().all()


def test_every_backtest_states_skill_by_station_and_lead(tmp_path, command):
    project = river_project(tmp_path, days=120)
    status, printed, _ = command("backtest", project.folder, "--models", "seasonal_naive")
    assert (status, "seasonal_naive, dissolved_oxygen: skill over" in printed, "Rain" in printed) == (0, True, False)
    wqgeo.backtest(project.folder, models="persistence")
    skill, scores = (pd.read_csv(project.out / f"backtest/{name}.csv", dtype=str) for name in ("skill", "scores"))
    assert len(skill) == 2 * 3 * (1 + 3) * (1 + 6)
    errors = scores.query("metric == 'crps' and scale == 'standardized'").astype({"value": float})
    errors = errors.set_index(["model", "station", "lead"]).value
    stated = skill.query("model == 'seasonal_naive' and reference == 'persistence'").set_index(["station", "lead"])
    expected = 1 - errors["seasonal_naive"] / errors["persistence"]
    np.testing.assert_allclose(stated.skill.astype(float), expected[stated.index], atol=1e-4)


def test_a_network_is_fitted_again_without_rain_unless_that_is_declined(tmp_path):
    project = river_project(tmp_path, {"name": "gru", "epochs": 3}, days=200, inputs="catchment_precipitation")
    assert "Rain helped" in wqgeo.backtest(project.folder, models="gru").attrs["statements"][0]
    assert "Rain" not in wqgeo.backtest(project.folder, models="gru", controls=False).attrs["statements"][0]
