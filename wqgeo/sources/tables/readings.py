"""Giving a table's columns their meanings: one row for each station, variable and time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import tzinfo

import numpy as np
import polars as pl

from wqgeo.config.inputs import Measured, Observations
from wqgeo.core.errors import WqgeoError, located, reading
from wqgeo.core.steps import DAY, parse_zone, standard_offset
from wqgeo.core.units import conversion
from wqgeo.core.variables import describe
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.clocks import to_utc
from wqgeo.sources.tables.formats import read_table
from wqgeo.sources.tables.numbers import decimal_mark, holds_words, read_numbers
from wqgeo.sources.tables.row_filter import kept_rows
from wqgeo.sources.tables.table import LINE, STATION_NAMES, TIME_NAMES, Table, matching, split_units
from wqgeo.sources.tables.time_text import parse_times

# `start` is an instant in UTC; `length` is the seconds that the reading covers, 0 for a spot reading.
SCHEMA = pl.Schema(
    {
        "variable": pl.Categorical(),
        "station": pl.Categorical(),
        "start": pl.Int64(),
        "length": pl.Int32(),
        "value": pl.Float64(),
        "line": pl.UInt32(),
    }
)


@dataclass
class Readings:
    """A file's readings in canonical units. Missing values have no row."""

    rows: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=SCHEMA))
    stations: list[str] = field(default_factory=list)  # also those without a value
    units: dict[str, str] = field(default_factory=dict)  # of variables that have no canonical unit


@dataclass
class _Column:
    """Where a table keeps one variable: a column, and perhaps only some of its rows."""

    header: str
    measured: Measured
    station: str | None = None
    rows: pl.Series | None = None


def _time_columns(table: Table, source: Observations) -> list[str]:
    if source.time:
        return [table.column(name) for name in source.time]
    date, clock = (table.candidates([name]) for name in ("date", "time"))
    if len(date) == len(clock) == 1 and re.match(r"\d\d?:\d\d", str(table.rows[clock[0]].drop_nulls().first())):
        return date + clock
    return [table.only(TIME_NAMES, "time")]


def _joined(table: Table, columns: list[str], separator: str) -> pl.Series:
    texts = [pl.col(column).cast(pl.String) for column in columns]
    return table.rows.select(pl.concat_str(texts, separator=separator) if len(texts) > 1 else texts[0]).to_series()


def _stations(table: Table, source: Observations, file: SourceFile) -> pl.Series:
    if fixed := source.station.id or (not source.station.columns and file.fields.get("station")):
        return pl.repeat(fixed, table.rows.height, dtype=pl.Categorical, eager=True)
    columns = [table.column(name) for name in source.station.columns]
    if not columns and not table.candidates(STATION_NAMES):
        raise WqgeoError(
            "no column names the station. Set `station` to that column, write `station: {id: NAME}` for a file "
            "of one station, or capture {station} in the path."
        )
    stations = _joined(table, columns or [table.only(STATION_NAMES, "station")], "/")
    table.refuse(stations.is_null(), stations, "the station is empty. Fill it in, or remove the row.")
    return stations.cast(pl.Categorical)


def _value_columns(table: Table, source: Observations, others: list[str]) -> Iterator[_Column]:
    if source.variable:
        filtered = re.findall(r"`([^`]*)`|(\w+)", source.keep or "")
        others = [
            *others,
            *table.candidates(quoted or bare for quoted, bare in filtered if not bare.isdecimal()),
        ]
        for header in table.columns:
            if header not in others and not holds_words(table.rows[header], source.missing):
                yield _Column(table.column(header), source.variable, station=header)
    elif source.parameter and source.value:
        parameters = table.rows[table.column(source.parameter)].cast(pl.String)
        present = parameters.drop_nulls().unique().to_list()
        for name, measured in source.variables.items():
            if found := [spelling for spelling in present if matching(name, [spelling])]:
                yield _Column(table.column(source.value), measured, rows=parameters.is_in(found).fill_null(False))
    else:
        yield from (_Column(table.column(name), measured) for name, measured in source.variables.items())


def _intervals(
    table: Table, source: Observations, columns: list[str], series: pl.Series, pipeline_zone: tzinfo
) -> tuple[np.ndarray, int]:
    """The start of each row in UTC, NaN where it is dropped, and the length that a row covers."""
    texts = _joined(table, columns, " ")
    written = parse_times(table, texts, source.time_format)
    zone = parse_zone(source.timezone) if source.timezone else None
    if written.dates_only:
        # A date names a whole day, so `stamp: end` means that the interval ends when that day does.
        length = source.interval or DAY
        starts = written.seconds - float(standard_offset(zone or pipeline_zone))
        return starts + (DAY - length if source.stamp == "end" else 0), length

    starts = written.seconds.astype(float)
    if not written.has_offset.all():
        local = ~written.has_offset
        if zone is None:
            table.refuse(
                pl.Series(local),
                texts,
                "'{}' has no time zone. Add `timezone` to this entry of `observations`: an offset such as "
                '"+08:00" for a clock that never changes, or a name such as Europe/Berlin.',
            )
        assert zone is not None
        part = Table(table.rows.filter(local))
        starts[local] = to_utc(
            part,
            texts.filter(local),
            written.seconds[local],
            zone,
            series.filter(local),
            source.repeated_hour,
        )
    length = source.interval or 0
    return starts - (length if source.stamp == "end" else 0), length


