"""The series that models work on, with the time at which each value becomes known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta, timezone

import numpy as np

from wqgeo.core.steps import TimeAxis, format_moment
from wqgeo.windows.rain import RAIN_SERIES, ComingRain


def describe_rows(axis: TimeAxis, first: int, stop: int) -> str:
    """Rows [first, stop) in words, for messages."""
    zone = timezone(timedelta(seconds=axis.clock.offset))
    return " to ".join(format_moment(axis.instant(row), zone) for row in (first, stop))


@dataclass(frozen=True)
class Imagery:
    """Rain frames, read on demand."""

    read: Callable[[np.ndarray], np.ndarray]  # rows to (row, y, x) in mm, NaN where there is no value
    available: np.ndarray  # (time,): the first issue row that may see each frame
    y: np.ndarray
    x: np.ndarray
    identity: str = ""  # changes with the frames


@dataclass(frozen=True)
class Panel:
    """Station series on one time axis. The targets are the first variables.

    An issue row is the row of the first forecast step. It may see a value only if the value's
    `available` row is no later: the value's interval has ended and its latency has passed.
    """

    axis: TimeAxis
    stations: tuple[str, ...]
    variables: tuple[str, ...]
    units: tuple[str | None, ...]
    target_count: int
    values: np.ndarray  # (time, station, variable), NaN in gaps
    available: np.ndarray  # the same shape
    imagery: Imagery | None = None
    positions: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # longitude and latitude, where known
    links: tuple[tuple[str, str], ...] = ()  # a station, and one that it flows to
    coming_rain: ComingRain | None = None

    def __len__(self) -> int:
        return self.axis.length

    @property
    def targets(self) -> tuple[str, ...]:
        return self.variables[: self.target_count]

    @property
    def target_values(self) -> np.ndarray:
        return self.values[..., : self.target_count]

    def describe(self, first: int, stop: int) -> str:
        return describe_rows(self.axis, first, stop)

    def has_frames(self, first: int, stop: int) -> bool:
        """Whether any rain frame in rows [first, stop) holds a value."""
        if self.imagery is None:
            return False
        rows = np.arange(max(first, 0), min(stop, len(self.imagery.available)))
        return any(
            not np.isnan(self.imagery.read(part)).all()
            for part in np.split(rows, range(256, len(rows), 256))
            if len(part)
        )

    def as_of(self, issue: int) -> "Panel":
        """The panel as it stood at an issue row: it ends there, and lacks what had not yet arrived."""
        issue = max(issue, 0)
        padding = ((0, max(0, issue - len(self))), (0, 0), (0, 0))
        values = np.where(self.available[:issue] <= issue, self.values[:issue], np.nan)
        values = np.pad(values, padding, constant_values=np.nan)
        imagery = self.imagery and replace(self.imagery, available=self.imagery.available[:issue])
        available = np.pad(self.available[:issue], padding)
        return replace(self, axis=replace(self.axis, length=issue), values=values, available=available, imagery=imagery)

    def select(self, stations: Sequence[str]) -> "Panel":
        """These stations, in this order. One that the panel lacks is all gaps."""
        if tuple(stations) == self.stations:
            return self
        position = {station: index for index, station in enumerate(self.stations)}
        columns = np.array([position.get(station, -1) for station in stations], int)
        values = np.where((columns >= 0)[:, None], self.values[:, columns], np.nan)
        return replace(self, stations=tuple(stations), values=values, available=self.available[:, columns])

    def narrow(self, variables: Sequence[str], target_count: int) -> "Panel":
        """These variables, in this order, of which the first are the targets. One that the panel lacks is all gaps."""
        if (tuple(variables), target_count) == (self.variables, self.target_count):
            return self
        columns = np.array([self.variables.index(name) if name in self.variables else -1 for name in variables])
        return replace(
            self,
            variables=tuple(variables),
            units=tuple(self.units[column] if column >= 0 else None for column in columns),
            target_count=target_count,
            values=np.where(columns >= 0, self.values[..., columns], np.nan),
            available=self.available[..., columns],
        )

    def without_rain(self) -> "Panel":
        kept = [name for name in self.variables if name in self.targets or name not in RAIN_SERIES]
        return replace(self.narrow(kept, self.target_count), imagery=None, coming_rain=None)

    def _take(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inside = (rows >= 0) & (rows < len(self))
        clipped = rows.clip(0, len(self) - 1)
        return np.where(inside[..., None, None], self.values[clipped], np.nan), clipped

    def history(self, issues: np.ndarray, lookback: int) -> np.ndarray:
        """``(issue, lookback, station, variable)``: what each issue row may see, NaN elsewhere."""
        values, rows = self._take(issues[:, None] + np.arange(-lookback, 0))
        return np.where(self.available[rows] <= issues[:, None, None, None], values, np.nan)

    def future(self, issues: np.ndarray, horizon: int) -> np.ndarray:
        """``(issue, lead, station, target)``: what was then observed. For losses and scores only."""
        return self._take(issues[:, None] + np.arange(horizon))[0][..., : self.target_count]

    def arrivals(self, issues: np.ndarray, horizon: int) -> np.ndarray:
        """The first issue row that may see each value of `future`."""
        return self.available[(issues[:, None] + np.arange(horizon)).clip(0, len(self) - 1), :, : self.target_count]

    def frame_rows(self, issues: np.ndarray, lookback: int) -> np.ndarray:
        """``(issue, lookback)``: the row of each frame that an issue row may see, -1 elsewhere."""
        rows = issues[:, None] + np.arange(-lookback, 0)
        if self.imagery is None or not len(available := self.imagery.available):
            return np.full_like(rows, -1)
        inside = (rows >= 0) & (rows < len(available))
        return np.where(inside & (available[rows.clip(0, len(available) - 1)] <= issues[:, None]), rows, -1)

    def latest(self, issues: np.ndarray, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The newest target value among `rows` that each issue row may see, and its row.

        `issues` must ascend. Both results are ``(issue, station, target)``; NaN and -1 where there is none.
        """
        candidates = np.arange(len(self))[rows]
        time, station, target = np.nonzero(~np.isnan(self.target_values[rows]))
        arrival = np.searchsorted(issues, self.available[rows][time, station, target])
        newest = np.full((len(issues) + 1, *self.target_values.shape[1:]), -1)
        np.maximum.at(newest, (arrival, station, target), candidates[time])
        newest = np.maximum.accumulate(newest)[:-1]
        return np.where(newest >= 0, np.take_along_axis(self.target_values, newest, 0), np.nan), newest
