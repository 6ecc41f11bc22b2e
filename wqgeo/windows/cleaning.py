"""Filling gaps, and finding outliers and constant fills. Time is axis 0 throughout."""

from dataclasses import replace

import numpy as np

from wqgeo.config.preparation import Cleaning
from wqgeo.windows.panel import Panel
from wqgeo.windows.scaling import empty_is_nan

LONGEST_CUBIC_GAP = 5  # steps; over a longer gap a cubic swings far beyond its points


def _steps(values: np.ndarray) -> np.ndarray:
    return np.arange(len(values), dtype=np.int32).reshape(-1, *[1] * (values.ndim - 1))


def _marked_before(marked: np.ndarray) -> np.ndarray:
    """The nearest marked row at or before each row, or -1."""
    return np.maximum.accumulate(np.where(marked, _steps(marked), -1), axis=0)


def _marked_after(marked: np.ndarray) -> np.ndarray:
    """The nearest marked row at or after each row, or the number of rows."""
    return len(marked) - 1 - _marked_before(marked[::-1])[::-1]


def interpolate(values: np.ndarray, *, cubic: bool = False) -> np.ndarray:
    """Fill the gaps that have a value on both sides, by a line or by Lagrange's cubic through two on each side."""
    known = ~np.isnan(values)
    before, after = _marked_before(known), _marked_after(known)
    row, *series = gaps = np.nonzero(~known & (before >= 0) & (after < len(values)))
    left, right = before[gaps], after[gaps]

    def through(nodes: list[np.ndarray], chosen: np.ndarray | slice) -> np.ndarray:
        at, nodes, place = row[chosen], [node[chosen] for node in nodes], [index[chosen] for index in series]
        weights = [
            np.prod([(at - other) / (node - other) for other in nodes if other is not node], 0) for node in nodes
        ]
        return (values[np.array(nodes), *place] * weights).sum(0)

    fills = through([left, right], slice(None))
    if cubic:
        first, last = before[(left - 1).clip(0), *series], after[(right + 1).clip(max=len(values) - 1), *series]
        inside = (first >= 0) & (first < left) & (right < last) & (last < len(values))
        chosen = inside & (right - left - 1 <= LONGEST_CUBIC_GAP)
        fills[chosen] = through([first, left, right, last], chosen)
    filled = values.copy()
    filled[gaps] = fills
    return filled


def carry(values: np.ndarray) -> np.ndarray:
    """Carry values forward, and the first one back."""
    known = ~np.isnan(values)
    return np.take_along_axis(values, np.maximum(_marked_before(known), known.argmax(axis=0)), 0)


def without_constant_runs(values: np.ndarray, cleaning: Cleaning, step: int) -> np.ndarray:
    """Gaps in place of the runs of one value that last `constant_run` or longer."""
    if not cleaning.constant_run:
        return values
    changes, edge = values[1:] != values[:-1], np.ones_like(values[:1], bool)
    starts, ends = _marked_before(np.concatenate([edge, changes])), _marked_after(np.concatenate([changes, edge]))
    return np.where((ends > starts) & ((ends - starts + 1) * step >= cleaning.constant_run), np.nan, values)


def fences(training: np.ndarray, ranges: float) -> np.ndarray:
    """The lower and upper bound of each series. One whose quartiles agree, as rain's do, has none."""
    with empty_is_nan():
        low, high = np.nanquantile(training, [0.25, 0.75], axis=0)
    reach = ranges * (high - low)
    return np.stack([np.where(reach > 0, low - reach, -np.inf), np.where(reach > 0, high + reach, np.inf)])


def clean_record(panel: Panel, cleaning: Cleaning, validation: int) -> Panel:
    """The whole record as a paper cleans it. This looks ahead, and changes the values that are scored."""
    values = without_constant_runs(panel.values, cleaning, panel.axis.step)
    if cleaning.fill in ("linear", "lagrange"):
        values = interpolate(values, cubic=cleaning.fill == "lagrange")
    if cleaning.winsorize:
        values = values.clip(*fences(values[:validation], cleaning.winsorize)).astype(values.dtype)
    return replace(panel, values=values, available=np.broadcast_to(_steps(values) + 1, values.shape))
