"""Errors of forecasts, value by value. A missing observation gives NaN."""

import numpy as np

from wqgeo.core.forecasts import DECILES, HIGH, LOW, QUANTILES


def crps(quantiles: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score, as twice the mean pinball loss of the nine deciles."""
    levels = QUANTILES[DECILES]
    error = observed[..., None] - quantiles[..., DECILES]
    return 2 * np.maximum(levels * error, (levels - 1) * error).mean(axis=-1)


def covered(quantiles: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """1 where the observation lies in the 10–90% band, else 0."""
    inside = (quantiles[..., LOW] <= observed) & (observed <= quantiles[..., HIGH])
    return np.where(np.isnan(observed), np.nan, inside)
