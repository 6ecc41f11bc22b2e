"""From the times that a table shows to UTC."""

import re
from datetime import tzinfo

import numpy as np
import pandas as pd
import polars as pl

from wqgeo.config.observations import Observations
from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import DAY, format_duration, parse_zone, standard_offset
from wqgeo.sources.tables.table import TIME_NAMES, Habits, Table, Unsettled
from wqgeo.sources.tables.time_text import is_bare_date, parse_times

HOUR_NAMES = ("hour", "uhrzeit", "zeit", "heure", "hora", "小时")
CLOCK_CELL = re.compile(r"\d\d?:\d\d([:.]\d+)* ?([AaPp]\.?[Mm]\.?)?")


def _localized(seconds: np.ndarray, zone: tzinfo, *, summer: bool) -> np.ndarray:
    local = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    return local.tz_localize(zone, ambiguous=np.full(len(local), summer), nonexistent="NaT").to_numpy("datetime64[s]")


def _to_utc(
    table: Table,
    texts: pl.Series,
    seconds: np.ndarray,
    zone: tzinfo,
    series: pl.Series,
    repeated_hour: str | None,
) -> np.ndarray:
    """Instants of wall-clock times, as floats; NaN for rows that `repeated_hour` drops.

    A time that the end of summer time repeats is settled by row order if its series has it twice.
    """
    earlier, later = (_localized(seconds, zone, summer=summer) for summer in (True, False))
    offset = standard_offset(zone)
    standard = f'"{"-" if offset < 0 else "+"}{abs(offset) // 3600:02}:{abs(offset) % 3600 // 60:02}"'
    table.refuse(
        pl.Series(np.isnat(earlier)),
        texts,
        f"{{}} never happened in {zone}: the clocks went forward. If the logger stays on standard time, "
        f"set `timezone: {standard}`.",
    )
    earlier, later = np.minimum(earlier, later), np.maximum(earlier, later)
    instants = earlier.astype(np.int64).astype(float)
    if not len(rows := np.flatnonzero(earlier != later)):
        return instants

    twins = pd.DataFrame({"series": series.gather(rows).to_numpy(), "time": seconds[rows]}).groupby(["series", "time"])
    newest_first = np.sign(np.diff(seconds)).sum() < 0
    second = twins.cumcount(ascending=not newest_first).to_numpy() == 1
    unsettled = twins["time"].transform("size").to_numpy() != 2
    if repeated_hour is None:
        bad = np.zeros(len(seconds), bool)
        bad[rows[unsettled]] = True
        shift = format_duration(int((later - earlier)[rows[0]].astype(np.int64)))
        table.refuse(
            pl.Series(bad),
            texts,
            f"{{}} happened twice in {zone}, {shift} apart: the clocks went back. Set `repeated_hour` to earlier, "
            f"later or drop; or, if the logger stays on standard time, set `timezone: {standard}`.",
            Unsettled,
        )
    moved = rows[np.where(unsettled, repeated_hour == "later", second)]
    instants[moved] = later[moved].astype(np.int64)
    if repeated_hour == "drop":
        instants[rows[unsettled]] = np.nan
    return instants


def _first_cell(table: Table, column: str) -> str:
    return str(table.rows[column].first(ignore_nulls=True))


def time_columns(table: Table, source: Observations) -> list[str]:
    """The column of times, or those of the date and the clock."""
    if source.time:
        return [table.column(name) for name in source.time]
    clocks = [name for name in table.columns if CLOCK_CELL.fullmatch(_first_cell(table, name))]
    dates = [name for name in table.candidates(TIME_NAMES) if name not in clocks]
    if clocks:  # beside a clock, `Time (Fract. Sec)` is no date
        dates = [name for name in dates if not re.fullmatch(r"\d{1,3}([.,]\d+)?", _first_cell(table, name))]
    if len(dates) != 1:
        return [table.only(TIME_NAMES, "time")]
    clocks += [name for name in table.candidates(HOUR_NAMES) if name not in clocks]
    if not clocks or not is_bare_date(_first_cell(table, dates[0])):
        return [table.column(dates[0])]
    named = [name for name in table.candidates([*TIME_NAMES, *HOUR_NAMES]) if name in clocks]
    if len(named) != 1 or not re.match(r"\d\d?(:|$)", _first_cell(table, named[0])):
        raise WqgeoError(
            f"the column '{clocks[0]}' may be the time of day. Set `time: [{dates[0]}, {clocks[0]}]` if it is, or "
            f"`time: {dates[0]}` for whole days."
        )
    return [table.column(dates[0]), table.column(named[0])]


def intervals(
    table: Table, source: Observations, series: pl.Series, pipeline_zone: tzinfo, habits: Habits
) -> tuple[np.ndarray, np.ndarray]:
    """Where each row starts in UTC, NaN if it is to be dropped, and the seconds that it covers."""
    columns = time_columns(table, source)
    if order := re.search(r"(?i)\b(dd|mm)[-/.](mm|dd)[-/.]yy", columns[0]):
        habits.day_first = order[1].lower() == "dd"
    cells = table.rows[columns[0]] if len(columns) == 1 else table.text(columns)
    written = parse_times(table, cells, source.time_format, habits)
    zone = parse_zone(source.timezone) if source.timezone else None
    # A spreadsheet leaves the time off midnight, so among timed rows a bare date is not a day.
    days = written.is_date & (table.mixes_dates or written.is_date.all())

    starts = written.seconds.astype(float)
    lengths = np.where(days, source.interval or DAY, source.interval or 0)
    starts[days] += (DAY if source.stamp == "end" else 0) - standard_offset(zone or pipeline_zone)
    if (local := ~days & ~written.has_offset).any():
        if zone is None:
            table.refuse(
                pl.Series(local),
                cells,
                "'{}' has no time zone. Add `timezone` to this entry of `observations`: an offset such as "
                '"+08:00" for a clock that never changes, or a name such as Europe/Berlin.',
            )
        elif (fixed := zone.utcoffset(None)) is not None:
            starts -= local * fixed.total_seconds()
        else:
            part, seconds = table.where(pl.Series(local)), written.seconds[local]
            starts[local] = _to_utc(
                part, cells.filter(local), seconds, zone, series.filter(local), source.repeated_hour
            )
    return starts - lengths if source.stamp == "end" else starts, lengths
