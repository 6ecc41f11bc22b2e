"""Metrics from sums, against their definitions and against the scores package."""

import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

from wqgeo.core.forecasts import forecast_dataset
from wqgeo.core.metrics import METRICS
from wqgeo.core.quantiles import QUANTILES
from wqgeo.evaluation.comparison import paired_p_value
from wqgeo.evaluation.scores import ScoreSheet

RANDOM = np.random.default_rng(0)
OBSERVED = RANDOM.normal([[10], [30]], [[1], [4]], (50, 3, 2, 1)).astype("float32")
FORECAST = (0.8 * OBSERVED + RANDOM.normal(3, 1, OBSERVED.shape)).astype("float32")
OBSERVED[RANDOM.random(OBSERVED.shape) < 0.2] = np.nan
PAST = np.array([[[8.0], [25]], [[12], [35]]])  # centres of 10 and 30; deviations of 2 and 5


def scored(forecast=FORECAST, observed=OBSERVED):
    sheet = ScoreSheet("model", PAST)
    for rows in np.array_split(np.arange(len(observed)), 3):
        quantiles = forecast[rows, ..., None] + QUANTILES - 0.5
        labelled = forecast_dataset(
            forecast[rows], quantiles, issue_times=rows, step=1, stations=["A", "B"], units={"x": None}
        )
        sheet.add(labelled, observed[rows])
    return sheet.table().set_index(["scale", "station", "lead", "metric"]).value.sort_index()


@pytest.mark.parametrize(("scale", "centre", "unit"), [("physical", 0, 1), ("standardized", [[10], [30]], [[2], [5]])])
@pytest.mark.parametrize(("station", "lead"), [("all", "all"), ("B", "all"), ("all", "2")])
def test_each_metric_equals_its_definition(scale, centre, unit, station, lead):
    part = np.s_[:, slice(None) if lead == "all" else slice(1, 2), slice(None) if station == "all" else slice(1, 2)]
    known = ~np.isnan(OBSERVED[part])
    f, y = (((values.astype(float) - centre) / unit)[part][known] for values in (FORECAST, OBSERVED))
    n, mbe, rmse = len(y), np.mean(y - f), np.sqrt(np.mean((y - f) ** 2))
    r2, rse = 1 - np.sum((y - f) ** 2) / np.sum((y - y.mean()) ** 2), np.sqrt(np.sum((y - f) ** 2) / (n - 1))
    ts, u95 = np.sqrt((n - 1) * mbe**2 / (rmse**2 - mbe**2)), 1.96 * np.sqrt(rse**2 + rmse**2)
    expected = {"mse": rmse**2, "rmse": rmse, "mae": np.abs(y - f).mean(), "mbe": mbe, "bias": -mbe, "r2": r2}
    expected |= {"variance": np.var(y - f), "rse": rse, "rrse": np.sqrt(1 - r2), "ts": ts, "u95": u95}
    expected |= {
        "gpi": abs(mbe * rmse * ts * u95 * (1 - r2)),
        "mape": 100 * np.nanmean(abs(FORECAST / OBSERVED - 1)[part]),
    }
    actual = scored()[scale, station, lead]
    assert set(actual.index) == set(METRICS)
    assert actual[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)


def test_nse_and_kge_agree_with_the_scores_package_and_give_no_credit_for_station_levels():
    continuous = pytest.importorskip("scores.continuous")
    actual = scored()["physical"]
    for index, station in enumerate("AB"):
        known = ~np.isnan(OBSERVED[:, :, index])
        pair = [xr.DataArray(values[:, :, index][known].astype(float)) for values in (FORECAST, OBSERVED)]
        assert actual[station, "all", "nse"] == pytest.approx(float(continuous.nse(*pair)))
        assert actual[station, "all", "kge"] == pytest.approx(float(continuous.kge(*pair)))
    assert actual["all", "all", "kge"] == pytest.approx((actual["A", "all", "kge"] + actual["B", "all", "kge"]) / 2)
    levels = scored(np.broadcast_to(np.nanmean(OBSERVED, (0, 1)), OBSERVED.shape))["physical", "all", "all"]
    assert (levels["nse"], levels["r2"] > 0.9) == (pytest.approx(0, abs=1e-6), True)


def test_what_is_undefined_for_a_flat_or_zero_series_is_left_out():
    scores = scored(observed=np.broadcast_to(np.float32([[0], [7.3]]), OBSERVED.shape))
    assert np.isfinite(scores).all()
    assert set(METRICS) - set(scores["physical", "B", "all"].index) == {"r2", "nse", "kge", "rrse", "gpi"}
    assert "mape" not in scores["physical", "A", "all"]


def test_the_paired_test_keeps_its_level_when_horizons_overlap_and_still_has_power():
    noise = lfilter(np.ones(24) / 24**0.5, 1, np.random.default_rng(1).normal(size=(1000, 1024)))[:, 24:]
    assert 0.03 < np.mean([paired_p_value(series, 24) < 0.05 for series in noise]) < 0.09
    assert np.mean([paired_p_value(series + 0.6, 24) < 0.05 for series in noise]) > 0.9
    assert np.isnan(paired_p_value(noise[0, :30], 24))
    assert paired_p_value(np.zeros(100), 1) == 1
