"""Durations, time zones and step arithmetic. Instants and lengths are whole seconds; instants are UTC."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from wqgeo.core.errors import WqgeoError

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365.2425 * DAY
TIDE = 12.4206012 * HOUR  # the principal lunar one, M2
FIRST_MONDAY = 4 * DAY

Instants = TypeVar("Instants", int, np.ndarray)
Moment = str | date | datetime


def parse_duration(text: str) -> int:
    """Seconds in a pandas duration such as ``30min``, ``4h`` or ``3D``."""
    advice = f"'{text}' is not a duration. Write whole seconds or more with a unit, such as 30min, 4h or 3D."
    # pandas takes a bare number for nanoseconds, and `m` is meant as a month as often as a minute.
    if not re.fullmatch(r"(\s*\d+(\.\d+)?\s*(?!m\b)[a-z]+)+|0", text.strip().lower()):
        raise WqgeoError(advice)
    try:
        seconds = pd.Timedelta(re.sub(r"[dw]\b", lambda unit: unit[0].upper(), text.lower())).total_seconds()
    except (ValueError, OverflowError) as error:
        raise WqgeoError(advice) from error
    if seconds != int(seconds):
        raise WqgeoError(advice)
    return int(seconds)


def format_duration(seconds: int) -> str:
    """The shortest pandas spelling of a length."""
    size, unit = next(pair for pair in ((DAY, "D"), (HOUR, "h"), (60, "min"), (1, "s")) if seconds % pair[0] == 0)
    return f"{seconds // size}{unit}"


def cycle_steps(step: int) -> int:
    """The steps in a day or, if those are under four, in a week or else a year."""
    return next((round(cycle / step) for cycle in (DAY, WEEK, YEAR) if cycle >= 4 * step), 1)


def parse_zone(name: str) -> tzinfo:
    """A zone from an IANA name or a fixed offset such as ``+08:00`` or ``UTC-5``."""
    if offset := re.fullmatch(r"(?:UTC|GMT)?\s*([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", name, re.IGNORECASE):
        length = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-length if offset[1] == "-" else length)
    if name.upper() in ("UTC", "GMT", "Z"):
        return timezone(timedelta(0))
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        for known in available_timezones():
            if known.casefold() == name.casefold():
                return ZoneInfo(known)
    raise WqgeoError(f"unknown time zone '{name}'. Use a name such as Asia/Shanghai or an offset such as +08:00.")


def standard_offset(zone: tzinfo) -> int:
    """Seconds by which the zone's non-summer clock is ahead of UTC."""
    # A fixed year keeps a cube's steps from moving as time passes.
    offsets = (datetime(2025, month, 1, tzinfo=zone).utcoffset() or timedelta(0) for month in (1, 7))
    return int(min(offsets).total_seconds())


def parse_moment(moment: Moment, zone: tzinfo) -> int:
    """The instant that a user means by an ISO time.

    A time without an offset is on the zone's wall clock. A bare date is where that day begins in the
    cube, which is midnight of standard time.
    """
    text = moment.strip() if isinstance(moment, str) else moment.isoformat()
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError as error:
        raise WqgeoError(f"'{text}' is not an ISO time. Write it like 2021-12-30 or 2021-12-30T08:00.") from error
    if len(text) <= len("2021-12-30"):
        zone = timezone(timedelta(seconds=standard_offset(zone)))
    return int(parsed.replace(tzinfo=parsed.tzinfo or zone).timestamp())


def format_moment(instant: int, zone: tzinfo) -> str:
    """An instant on the zone's wall clock, with its offset."""
    return datetime.fromtimestamp(int(instant), zone).isoformat(timespec="minutes")


def to_datetimes(instants: Any) -> np.ndarray:
    """Instants as naive UTC ``datetime64``."""
    return np.asarray(instants).astype("datetime64[s]").astype("datetime64[ns]")


def to_instants(datetimes: Any) -> np.ndarray:
    """Naive UTC ``datetime64`` values as instants, rounded: float time axes decode a little off."""
    return (np.asarray(datetimes).astype("datetime64[ms]").astype(np.int64) + 500) // 1000


def calendar_start(instants: Any, unit: str, later: Any = 0) -> np.ndarray:
    """Where the month (``M``) or year (``Y``) of each instant begins, or one that many `later`."""
    periods = np.asarray(instants).astype("datetime64[s]").astype(f"datetime64[{unit}]")
    return to_instants(periods + later)


@dataclass(frozen=True)
class Clock:
    """Steps of one length, counted from Monday 1970-01-05 00:00 at a fixed offset from UTC."""

    step: int
    offset: int = 0

    def floor(self, instants: Instants) -> Instants:
        """The last step boundary at or before each instant."""
        return instants - (instants + self.offset - FIRST_MONDAY) % self.step

    def ceil(self, instants: Instants) -> Instants:
        """The first step boundary at or after each instant."""
        return self.floor(instants + self.step - 1)

    def axis(self, start: int, end: int) -> "TimeAxis":
        """The steps that touch [start, end)."""
        first = self.floor(start)
        return TimeAxis(self, first, (self.ceil(end) - first) // self.step)


@dataclass(frozen=True)
class TimeAxis:
    """Consecutive steps of a clock. Row ``n`` covers [start + n·step, start + (n + 1)·step)."""

    clock: Clock
    start: int
    length: int

    @property
    def step(self) -> int:
        return self.clock.step

    @property
    def end(self) -> int:
        return self.instant(self.length)

    @property
    def starts(self) -> np.ndarray:
        return self.instant(np.arange(self.length))

    def instant(self, rows: Instants) -> Instants:
        """Where each row begins; rows may lie beyond the axis."""
        return self.start + rows * self.step

    def row(self, instants: Instants) -> Instants:
        """The row that holds each instant; it may lie beyond the axis."""
        return (instants - self.start) // self.step

    def part(self, first: int, stop: int) -> "TimeAxis":
        """Rows [first, stop), as far as they exist."""
        return TimeAxis(self.clock, self.instant(first), max(0, min(stop, self.length) - first))

    def overlaps(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every meeting of an interval with a row: the interval's index, the row, and the seconds shared."""
        first = np.maximum(self.row(starts), 0)
        counts = np.maximum(np.minimum(self.row(ends - 1) + 1, self.length) - first, 0)
        intervals = np.repeat(np.arange(len(starts)), counts)
        rows = first[intervals] + np.arange(counts.sum()) - (np.cumsum(counts) - counts)[intervals]
        begins = self.instant(rows)
        shared = np.minimum(ends[intervals], begins + self.step) - np.maximum(starts[intervals], begins)
        return intervals, rows, shared
