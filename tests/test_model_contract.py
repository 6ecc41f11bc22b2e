"""What every registered model must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import xarray as xr
from helpers import TINY_XFMNET, river_panel, tiny_chronos

from wqgeo import WqgeoError
from wqgeo.models.base import Task
from wqgeo.models.registry import MODELS, VARIANTS, create_model, is_network

VALIDATION, TEST = 240, 300
PANEL = river_panel()
TASK = Task(PANEL.axis.clock, PANEL.targets, 6, ("catchment_precipitation",), 16)
ISSUES = np.array([TEST, TEST + 7, TEST + 30])
NETWORKS = [name for name in MODELS.names if is_network(name)]

every_model = pytest.mark.parametrize("name", MODELS.names)
every_real_model = pytest.mark.parametrize("name", [name for name in MODELS.names if "upper_bound" not in name])


def small(name, **options):
    if "borrowed" in MODELS.addresses[name]:
        pytest.importorskip("neuralforecast")
    quick = {"epochs": 1, "batches_per_epoch": 3, "batch_size": 8, "device": "cpu"} if is_network(name) else {}
    encoder = {key: TINY_XFMNET[key] for key in ("encoder", "weights")} if name.startswith("xfmnet") else {}
    if name.startswith("auto") and not is_network(name):
        quick = {"effort": 0.1}
    if name == "auto_large":
        quick["members"] = [{"name": "chronos2", "weights": tiny_chronos()}]
    if name == "chronos2":
        quick = {"weights": tiny_chronos()}
    return create_model(name, TASK, quick | encoder | options)


def fit(model, panel=PANEL):
    model.fit(panel.as_of(TEST), VALIDATION)
    return model


@cache
def fitted(name, **options):
    return fit(small(name, **options))


def assert_plausible(forecast):
    oxygen = forecast.dissolved_oxygen
    assert dict(oxygen.sizes) == {"issue_time": len(ISSUES), "lead": 6, "station": 3, "quantile": 13}
    assert (oxygen.diff("quantile") >= 0).all()
    assert (oxygen.sel(quantile=0.9) > oxygen.sel(quantile=0.1)).all()
    assert 4 < forecast.dissolved_oxygen_mean.mean(skipna=False) < 12
    assert 9 < forecast.water_temperature_mean.mean(skipna=False) < 21


@every_model
def test_shape_units_and_ordered_quantiles(name):
    assert_plausible(fitted(name).predict(PANEL, ISSUES))


@every_real_model
def test_nothing_that_arrives_after_the_issue_time_matters(name):
    """Fitting again also shows that the seed decides everything."""
    altered = replace(PANEL, values=np.where(PANEL.available > TEST, np.float32(55), PANEL.values))
    xr.testing.assert_identical(
        fit(small(name), altered).predict(altered, ISSUES[:1]), fitted(name).predict(PANEL, ISSUES[:1])
    )


@every_real_model
def test_a_forecast_does_not_depend_on_those_made_with_it(name):
    issues = np.arange(TEST, TEST + 48, 3)
    together = fitted(name).predict(PANEL, issues)
    for index in (0, 5, 11):
        alone = fitted(name).predict(PANEL.as_of(issues[index]), issues[[index]])
        np.testing.assert_allclose(together.dissolved_oxygen[[index]], alone.dissolved_oxygen, atol=1e-3)


@every_model
def test_save_and_load(tmp_path, name):
    fitted(name).save(tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    loaded = small(name)
    loaded.load(tmp_path)
    xr.testing.assert_identical(loaded.predict(PANEL, ISSUES), fitted(name).predict(PANEL, ISSUES))


@every_model
def test_empty_and_flat_windows_and_unseen_stations(name):
    values = PANEL.values.copy()
    values[TEST - 20 :, 0], values[TEST - 20 :, 1] = np.nan, 8
    forecast = fitted(name).predict(replace(PANEL, values=values, stations=("007", "B", "new")), ISSUES)
    assert np.isfinite(forecast.dissolved_oxygen).all()
    assert forecast.method.values[2] == "persistence (unseen station)"


@every_model
def test_too_little_data(name):
    with pytest.raises(WqgeoError, match="too little data"):
        small(name).fit(PANEL.as_of(12), 10)


@pytest.mark.parametrize("name", [name for name in NETWORKS if name not in VARIANTS])
def test_the_paper_preset_runs(name):
    assert_plausible(fitted(name, preset="paper").predict(PANEL, ISSUES))


@pytest.mark.parametrize("name", [name for name in NETWORKS if name not in VARIANTS and name != "xfmnet"])
def test_training_in_bfloat16(name):
    assert_plausible(fit(small(name, precision="bfloat16")).predict(PANEL, ISSUES))


@pytest.mark.parametrize(
    ("name", "ablation"),
    [(name, ablation) for name in NETWORKS if name not in VARIANTS for ablation in MODELS.load(name).Options.ABLATIONS],
)
def test_each_ablation_changes_the_forecast(name, ablation):
    ablated = fit(small(name, preset="paper", ablation=ablation)).predict(PANEL, ISSUES)
    whole = fitted(name, preset="paper").predict(PANEL, ISSUES)
    assert np.isfinite(ablated.dissolved_oxygen).all()  # three steps from a min–max zero reach no plausible level
    assert abs(ablated.dissolved_oxygen - whole.dissolved_oxygen).max() > 1e-3
