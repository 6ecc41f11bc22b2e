"""Giving a table's columns their meanings: one row for each station, variable and time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any

import numpy as np
import polars as pl

from wqgeo.config.observations import Observations
from wqgeo.core.errors import WqgeoError, located, reading
from wqgeo.core.flags import FAIL, MISSING, SUSPECT
from wqgeo.core.units import conversion, convertible
from wqgeo.core.variables import describe
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.clocks import intervals
from wqgeo.sources.tables.columns import ValueColumn, header_hints, station_ids, value_columns, with_defaults
from wqgeo.sources.tables.formats import read_tables
from wqgeo.sources.tables.numbers import decimal_mark, read_limits, to_numbers
from wqgeo.sources.tables.placeholders import QUALITY_NAMES, placeholder_codes
from wqgeo.sources.tables.places import plain_id, positions
from wqgeo.sources.tables.row_filter import kept_rows
from wqgeo.sources.tables.sensors import at_depth, refuse_mixed_sensors
from wqgeo.sources.tables.table import LINE, Habits, Table, Unsettled

COLUMNS = {
    "variable": np.int32,  # positions in `Readings.methods`
    "station": np.int32,  # and in `Readings.stations`
    "start": np.int64,  # an instant in UTC
    "length": np.int32,  # the seconds covered; 0 for a spot reading
    "value": np.float64,
    "flag": np.uint8,  # the provider's: SUSPECT, FAIL or 0
    "censored": np.uint8,
    "line": np.uint32,
}
Rows = dict[str, np.ndarray]  # NumPy, because a call to polars costs more than a small file's whole column

BELOW_LIMIT_SHARES = {"half": 0.5, "limit": 1.0, "zero": 0.0, "drop": 0.0}
STRAIGHT_TOLERANCE = 1e-5
MAX_JOINED_TABLES = 8


@dataclass
class Readings:
    """Some of a file's readings, in canonical units. Missing values have no row."""

    rows: Rows = field(default_factory=lambda: {name: np.zeros(0, kind) for name, kind in COLUMNS.items()})
    stations: list[str] = field(default_factory=list)  # also those of a wide table that have no value
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)
    methods: dict[str, str] = field(default_factory=dict)  # how each variable is aggregated
    units: dict[str, str] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)  # cells with a code or a word in place of a value
    placeholders: dict[str, list[str]] = field(default_factory=dict)  # by quality column: codes that always go with 0
    duplicates: str = "error"


def _converted(
    table: Table, source: Observations, column: ValueColumn, values: np.ndarray, seconds: np.ndarray
) -> tuple[np.ndarray, str | None]:
    """Values in the variable's canonical unit, and that unit. Other variables keep the unit that they came in."""
    variable = describe(column.measured.name)
    target = variable.units
    if source.unit and not column.measured.units:
        by_row, known = table.text([table.column(source.unit)]), pl.Series(~np.isnan(values))
        if found := by_row.filter(known).drop_nulls().unique(maintain_order=True).to_list():
            if target != "pH":
                table.refuse(known & by_row.is_null(), table.rows[column.header], "{} has no unit. Fill it in.")
            target = target or found[0]
            lines = np.array([*(conversion(units, target, variable.species) for units in found), (1, 0)])
            scale, offset = lines[
                by_row.replace_strict(found, range(len(found)), default=-1).fill_null(-1).to_numpy()
            ].T
            return values * scale + offset, target
    stated = column.measured.units or (table.units.get if column.station else table.units_of)(column.header)
    if not (stated and target):
        return values, target or stated
    if target == "mm" and convertible(stated, "mm/s"):
        return values * conversion(stated, "mm/s")[0] * seconds, target
    factor, shift = conversion(stated, target, variable.species)
    return values * factor + shift, target


def _is_straight(values: np.ndarray, stations: np.ndarray) -> np.ndarray:
    """Whether each value is the mean of its station's neighbours in the file's order, as a linear fill leaves it."""
    order = np.argsort(stations, kind="stable")
    straight = np.zeros(len(values), bool)
    bend = np.abs(np.diff(values[order], 2))
    straight[order[1:-1]] = (bend < STRAIGHT_TOLERANCE) & (stations[order[2:]] == stations[order[:-2]])
    return straight


