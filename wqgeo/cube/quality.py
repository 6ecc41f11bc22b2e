"""Quality tests in the manner of QARTOD. A reading is judged by itself and those before it, never by a later one."""

from collections.abc import Iterator, Mapping

import numpy as np

from wqgeo.config.thresholds import Limits
from wqgeo.core.flags import FAIL, NOT_EVALUATED, PASS, SUSPECT
from wqgeo.core.steps import DAY, HOUR
from wqgeo.core.variables import describe
from wqgeo.cube.readings import Series

MAX_GAP = 2 * DAY  # readings further apart are not compared
FLAT_READINGS = 5
STRAIGHT_READINGS = 7  # rounded readings often line up by chance for fewer
HISTORY = (STRAIGHT_READINGS - 1) * MAX_GAP  # the furthest that any test looks back


def run_lengths(continues: np.ndarray) -> np.ndarray:
    """Along axis 0: for each element, how many in a row up to it are true."""
    positions = np.arange(1, len(continues) + 1, dtype=np.int32).reshape(-1, *[1] * (continues.ndim - 1))
    return positions - np.maximum.accumulate(positions * ~continues, axis=0)


def _doubts(series: Series, limits: Limits, spike: float) -> Iterator[tuple[str, np.ndarray]]:
    """Each test's name, and the positions that it doubts."""
    value = series.value
    gap, change = np.diff(series.start, prepend=0), np.diff(value, prepend=0)
    follows = (gap <= MAX_GAP) & (np.diff(series.station, prepend=-1) == 0)

    # A spike differs from at least two of the three readings before it, so it is near a step of half its size.
    steep = np.flatnonzero(follows & (np.abs(change) > spike / 2))
    rows = np.unique(np.concatenate([steep, steep + 1]))
    rows = rows[(rows >= 3) & (rows < len(value))]
    rows = rows[follows[rows] & follows[rows - 1] & follows[rows - 2]]
    yield "spike", rows[np.abs(value[rows] - np.median([value[rows - back] for back in (1, 2, 3)], axis=0)) > spike]
    if limits.rate:
        yield "rate", np.flatnonzero(follows & (np.abs(change) * HOUR > limits.rate * gap))

    repeats = run_lengths(follows & (change == 0) & ~series.censored)
    rows = np.flatnonzero(repeats >= FLAT_READINGS - 1)
    yield "flat_line", rows[series.start[rows] - series.start[rows - repeats[rows]] >= limits.flat_line]

    slope = change / np.maximum(gap, 1)
    same_slope = np.abs(np.diff(slope, prepend=0)) < 1e-4 * np.abs(slope)
    yield (
        "interpolated",
        np.flatnonzero(run_lengths(same_slope & follows & np.roll(follows, 1)) >= STRAIGHT_READINGS - 2),
    )


def flag_readings(name: str, series: Series, quality: Mapping[str, Limits] | None, method: str) -> np.ndarray:
    """Flag each reading. By default only the impossible, and what the provider failed, is rejected."""
    if quality is None:
        return np.maximum(series.flag, NOT_EVALUATED)
    variable, limits = describe(name), quality.get(name, Limits())
    lowest = variable.lowest if limits.min is None else limits.min
    highest = variable.highest if limits.max is None else limits.max
    flags = np.maximum(series.flag, PASS)
    flags[(series.value < lowest) | (series.value > highest)] = FAIL
    if method != "sum":  # a gauge is flat whenever it is dry
        possible = np.flatnonzero(flags != FAIL)
        tested = series if len(possible) == len(series) else series[possible]
        for test, rows in _doubts(tested, limits, limits.spike or variable.spike):
            flags[possible[rows]] = FAIL if test in limits.reject else np.maximum(flags[possible[rows]], SUSPECT)
    if "suspect" in limits.reject:
        flags[flags == SUSPECT] = FAIL
    return flags
