"""Windows for networks, cut a batch at a time."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from wqgeo.core.steps import DAY, TimeAxis
from wqgeo.windows.panel import Panel

Values = TypeVar("Values")

YEAR = 365.2425 * DAY


class Batch(NamedTuple, Generic[Values]):
    """What a network is given."""

    values: Values  # (window, time, station, variable), scaled, gaps filled
    observed: Values  # the same shape; 1 where the value is real
    calendar: Values  # (window, time, feature)
    frames: Values  # (window, time): each frame's row in the panel or, once they are loaded, in `images`; or -1
    images: Values | None = None  # (distinct frame, feature)


def calendar_features(axis: TimeAxis, rows: np.ndarray, kind: str) -> np.ndarray:
    """Four features of local standard time.

    ``linear`` is hour, weekday, day of month and day of year, each scaled to ±0.5. ``harmonic`` is
    the sine and cosine of the time of day and of year, which do not jump at midnight or New Year.
    """
    seconds = axis.instant(rows) + axis.clock.offset
    if kind == "harmonic":
        angles = [2 * np.pi * (seconds % period) / period for period in (DAY, YEAR)]
        return np.stack([wave(angle) / 2 for angle in angles for wave in (np.sin, np.cos)], -1, dtype=np.float32)
    days = (seconds // DAY).astype("datetime64[D]")
    of_month, of_year = ((days - days.astype(f"datetime64[{unit}]")).astype(int) for unit in "MY")
    shares = [seconds % DAY // 3600 / 23, (seconds // DAY + 3) % 7 / 6, of_month / 30, of_year / 365]
    return np.stack(shares, -1, dtype=np.float32) - 0.5


def fill_gaps(history: np.ndarray) -> np.ndarray:
    """Carry values forward along axis 1, and the first one back. An empty window is 0, the training mean."""
    known = ~np.isnan(history)
    steps = np.arange(history.shape[1]).reshape(1, -1, 1, 1)
    source = np.maximum.accumulate(np.where(known, steps, known.argmax(axis=1, keepdims=True)), axis=1)
    return np.nan_to_num(np.take_along_axis(history, source, 1))


def cut_batch(panel: Panel, issues: np.ndarray, lookback: int, calendar: str) -> Batch[np.ndarray]:
    """The windows that end at some issue rows of a scaled panel."""
    history = panel.history(issues, lookback)
    return Batch(
        fill_gaps(history),
        (~np.isnan(history)).astype(np.float32),
        calendar_features(panel.axis, issues[:, None] + np.arange(-lookback, 0), calendar),
        panel.frame_rows(issues, lookback),
    )