def _column_rows(
    table: Table, base: Rows, source: Observations, column: ValueColumn, mark: str, readings: Readings
) -> Rows:
    name, cells = column.measured.name, table.rows[column.header]
    values, signs = read_limits(table, cells, mark, source.missing)
    readings.dropped[name] = readings.dropped.get(name, 0) + int(np.isnan(values).sum()) - cells.null_count()
    rows: dict[str, Any] = base | {"variable": list(readings.methods).index(name), "flag": 0, "censored": 0}
    rows |= {"station": readings.stations.index(column.station)} if column.station else {}
    if column.header in table.period_ends and not {"interval", "stamp"} & source.model_fields_set:
        gaps, counts = np.unique(np.diff(np.unique(base["start"])), return_counts=True)
        period = gaps[counts.argmax()] if len(gaps) else 0
        rows |= {"start": base["start"] - period, "length": period}
    if column.measured.method == "sum" and not np.min(rows["length"]):
        raise WqgeoError(
            f"{name} is summed, so a gap must be told from a zero. Set `interval` to the time that one reading "
            "covers, and `stamp` to start or end."
        )
    if signs is not None:
        rows["censored"] = signs != 0
        values = values * np.where(signs < 0, BELOW_LIMIT_SHARES[source.censored], 1)
        values[rows["censored"] & (source.censored == "drop")] = np.nan
    with located(f"column '{column.header}'"):
        rows["value"], units = _converted(table, source, column, values, rows["length"])
    readings.units |= {name: units} if units else {}

    kept = ~np.isnan(values) & ~np.isnan(base["start"])
    if flags := table.column(column.measured.flag) if column.measured.flag else table.flags.get(column.header):
        codes = to_numbers(table.rows[flags], mark).to_numpy()
        rows["flag"] = np.where(np.isin(codes, (SUSPECT, FAIL)), codes, 0)
        kept &= codes != MISSING
    elif column.measured.method != "sum":
        for header in table.candidates(QUALITY_NAMES):
            readings.placeholders.setdefault(header, []).extend(placeholder_codes(table.rows[header], values))
    if source.drop_interpolated:
        kept &= ~_is_straight(values, np.broadcast_to(rows["station"], len(values)))
    refuse_mixed_sensors(table, base, kept, readings.stations, source, name)
    index = slice(None) if kept.all() else kept
    return {key: np.broadcast_to(rows[key], len(kept))[index].astype(kind, copy=False) for key, kind in COLUMNS.items()}


def _interpret(table: Table, given: Observations, file: SourceFile, pipeline_zone: tzinfo, habits: Habits) -> Readings:
    captured = {name: pl.lit(text) for name, text in file.fields.items() if name not in table.columns}
    table = replace(table, rows=table.rows.with_columns(**captured))
    source = with_defaults(given, table, file)
    columns = list(value_columns(table, source, file, optional=not given.measured))
    readings = Readings(stations=[column.station for column in columns if column.station], duplicates=source.duplicates)
    readings.methods = {column.measured.name: column.measured.method for column in columns}
    if not columns:
        return readings

    # Only rows that give a value need a valid time and station; notes and footers do not.
    headers = list(dict.fromkeys(column.header for column in columns))
    wanted = table.rows.select(
        pl.any_horizontal(pl.nth([table.rows.get_column_index(header) for header in headers]).is_not_null())
    ).to_series()
    parameter = [table.column(source.parameter)] if source.parameter else []
    if parameter:
        wanted &= table.text(parameter).is_in([name for column in columns for name in column.parameters or ()])
    table = table.where(wanted.fill_null(False))
    mark = decimal_mark(table, headers, habits)
    table = at_depth(table.where(kept_rows(table, source.keep, mark)) if source.keep else table, source, mark)
    if table.rows.is_empty():
        return readings

    stations = pl.repeat("", table.rows.height, eager=True) if source.variable else station_ids(table, source, file)
    series = stations.cast(pl.String) + table.text(parameter) if parameter else stations
    starts, lengths = intervals(table, source, series, pipeline_zone, habits)
    base = {"start": starts, "length": lengths, "line": table.rows[LINE].to_numpy()}
    if not source.variable:
        readings.stations, readings.positions = sorted(stations.unique()), positions(table, stations)
        base["station"] = stations.cast(pl.Enum(readings.stations)).to_physical().to_numpy()
    parts = []
    for column in columns:
        if column.parameters is None:
            parts.append(_column_rows(table, base, source, column, mark, readings))
        elif (own := table.text(parameter).is_in(column.parameters)).any():
            part = {key: values[own.to_numpy()] for key, values in base.items()}
            parts.append(_column_rows(table.where(own), part, source, column, mark, readings))
    readings.rows = {key: np.concatenate([part[key] for part in parts]) for key in COLUMNS}
    return replace(readings, stations=[plain_id(station) for station in readings.stations])


def read_readings(file: SourceFile, source: Observations, pipeline_zone: tzinfo) -> Iterator[Readings]:
    """Read one station file, a piece at a time, so that memory does not grow with its length."""
    habits = Habits(decimal=source.decimal)
    held: list[Table] = []
    # The next piece is split while this one is interpreted.
    with reading(file.path, "a table"), ThreadPoolExecutor(1) as splitter:
        tables = read_tables(file, source, header_hints(source))
        upcoming = splitter.submit(next, tables, None)

        def continues() -> bool:
            following = upcoming.result()
            return following is not None and following.rows.schema == held[0].rows.schema

        while (table := upcoming.result()) is not None:
            held.append(table)
            upcoming = splitter.submit(next, tables, None)
            if source.drop_interpolated and continues():  # a fill may run across pieces
                continue
            try:
                joined = replace(held[0], rows=pl.concat([part.rows for part in held]))
                yield _interpret(joined, source, file, pipeline_zone, habits)
                held.clear()
            except Unsettled:
                if not continues() or len(held) == MAX_JOINED_TABLES:
                    raise
