"""Durations, time zones and step arithmetic. Instants and lengths are whole seconds; instants are UTC."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone, tzinfo
from fractions import Fraction
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from wqgeo.core.errors import WqgeoError
from wqgeo.core.limits import MAX_DURATION_YEARS
from wqgeo.core.spelling import respelled

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365.2425 * DAY
TIDE = 12.4206012 * HOUR  # the principal lunar one, M2
FIRST_MONDAY = 4 * DAY

Instants = TypeVar("Instants", int, np.ndarray)
Moment = str | date | datetime

# Each unit's seconds and other spellings. `m` is left out: it is meant as a month as often as a minute.
UNITS = {
    "W": (WEEK, "w|wks?|weeks?"),
    "D": (DAY, "d|days?"),
    "h": (HOUR, "h|hrs?|hours?"),
    "min": (60, "mins?|minutes?"),
    "s": (1, "s|secs?|seconds?"),
}
DATES = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
)
# Stricter than `fromisoformat`, which takes the `+08:00` of a bare date for its hour, and `08.30` for 08:00.
TIME_OF_DAY = (
    r"(?:[T ]+(?P<hour>\d\d|\d(?=:))(?P<minutes>:?\d\d(?::?\d\d(?:\.\d+)?)?)?"
    r" ?(?P<offset>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?"
)


def _duration_parts(text: str) -> list[tuple[str, str]]:
    spelling, part = text.strip().lower(), r"(\d{1,12}(?:\.\d{1,12})?)\s*([a-z]+)\s*"
    found = re.findall(part, spelling) if re.fullmatch(f"({part})+", spelling) else []
    parts = [(count, unit) for count, word in found for unit in UNITS if re.fullmatch(UNITS[unit][1], word)]
    if spelling != "0" and not (found and len(parts) == len(found)):
        raise WqgeoError(
            f"'{text}' is not a duration. Write a number and one of s, min, h, D and W, such as 30min, 1.5h or 3D. "
            "Give months and years in days."
        )
    return parts


def parse_duration(text: str) -> int:
    """Seconds in a duration such as ``30min``, ``4h`` or ``3 days``."""
    seconds = sum(Fraction(count) * UNITS[unit][0] for count, unit in _duration_parts(text))
    if seconds % 1 or seconds > MAX_DURATION_YEARS * YEAR:
        raise WqgeoError(f"'{text}' is not a duration of whole seconds within {MAX_DURATION_YEARS} years. Correct it.")
    return int(seconds)


def tidy_duration(text: str) -> str:
    """A duration in its own units, as pandas spells them: ``4 Hours`` is ``4h``, and ``24h`` stays."""
    return "".join(count + unit for count, unit in _duration_parts(text))


def format_duration(seconds: int) -> str:
    """The shortest pandas spelling of a length."""
    size, unit = next(pair for pair in ((DAY, "D"), (HOUR, "h"), (60, "min"), (1, "s")) if seconds % pair[0] == 0)
    return f"{seconds // size}{unit}"


def cycle_steps(step: int) -> int:
    """The steps in a day or, if those are under four, in a week or else a year."""
    return next((round(cycle / step) for cycle in (DAY, WEEK, YEAR) if cycle >= 4 * step), 1)


def parse_zone(name: str) -> tzinfo:
    """A zone from an IANA name or a fixed offset such as ``+08:00`` or ``UTC-5``."""
    if offset := re.fullmatch(r"(?:UTC|GMT)?\s*([+-])\s*(0?\d|1[0-4])(?::?([0-5]\d))?", name, re.IGNORECASE):
        length = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-length if offset[1] == "-" else length)
    if name.upper() in ("UTC", "GMT", "Z"):
        return timezone(timedelta(0))
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        if (known := respelled(name, sorted(available_timezones()))) != name:
            return ZoneInfo(known)
    raise WqgeoError(f"unknown time zone '{name}'. Use a name such as Asia/Shanghai or an offset such as +08:00.")


def standard_offset(zone: tzinfo) -> int:
    """Seconds by which the zone's non-summer clock is ahead of UTC."""
    # A fixed year keeps a cube's steps from moving as time passes.
    offsets = (datetime(2025, month, 1, tzinfo=zone).utcoffset() or timedelta(0) for month in (1, 7))
    return int(min(offsets).total_seconds())


def iso_text(text: str) -> str:
    """A date or time in ISO 8601, from a spelling that can mean only one. A date with dots has the day first."""
    for spelling in DATES:
        if parts := re.fullmatch(spelling + TIME_OF_DAY, text.strip().upper()):
            iso = f"{parts['year']}-{parts['month']:0>2}-{parts['day']:0>2}"
            if parts["hour"]:
                iso += f"T{parts['hour']:0>2}{parts['minutes'] or ''}{(parts['offset'] or '').replace('UTC', 'Z')}"
            with suppress(ValueError):
                datetime.fromisoformat(iso)
                return iso
    raise WqgeoError(f"'{text}' is not an ISO time. Write the year first, like 2021-12-30 or 2021-12-30T08:00.")


def parse_moment(moment: Moment, zone: tzinfo) -> int:
    """The instant that a user means by a time.

    A time without an offset is on the zone's wall clock. A bare date is where that day begins in the
    cube, which is midnight of standard time.
    """
    text = iso_text(moment) if isinstance(moment, str) else moment.isoformat()
    parsed = datetime.fromisoformat(text)
    if "T" not in text:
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
