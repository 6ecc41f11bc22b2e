"""Where training, validation and test rows begin, and which issue rows each part offers."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from wqgeo.config.pipeline import Split
from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import TimeAxis, format_moment, parse_moment
from wqgeo.windows.panel import Panel

DEFAULT_LOOKBACK = 48
MIN_WINDOWS = {"training": 10, "validation": 1}


@dataclass(frozen=True)
class Boundaries:
    """The rows at which validation begins, test begins, and test ends."""

    validation: int
    test: int
    end: int


def split_rows(split: Split, axis: TimeAxis, zone: tzinfo) -> Boundaries:
    """Divide a record in time order. Shares round as in the papers: training and test both round down."""
    if split.shares:
        training, _, test = (int(share * axis.length + 1e-6) for share in split.shares)
        return Boundaries(training, axis.length - test, axis.length)
    if split.rows:
        validation, test, end = np.cumsum(split.rows).tolist()
    else:
        assert split.dates is not None
        validation, test = (axis.row(parse_moment(date, zone)) for date in split.dates)
        end = axis.length
    if not 0 < validation < test <= end <= axis.length:
        raise WqgeoError(
            f"forecast.split does not fit the cube's {axis.length} rows, from {format_moment(axis.start, zone)} to "
            f"{format_moment(axis.end, zone)}. Give dates in order within that span, or smaller row counts."
        )
    return Boundaries(validation, test, end)


def validation_start(split: Split, axis: TimeAxis, zone: tzinfo, cut: int) -> int:
    """Where validation begins when everything before row `cut` is fitted. It keeps the split's proportions."""
    if split.dates:
        validation, test = (axis.row(parse_moment(date, zone)) for date in split.dates)
        if not 0 < validation < test:
            raise WqgeoError("forecast.split: give the two dates in order, both after the first reading.")
        return cut * validation // test
    parts = split.shares or split.rows
    assert parts is not None
    training, held_out, _ = parts
    return int(cut * training / (training + held_out) + 1e-6)


def usable_windows(panel: Panel, first: int, stop: int, lookback: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """The issue rows whose horizon lies in [first, stop), and at which stations each has a past and a future."""
    issues = np.arange(max(first, 1), stop - horizon + 1)
    seen = np.cumsum(~np.isnan(panel.target_values).all(axis=-1), axis=0, dtype=np.int32)
    seen = np.pad(seen, ((1, 0), (0, 0)))
    past, future = seen[issues] > seen[(issues - lookback).clip(0)], seen[issues + horizon] > seen[issues]
    return issues, past & future


def usable_issues(panel: Panel, first: int, stop: int, lookback: int, horizon: int) -> np.ndarray:
    """The issue rows that are usable at some station."""
    issues, usable = usable_windows(panel, first, stop, lookback, horizon)
    return issues[usable.any(axis=1)]


def scored_issues(panel: Panel, first: int, stop: int, horizon: int, stride: int) -> np.ndarray:
    """Every `stride`-th issue row whose horizon lies in [first, stop)."""
    if stop - first < horizon:
        raise WqgeoError(
            f"too little data to backtest: the {stop - first} test rows ({panel.describe(first, stop)}) are "
            f"fewer than the horizon's {horizon}. Add readings, shorten the horizon, or begin the test earlier."
        )
    return np.arange(first, stop - horizon + 1, stride)


def thinned(issues: np.ndarray, limit: int, seed: int = 0) -> np.ndarray:
    """At most `limit` issue rows, in order. They are drawn at random, since a stride can lock onto one hour."""
    return issues if len(issues) <= limit else np.sort(np.random.default_rng(seed).choice(issues, limit, replace=False))
