"""Windows for networks, cut a batch at a time."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from wqgeo.config.preparation import Cleaning
from wqgeo.core.steps import DAY, YEAR, TimeAxis
from wqgeo.windows.cleaning import carry, interpolate, without_constant_runs
from wqgeo.windows.panel import Panel

Values = TypeVar("Values")


class Batch(NamedTuple, Generic[Values]):
    """What a network is given."""

    values: Values  # (window, time, station, variable), scaled, gaps filled
    observed: Values  # the same shape; 1 where the value is real
    calendar: Values  # (window, time, feature)
    issued: Values  # (window,): the issue time, in seconds on the local standard clock
    frames: Values  # (window, time): each frame's row in the panel or, once they are loaded, in `images`; or -1
    images: Values | None = None  # (distinct frame, feature)


def calendar_features(axis: TimeAxis, rows: np.ndarray, kind: str) -> np.ndarray:
    """Four features of local standard time.

    ``linear`` is hour, weekday, day of month and day of year, each scaled to ±0.5. ``harmonic`` is
    the sine and cosine of the time of day and of year, which do not jump at midnight or New Year.
    ``none`` is zeros.
    """
    if kind == "none":
        return np.zeros((*rows.shape, 4), np.float32)
    seconds = axis.instant(rows) + axis.clock.offset
    if kind == "harmonic":
        angles = [2 * np.pi * (seconds % period) / period for period in (DAY, YEAR)]
        return np.stack([wave(angle) / 2 for angle in angles for wave in (np.sin, np.cos)], -1, dtype=np.float32)
    days = (seconds // DAY).astype("datetime64[D]")
    of_month, of_year = ((days - days.astype(f"datetime64[{unit}]")).astype(int) for unit in "MY")
    shares = [seconds % DAY // 3600 / 23, (seconds // DAY + 3) % 7 / 6, of_month / 30, of_year / 365]
    return np.stack(shares, -1, dtype=np.float32) - 0.5


def fill_gaps(history: np.ndarray, method: str, targets: int, typical: np.ndarray | float) -> np.ndarray:
    """Fill windows from their own values alone, so that no fill crosses an issue time.

    An empty window takes the `typical` value, and with the method ``mean`` so does each gap of an input.
    """
    values = history.swapaxes(0, 1)
    if method in ("linear", "lagrange"):
        values = interpolate(values, cubic=method == "lagrange")
    carried = carry(values)
    if method == "mean":
        carried[..., targets:] = values[..., targets:]
    return np.where(np.isnan(carried), typical, carried).astype(history.dtype).swapaxes(0, 1)


def cut_batch(
    panel: Panel, issues: np.ndarray, lookback: int, calendar: str, cleaning: Cleaning, typical: np.ndarray | float = 0
) -> Batch[np.ndarray]:
    """The windows that end at some issue rows of a scaled panel, whose training mean is `typical`."""
    history = panel.history(issues, lookback)
    history = without_constant_runs(history.swapaxes(0, 1), cleaning, panel.axis.step).swapaxes(0, 1)
    observed = ~np.isnan(history)
    return Batch(
        history if observed.all() else fill_gaps(history, cleaning.fill, panel.target_count, typical),
        observed.astype(np.float32),
        calendar_features(panel.axis, issues[:, None] + np.arange(-lookback, 0), calendar),
        panel.axis.instant(issues) + panel.axis.clock.offset,
        panel.frame_rows(issues, lookback),
    )
