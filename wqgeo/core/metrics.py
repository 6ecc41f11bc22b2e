"""Errors of forecasts: value by value, where a missing observation gives NaN, and from sums of those."""

from typing import NamedTuple

import numpy as np

from wqgeo.core.quantiles import DECILES, HIGH, LOW, QUANTILES

# Each metric's perfect value.
METRICS = {
    **dict.fromkeys(("crps", "mae", "mse", "rmse", "bias", "variance"), 0.0),
    "coverage80": 0.8,
    **dict.fromkeys(("mape", "rse", "rrse", "mbe", "ts", "u95", "gpi"), 0.0),
    **dict.fromkeys(("r2", "nse", "kge"), 1.0),
}


def crps(quantiles: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score, as twice the mean pinball loss of the nine deciles."""
    levels = QUANTILES[DECILES]
    error = observed[..., None] - quantiles[..., DECILES]
    return 2 * (error @ levels - np.minimum(error, 0) @ np.ones_like(levels)) / len(levels)


def covered(quantiles: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """1 where the observation lies in the 10–90% band, else 0."""
    inside = (quantiles[..., LOW] <= observed) & (observed <= quantiles[..., HIGH])
    return np.where(np.isnan(observed), np.nan, inside)


class Terms(NamedTuple):
    """What all the metrics are made from, for single values or summed over many."""

    n: np.ndarray
    crps: np.ndarray
    covered: np.ndarray
    absolute: np.ndarray
    error: np.ndarray  # the forecast less the observation
    squared: np.ndarray
    anomaly: np.ndarray  # the observation less a fixed centre, which keeps its squares precise
    anomaly_squared: np.ndarray
    product: np.ndarray  # of error and anomaly
    relative: np.ndarray
    relative_n: np.ndarray  # an observation of zero has no relative error

    @classmethod
    def of(cls, point: np.ndarray, quantiles: np.ndarray, observed: np.ndarray, centre: np.ndarray) -> "Terms":
        """Zero wherever the observation or the forecast is missing."""
        error = point.astype(float) - observed
        known = ~np.isnan(error)
        error, anomaly, score, inside = (
            np.where(known, part, 0)
            for part in (error, observed - centre, crps(quantiles, observed), covered(quantiles, observed))
        )
        absolute, divisible = np.abs(error), known & (observed != 0)
        relative = absolute / np.where(divisible, np.abs(observed), np.inf)
        return cls(
            known, score, inside, absolute, error, error**2, anomaly, anomaly**2, error * anomaly, relative, divisible
        )

    def in_units_of(self, unit: np.ndarray) -> "Terms":
        powers = (0, 1, 0, 1, 1, 2, 1, 2, 2, 0, 0)
        return Terms._make(term / unit**power for term, power in zip(self, powers, strict=True))

    def summed(self, axis: int) -> "Terms":
        return Terms._make(term.sum(axis, keepdims=True) for term in self)

    @property
    def variation(self) -> np.ndarray:
        """The observations' squares about their own mean; zero for a flat series."""
        squares = self.anomaly_squared - self.anomaly**2 / np.maximum(self.n, 1)
        return np.where(squares > 1e-10 * self.anomaly_squared, squares, 0)


def _kling_gupta(sums: Terms, centre: np.ndarray) -> np.ndarray:
    covariation = sums.product - sums.error * sums.anomaly / sums.n
    forecast_variation = sums.variation + 2 * covariation + sums.squared - sums.error**2 / sums.n
    varies = forecast_variation > 1e-10 * sums.variation
    correlation = np.where(varies, (sums.variation + covariation) / np.sqrt(sums.variation * forecast_variation), 0)
    spread = np.sqrt(np.maximum(forecast_variation, 0) / sums.variation)
    return 1 - np.sqrt(
        (correlation - 1) ** 2 + (spread - 1) ** 2 + (sums.error / (sums.anomaly + sums.n * centre)) ** 2
    )


@np.errstate(divide="ignore", invalid="ignore")
def metrics(sums: Terms, centre: np.ndarray, *, centred: bool) -> dict[str, np.ndarray]:
    """Every metric, from sums whose last axis is the station. The first column pools the stations.

    `centred` says whether each station's values count from its `centre`, as z-scores do. That
    affects only the pooled R². A metric that is undefined, as NSE is for a flat series, is NaN.
    """

    def with_pooled(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values.sum(-1, keepdims=True), values], -1)

    shift = 0 if centred else centre - centre.mean()
    shifted = sums._replace(
        anomaly=sums.anomaly + sums.n * shift,
        anomaly_squared=sums.anomaly_squared + 2 * shift * sums.anomaly + sums.n * shift**2,
    )
    total = Terms._make(map(with_pooled, sums))
    unexplained = total.squared / np.concatenate([shifted.summed(-1).variation, sums.variation], -1)
    mse, bias = total.squared / total.n, total.error / total.n
    variance, rse = np.maximum(mse - bias**2, 0), np.sqrt(total.squared / (total.n - 1))
    ts, u95 = np.sqrt((total.n - 1) * bias**2 / variance), 1.96 * np.sqrt(rse**2 + mse)
    kge = _kling_gupta(sums, centre)
    values = {
        "crps": total.crps / total.n,
        "mae": total.absolute / total.n,
        "mse": mse,
        "rmse": np.sqrt(mse),
        "bias": bias,
        "variance": variance,
        "coverage80": total.covered / total.n,
        "mape": 100 * total.relative / total.relative_n,
        "rse": rse,
        "rrse": np.sqrt(unexplained),
        "mbe": -bias,
        "ts": ts,
        "u95": u95,
        "gpi": np.abs(bias) * np.sqrt(mse) * ts * u95 * unexplained,
        "r2": 1 - unexplained,
        "nse": 1 - total.squared / with_pooled(sums.variation),
        "kge": with_pooled(np.where(np.isfinite(kge), kge, 0)) / with_pooled(np.isfinite(kge)),
    }
    return {name: np.where(np.isfinite(values[name]), values[name], np.nan) for name in METRICS}
