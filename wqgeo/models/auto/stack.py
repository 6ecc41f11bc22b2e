"""One target's own members: two linear forecasts, a network that builds on them, and their blend."""

from collections.abc import Collection

import numpy as np

from wqgeo.models.auto.blending import blend, fit_blend
from wqgeo.models.auto.pooled import Lessons, network_inputs, run_pooled, train_pooled
from wqgeo.models.auto.ridge import fit_ridge, with_constant
from wqgeo.models.spread import pooled_quantiles
from wqgeo.models.storage import Arrays, prefixed, unprefixed
from wqgeo.networks.pooled import Inputs
from wqgeo.windows.features.table import SEASON, Features, joined
from wqgeo.windows.splits import thinned

MEMBERS = ("network", "linear", "seasonal")
PRIOR = np.array([0.8, 0.1, 0.1])
CAUTION = 0.5
MARGIN = 0.1  # of a station's range: how far beyond its record a forecast may go
FEWEST_STATION_YEARS = 6
BLENDED_VALUES = 60_000


def _linear_inputs(features: Features) -> np.ndarray:
    return with_constant(joined(features.signals, *features.lags.values()))


def _network_inputs(features: Features, linear: np.ndarray, anomaly: np.ndarray, withheld: Collection[str]) -> Inputs:
    departure = (features.usual + anomaly - features.last) / features.unit - linear
    return network_inputs(features, np.stack([departure * (SEASON not in withheld), linear], -1))


def _members(
    arrays: Arrays, features: Features, inputs: Inputs, anomaly: np.ndarray, folds: np.ndarray | None = None
) -> np.ndarray:
    """``(member, window, lead, quantile)``, in each window's own units."""
    seasonal = (features.usual + anomaly - features.last)[..., None] + arrays["seasonal_errors"]
    return np.stack(
        [
            run_pooled(unprefixed("network", arrays), inputs, folds),
            inputs.paths[..., -1:].numpy() + arrays["linear_errors"],
            seasonal / features.unit[..., None],
        ]
    )


def fit_stack(features: Features, future: np.ndarray, lessons: Lessons, station_years: float) -> Arrays:
    """Fit on ``(window, lead)`` z-scores. Each stage learns from the held-out forecasts of the one before."""
    # In a short record the season names the very day, and a flexible model learns that day's answer by heart.
    arrays: Arrays = {"is_short": np.array(station_years < FEWEST_STATION_YEARS)}
    withheld, (importance, folds) = [SEASON] if arrays["is_short"] else [], lessons[:2]
    features, outcomes = features.without(withheld), (future - features.last) / features.unit
    arrays["linear"], linear = fit_ridge(_linear_inputs(features), outcomes, folds, importance, robust=True)
    departures, evenly = future - features.usual, np.ones_like(importance)
    arrays["seasonal"], anomaly = fit_ridge(with_constant(features.anomalies), departures, folds, evenly, robust=False)
    rows = thinned(np.arange(len(future)), max(300, BLENDED_VALUES // future.shape[1]))
    for name, errors in (("linear", outcomes - linear), ("seasonal", departures - anomaly)):
        arrays[f"{name}_errors"] = pooled_quantiles(errors[rows, :, None, None])[:, 0].astype(np.float32)

    inputs = _network_inputs(features, linear, anomaly, withheld)
    arrays |= prefixed("network", train_pooled(inputs, outcomes, lessons))
    sample = Inputs._make(part[rows] for part in inputs)
    held_out = _members(arrays, features.part(rows), sample, anomaly[rows], folds[rows])
    arrays["weights"] = fit_blend(held_out, outcomes[rows], importance[rows], PRIOR, CAUTION).astype(np.float32)
    return arrays


def run_stack(
    arrays: Arrays, features: Features, withheld: Collection[str] = (), folds: np.ndarray | None = None
) -> np.ndarray:
    """``(window, lead, quantile)`` z-scores, without the `withheld` input groups."""
    unused = [*withheld, SEASON] if arrays["is_short"] else withheld
    features = features.without(unused)
    linear, anomaly = (
        _linear_inputs(features) @ arrays["linear"],
        with_constant(features.anomalies) @ arrays["seasonal"],
    )
    members = _members(arrays, features, _network_inputs(features, linear, anomaly, unused), anomaly, folds)
    if SEASON in withheld:
        members[-1] = members[0]
    last, unit = features.last[..., None], features.unit[..., None]
    # A skewed variable is forecast as a logarithm, where a linear guess that runs on would be absurd.
    lowest, highest = arrays["extremes"][:, features.stations, None, None]
    margin = np.maximum(MARGIN * (highest - lowest), 2 * unit)
    quantiles = last + unit * blend(arrays["weights"], members)
    return quantiles.clip(np.fmin(lowest, last) - margin, np.fmax(highest, last) + margin)
