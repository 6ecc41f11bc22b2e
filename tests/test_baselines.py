import numpy as np
import pytest

from wqgeo import WqgeoError
from wqgeo.core.quantiles import QUANTILES
from wqgeo.core.steps import DAY, Clock, TimeAxis
from wqgeo.models.base import Task
from wqgeo.models.registry import create_model
from wqgeo.windows.panel import Panel

CLOCK = Clock(DAY // 4)


def fitted(name, values, until, variable="x", horizon=6):
    values = np.array(values, "float32").reshape(len(values), 1, 1)
    available = np.arange(1, len(values) + 1).reshape(values.shape)
    panel = Panel(TimeAxis(CLOCK, 0, len(values)), ("A",), (variable,), (None,), 1, values, available)
    model = create_model(name, Task(CLOCK, (variable,), horizon))
    model.fit(panel.as_of(until), until * 7 // 8)
    return model, panel


def last_forecast(name, values, **options):
    model, panel = fitted(name, values, len(values), **options)
    return model.predict(panel, np.array([len(values)])).squeeze()


@pytest.mark.parametrize(
    ("name", "expected"), [("persistence", [7] * 6), ("seasonal_naive", [5, 2, 7, 4, 5, 2]), ("mean", [2.5] * 6)]
)
def test_point_forecasts(name, expected):
    assert last_forecast(name, [1, 2, 3, 4] * 39 + [5, np.nan, 7, np.nan]).x_mean.values.tolist() == expected


def test_climatology_knows_the_time_of_year_and_of_day():
    days = np.arange(4 * 1200) / 4
    truth = 10 + 3 * np.sin(2 * np.pi * days / 365.2425) + np.cos(2 * np.pi * days)
    np.testing.assert_allclose(last_forecast("climatology", truth[:-6]).x_mean, truth[-6:], atol=0.08)


def test_persistence_has_the_spread_of_a_random_walk():
    forecast = last_forecast("persistence", np.random.default_rng(0).normal(size=8000).cumsum())
    width = forecast.x.sel(quantile=0.9) - forecast.x.sel(quantile=0.1)
    np.testing.assert_allclose(width, 2 * 1.2816 * np.sqrt(np.arange(1, 7)), rtol=0.06)


def test_quantiles_stay_physical():
    values = [*np.random.default_rng(0).uniform(0, 9, 300), 0.1]
    quantiles = last_forecast("persistence", values, variable="dissolved_oxygen").dissolved_oxygen
    assert (quantiles.min(), quantiles.sizes["quantile"]) == (0, len(QUANTILES))


def test_the_seasonal_mean_averages_one_time_of_day_and_skips_gaps():
    values = np.tile([1.0, 2, 3, 4], 50)
    values[[-4, -8, -3]] = 9, 5, np.nan
    assert last_forecast("seasonal_mean", values).x_mean.values.ravel()[:2].tolist() == [4, 2]


def test_a_model_is_never_used_before_the_end_of_its_training_data():
    model, panel = fitted("mean", np.arange(200), 160)
    with pytest.raises(WqgeoError, match="ends before the first issue time"):
        model.predict(panel, np.array([159]))
