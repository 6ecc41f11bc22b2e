"""Keeping any model's bands honest as the water changes, from its own misses since it was fitted."""

import numpy as np

from wqgeo.core.quantiles import HIGH, LOW, MEDIAN, QUANTILES
from wqgeo.windows.panel import Panel

CHECKS = 16  # past forecasts that an issue time looks back on, the older the less
SHORTEST_SPACING = 4
EXPECTED_MISSES = 1 - (QUANTILES[HIGH] - QUANTILES[LOW])
# How many checked forecasts the fitted band counts for, and how many of a station's own the others count for.
FITTED_WEIGHT, POOLED_WEIGHT = 8, 10


def _spacing(horizon: int) -> int:
    """About a horizon, and one step more, so that the checks go round the clock."""
    return max(horizon, SHORTEST_SPACING) + 1


def check_rows(first: int, issues: np.ndarray, horizon: int) -> np.ndarray:
    """The issue rows of the past forecasts that these need. They count from `first`, where fitting ended."""
    spacing = _spacing(horizon)
    numbers = np.unique(((issues - first - 1) // spacing)[:, None] - np.arange(CHECKS))
    rows = first + spacing * numbers[numbers >= 0]
    return rows[rows > 0]


def widenings(panel: Panel, issues: np.ndarray, checks: np.ndarray, checked: np.ndarray) -> np.ndarray:
    """``(issue, station, target)``: by how much to stretch the band, from the `checked` forecasts' quantiles.

    An observation counts only once the issue row may see it.
    """
    horizon = checked.shape[1]
    observed, arrivals = panel.future(checks, horizon), panel.arrivals(checks, horizon)
    scored = ~np.isnan(observed + checked[..., MEDIAN]) & (checked[..., HIGH] > checked[..., LOW])
    missed = scored & ((observed < checked[..., LOW]) | (observed > checked[..., HIGH]))
    factors = np.ones((len(issues), *observed.shape[2:]))
    for index, issue in enumerate(issues):
        ages = (issue - checks - 1) // _spacing(horizon)
        recent = np.flatnonzero((ages >= 0) & (ages < CHECKS))
        weights = (arrivals[recent] <= issue) * (1 - ages[recent, None, None, None] / CHECKS) / horizon
        misses, count = ((part[recent] * weights).sum((0, 1)) for part in (missed, scored))
        pooled = (misses.sum(0) + FITTED_WEIGHT * EXPECTED_MISSES) / (count.sum(0) + FITTED_WEIGHT)
        rate = (misses + POOLED_WEIGHT * pooled) / (count + POOLED_WEIGHT)
        # With exponential tails, this stretch would have brought the misses to their expected share.
        factors[index] = np.log(EXPECTED_MISSES) / np.log(rate.clip(0.02, 0.7))
    return factors


def stretched(quantiles: np.ndarray, factors: np.ndarray) -> np.ndarray:
    median = quantiles[..., MEDIAN, None]
    return median + (quantiles - median) * factors[:, None, ..., None].astype(quantiles.dtype)
