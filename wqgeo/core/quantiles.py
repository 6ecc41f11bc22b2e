"""The quantiles that every model gives, and what follows from them."""

import numpy as np

QUANTILES = np.array([0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975])
DECILES = slice(2, 11)
LOW, MEDIAN, HIGH = 2, 6, 10  # positions of 10%, 50% and 90%


def mean_of(quantiles: np.ndarray) -> np.ndarray:
    """Each quantile on the last axis stands for the probability up to halfway to its neighbours."""
    return quantiles @ np.diff([0, *((QUANTILES[1:] + QUANTILES[:-1]) / 2), 1])


def probability_below(quantiles: np.ndarray, limit: float) -> np.ndarray:
    """P(value < limit) from quantiles on the last axis, linear between them and beyond the outer two."""
    below = (quantiles < limit).sum(axis=-1)
    upper = np.clip(below, 1, len(QUANTILES) - 1)
    left, right = (np.take_along_axis(quantiles, (upper - back)[..., None], -1)[..., 0] for back in (1, 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        share = (limit - left) / (right - left)
    probability = QUANTILES[upper - 1] + share * (QUANTILES[upper] - QUANTILES[upper - 1])
    return np.where(right == left, below > 0, np.clip(probability, 0, 1))