def _converted(table: Table, source: Observations, column: _Column, values: pl.Series) -> tuple[pl.Series, str | None]:
    """Values in the variable's canonical unit, and that unit. Other variables keep the unit that they came in."""
    stated = column.measured.units or (None if column.station else table.units_of(column.header))
    stated = stated or table.units.get(column.header)
    target = describe(column.measured.name).units
    if source.unit and not column.measured.units:
        by_row = table.rows[table.column(source.unit)].cast(pl.String)
        found = by_row.filter(values.is_not_null()).drop_nulls().unique(maintain_order=True).to_list()
        if found:
            table.refuse(values.is_not_null() & by_row.is_null(), values, "{} has no unit. Fill it in.")
            target = target or found[0]
            scale, offset = (
                by_row.replace_strict(found, part, default=None, return_dtype=pl.Float64)
                for part in zip(*(conversion(units, target) for units in found), strict=True)
            )
            return values * scale + offset, target
    if not (stated and target):
        return values, target or stated
    factor, shift = conversion(stated, target)
    return values * factor + shift, target


def _hints(source: Observations) -> list[str]:
    names = [source.value, source.parameter] if source.parameter else list(source.variables)
    stations = [] if source.variable else source.station.columns or STATION_NAMES
    return [*(source.time or TIME_NAMES), *stations, *(split_units(name)[0] for name in names if name)]


def read_readings(file: SourceFile, source: Observations, pipeline_zone: tzinfo) -> Readings:
    """Read one station file."""
    with reading(file.path, "a table"):
        table = read_table(file.path, source, _hints(source), source.format)
    if table.rows.is_empty():
        return Readings()
    with located(file.path):
        captured = {name: pl.lit(text) for name, text in file.fields.items() if name not in table.columns}
        return _interpret(replace(table, rows=table.rows.with_columns(**captured)), source, file, pipeline_zone)


def _interpret(table: Table, source: Observations, file: SourceFile, pipeline_zone: tzinfo) -> Readings:
    time_columns = _time_columns(table, source)
    columns = list(_value_columns(table, source, [*time_columns, *file.fields]))
    headers = list(dict.fromkeys(column.header for column in columns))
    readings = Readings(stations=[column.station for column in columns if column.station])
    if not columns:
        return readings

    # Notes and footers have no value to lose, so they need no valid time.
    has_value = table.rows.select(pl.any_horizontal(pl.col(header).is_not_null() for header in headers)).to_series()
    if not has_value.all():
        table = replace(table, rows=table.rows.filter(has_value))
        columns = list(_value_columns(table, source, [*time_columns, *file.fields]))
    if table.rows.is_empty() or not columns:
        return readings

    mark = decimal_mark(table, headers, source.decimal)
    stations = pl.repeat("", table.rows.height, eager=True) if source.variable else _stations(table, source, file)
    series = stations
    if source.parameter:
        series = stations.cast(pl.String) + _joined(table, [table.column(source.parameter)], "").fill_null("")
    starts, length = _intervals(table, source, time_columns, series, pipeline_zone)
    kept = pl.Series(~np.isnan(starts))
    if source.keep:
        kept &= kept_rows(table, source.keep, mark)
    base = pl.DataFrame(
        {"station": stations, "start": np.nan_to_num(starts).astype(np.int64), "line": table.rows[LINE]}
    )

    parts = []
    for column in columns:
        if column.measured.method == "sum" and not length:
            raise WqgeoError(
                f"{column.measured.name} is summed, so a gap must be told from a zero. Set `interval` to the time "
                "that one reading covers, and `stamp` to start or end."
            )
        wanted = kept if column.rows is None else kept & column.rows
        cells = table.rows[column.header]
        if not wanted.all():
            cells = cells.to_frame().select(pl.when(wanted).then(pl.first()).alias(cells.name)).to_series()
        values = read_numbers(table, cells, mark, source.missing)
        with located(f"column '{column.header}'"):
            values, units = _converted(table, source, column, values)
        if units:
            readings.units[column.measured.name] = units
        constants = {"variable": column.measured.name, "length": length}
        constants |= {"station": column.station} if column.station else {}
        part = base.with_columns(
            value=values, **{name: pl.lit(value, SCHEMA[name]) for name, value in constants.items()}
        )
        parts.append(part.drop_nulls("value").select(SCHEMA.names()))
    readings.rows = pl.concat(parts)
    readings.stations = readings.stations or stations.unique().to_list()
    return readings
