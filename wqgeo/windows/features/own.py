"""What a series' own past says: its levels, daily shape, restlessness and memory."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from wqgeo.core.quantiles import QUANTILES
from wqgeo.core.steps import DAY
from wqgeo.windows.features.series import carried, recent_means

SMALLEST_UNIT = 0.02  # of the station's standard deviation
PROFILE_MEMORIES_IN_DAYS = np.array([0.7, 2.5, 10])


@dataclass(frozen=True)
class Lengths:
    """The spans, in steps, that follow from the step and the horizon."""

    day: int  # 1 if the step shows no daily cycle
    horizon: int
    window: int

    @classmethod
    def of(cls, step: int, horizon: int, lookback: int | None) -> "Lengths":
        day = DAY // step if DAY % step == 0 else 1
        usual = min(max(50 * day, 4 * horizon, 256), max(8 * day, 1200))
        return cls(day, horizon, ceil(max(lookback or usual, 4 * day, 16) / day) * day)

    @property
    def short(self) -> int:
        """The span over which a change shows more than noise and the time of day."""
        return ceil(3 / self.day) * self.day


@dataclass(frozen=True)
class OwnPast:
    """Levels are counted from `last`, in each window's own `unit`, so calm and wild spells look alike."""

    last: np.ndarray  # (window, 1), as is `unit`
    unit: np.ndarray
    filled: np.ndarray  # (window, step), in z-scores
    smooth: np.ndarray  # the same without the daily shape
    levels: np.ndarray  # (window, feature): places to which the series might return
    state: np.ndarray  # (window, feature)
    shapes: np.ndarray  # (window, lead, memory): the daily shape's change from the last step
    ranges: np.ndarray  # (window, span, quantile)


def _daily_shapes(filled: np.ndarray, known: np.ndarray, day: int) -> np.ndarray:
    """``(window, memory, phase)``: mean departures from the surrounding day's level."""
    sums = np.pad(filled, ((0, 0), (day // 2, day - day // 2)), "symmetric").cumsum(1)
    level = (sums[:, day:] - sums[:, :-day]) / day
    level[:, -(day // 2) :] = filled[:, -day:].mean(1, keepdims=True)
    departures, counts = (part.reshape(len(filled), -1, day) for part in ((filled - level) * known, known))
    ages = np.arange(counts.shape[1])[::-1] / PROFILE_MEMORIES_IN_DAYS[:, None]
    weights = np.exp(-np.minimum(ages, 30)).astype(np.float32)
    shapes = (weights @ departures) / (weights @ counts + 0.02)
    return shapes - shapes.mean(2, keepdims=True)


def _changes(values: np.ndarray, known: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    return values[:, lag:] - values[:, :-lag], known[:, lag:]


def _momentum(changes: np.ndarray, known: np.ndarray, lag: int, memories: list[float]) -> np.ndarray:
    """Whether a change tends to go on or to be undone."""
    following = recent_means(changes[:, lag:] * changes[:, :-lag], known[:, lag:], memories)
    return 2 * (following / (recent_means(changes**2, known, memories) + 1e-5)).clip(-1, 1)


def own_past(history: np.ndarray, usual: np.ndarray, lengths: Lengths) -> OwnPast:
    """From ``(window, step)`` z-scores with gaps. An empty window rests at its `usual` value."""
    day, short, length, horizon = lengths.day, lengths.short, lengths.window, lengths.horizon
    seen = ~np.isnan(history)
    known, is_empty = seen.astype(np.float32), ~seen.any(axis=1, keepdims=True)
    filled = smooth = np.where(is_empty, usual, carried(history))
    shapes = np.zeros((len(history), 0, day), np.float32)
    if day > 1:  # gaps keep the daily shape
        shapes = _daily_shapes(filled, known, day)
        cycle = np.tile(shapes[:, 1], length // day)
        smooth = np.where(is_empty, usual, carried(history - cycle))
        filled = smooth + cycle
    last, level = filled[:, -1:], smooth[:, -1:]
    age = np.where(is_empty, length, seen[:, ::-1].argmax(1, keepdims=True))

    week = 4 * max(day, 2)
    memories = [2, week / 2, 1.5 * week, length / 2]
    steps, step_known = np.diff(smooth), known[:, 1:] * known[:, :-1]
    moves, move_known = _changes(smooth, known, short)
    restlessness = [
        recent_means(np.abs(part), mask, memories) for part, mask in ((steps, step_known), (moves, move_known))
    ]
    unit = 0.4 * restlessness[0][:, 1:].mean(1, keepdims=True) + 0.6 * restlessness[1][:, 1:].mean(1, keepdims=True)
    # The longer a station has been silent, the further it may have moved.
    unit = np.where(is_empty, 0.5, (unit + SMALLEST_UNIT) * np.sqrt(1 + age / max(horizon, short))).astype(np.float32)
    for lag in (min(max(3 * short, horizon // 2), length // 4), min(max(8 * short, horizon), length // 3)):
        changes, change_known = _changes(smooth, known, lag)
        restlessness.append(recent_means(np.abs(changes), change_known, [week + lag, length]))
    state = [
        np.log((np.concatenate(restlessness, 1) + 0.003) / unit),
        np.log(unit) / 2 + 1,
        np.arcsinh(level),
        np.log1p(age),
        known[:, -week:].mean(1, keepdims=True),
        _momentum(steps, step_known, 1, [week, length]),
        _momentum(moves, move_known, short, [length / 2]),
        2 * recent_means(np.sign(moves), move_known, [week, length]),  # slow falls and quick rises, or the reverse
        np.log1p((filled != last)[:, ::-1].argmax(1, keepdims=True)) / 2,  # a stuck sensor stays stuck
    ]

    def quantiles(days: int, fewest: int) -> np.ndarray:
        ordered = np.sort(smooth[:, -max(days * day, fewest) :])
        return ordered[:, (QUANTILES * ordered.shape[1]).astype(int)]

    spans = np.stack([quantiles(1, 4), quantiles(5, 14), quantiles(25, 60)], 1)
    levels = [
        filled[:, -1 - np.unique([1, 2, 3, 4, day, 2 * day])],
        recent_means(smooth, known + 1e-3, np.geomspace(max(1, day / 6), 0.6 * length, 8)),
        spans[..., [2, 6, 10]].reshape(len(history), -1),
        level,
        0.8 * last,  # towards the station's mean
    ]
    ahead = shapes[..., np.arange(horizon) % day] - shapes[..., -1:]
    return OwnPast(
        last,
        unit,
        filled,
        smooth,
        (np.concatenate(levels, 1) - last) / unit,
        np.concatenate(state, 1, dtype=np.float32),
        ahead.swapaxes(1, 2) / unit[..., None],
        ((spans[:, 1:] - last[..., None]) / unit[..., None]).clip(-50, 50),
    )
