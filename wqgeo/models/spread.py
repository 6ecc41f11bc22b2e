"""Quantiles for a point forecast, from its past errors."""

import numpy as np

from wqgeo.core.quantiles import QUANTILES
from wqgeo.windows.scaling import empty_is_nan

MAX_ERROR_VALUES = 8_000_000
MAX_ISSUES = 4000
POOLED_WEIGHT = 20  # the other stations together count as this many of a station's own errors


def issue_budget(horizon: int, series: int) -> int:
    """How many issue times to take errors from, within a fixed amount of memory."""
    return int(np.clip(MAX_ERROR_VALUES // (horizon * series), 50, MAX_ISSUES))


def _quantiles(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles along axis 0, on a new last axis, and the samples behind them. `nanquantile` loops in Python."""
    counts = (~np.isnan(samples)).sum(axis=0)
    ordered = np.moveaxis(np.sort(samples, axis=0), 0, -1)
    position = np.maximum(counts - 1, 0)[..., None] * QUANTILES
    below, above = (np.take_along_axis(ordered, edge(position).astype(int), -1) for edge in (np.floor, np.ceil))
    return below + (above - below) * (position % 1), counts


def pooled_quantiles(errors: np.ndarray) -> np.ndarray:
    """``(lead, target, quantile)`` of scaled ``(issue, lead, station, target)`` errors, over all stations."""
    pooled, _ = _quantiles(errors.swapaxes(1, 2).reshape(-1, errors.shape[1], errors.shape[3]))
    with empty_is_nan():  # sparse sampling leaves some leads without a single error
        return np.where(np.isnan(pooled), np.nan_to_num(np.nanmean(pooled, axis=0)), pooled)


def error_quantiles(errors: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """``(lead, station, target, quantile)`` offsets. A station with few errors leans on the others, by `scale`."""
    own, counts = _quantiles(errors)
    pooled = pooled_quantiles(errors / scale)[:, None] * scale[..., None]
    share = (counts / (counts + POOLED_WEIGHT))[..., None]
    return share * np.nan_to_num(own) + (1 - share) * pooled
