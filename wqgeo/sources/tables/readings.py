"""Giving a table's columns their meanings: one row for each station, variable and time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import tzinfo

import numpy as np
import polars as pl

from wqgeo.config.inputs import Observations
from wqgeo.core.errors import WqgeoError, located, reading
from wqgeo.core.flags import FAIL, MISSING, SUSPECT
from wqgeo.core.units import conversion, convertible
from wqgeo.core.variables import describe
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.clocks import intervals
from wqgeo.sources.tables.columns import ValueColumn, header_hints, station_ids, value_columns, with_defaults
from wqgeo.sources.tables.formats import read_tables
from wqgeo.sources.tables.numbers import decimal_mark, read_limits, to_numbers
from wqgeo.sources.tables.row_filter import kept_rows
from wqgeo.sources.tables.sensors import at_depth, refuse_mixed_sensors
from wqgeo.sources.tables.table import LATITUDE_NAMES, LINE, LONGITUDE_NAMES, Habits, Table, Unsettled

SCHEMA = pl.Schema(
    {
        "variable": pl.Categorical(),
        "station": pl.Categorical(),
        "start": pl.Int64(),  # an instant in UTC
        "length": pl.Int32(),  # the seconds covered; 0 for a spot reading
        "value": pl.Float64(),
        "flag": pl.UInt8(),  # the provider's: SUSPECT, FAIL or 0
        "censored": pl.Boolean(),
        "line": pl.UInt32(),
    }
)
BELOW_LIMIT_SHARES = {"half": 0.5, "limit": 1.0, "zero": 0.0}
STRAIGHT_TOLERANCE = 1e-5
MAX_JOINED_TABLES = 8


@dataclass
class Readings:
    """Some of a file's readings, in canonical units. Missing values have no row."""

    rows: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=SCHEMA))
    stations: list[str] = field(default_factory=list)  # also those of a wide table that have no value
    positions: dict[str, tuple[float, float]] = field(default_factory=dict)
    methods: dict[str, str] = field(default_factory=dict)  # how each variable is aggregated
    units: dict[str, str] = field(default_factory=dict)
    dropped: dict[str, int] = field(default_factory=dict)  # cells with a code or a word in place of a value
    duplicates: str = "error"


def _converted(
    table: Table, source: Observations, column: ValueColumn, values: pl.Series, seconds: pl.Series
) -> tuple[pl.Series, str | None]:
    """Values in the variable's canonical unit, and that unit. Other variables keep the unit that they came in."""
    variable = describe(column.measured.name)
    target = variable.units
    if source.unit and not column.measured.units:
        by_row = table.text([table.column(source.unit)])
        if found := by_row.filter(values.is_not_null()).drop_nulls().unique(maintain_order=True).to_list():
            if target != "pH":
                table.refuse(values.is_not_null() & by_row.is_null(), values, "{} has no unit. Fill it in.")
            target = target or found[0]
            scales, offsets = zip(*(conversion(units, target, variable.species) for units in found), strict=True)
            scale = by_row.replace_strict(found, scales, default=1.0, return_dtype=pl.Float64)
            return values * scale + by_row.replace_strict(found, offsets, default=0.0, return_dtype=pl.Float64), target
    stated = column.measured.units or (table.units.get if column.station else table.units_of)(column.header)
    if stated and target == "mm" and convertible(stated, "mm/s"):
        return values * conversion(stated, "mm/s")[0] * seconds, target
    if not (stated and target):
        return values, target or stated
    factor, shift = conversion(stated, target, variable.species)
    return values * factor + shift, target


def _without_straight_lines(rows: pl.DataFrame) -> pl.DataFrame:
    """Drop each value that is the mean of its neighbours in the file's order, as a linear fill leaves them."""
    value = pl.col("value")
    bend = (value.shift(1) + value.shift(-1) - 2 * value).abs().over("station")
    return rows.filter((bend >= STRAIGHT_TOLERANCE).fill_null(True))


def _column_rows(
    table: Table, base: pl.DataFrame, source: Observations, column: ValueColumn, mark: str, readings: Readings
) -> pl.DataFrame:
    name, cells = column.measured.name, table.rows[column.header]
    values, signs = read_limits(table, cells, mark, source.missing)
    readings.dropped[name] = readings.dropped.get(name, 0) + values.null_count() - cells.null_count()
    if column.header in table.period_ends and not {"interval", "stamp"} & source.model_fields_set:
        period = base["start"].unique().sort().diff().drop_nulls().mode().min() or 0
        base = base.with_columns(pl.col("start") - period, length=pl.lit(period, pl.Int32))
    if column.measured.method == "sum" and not base["length"].min():
        raise WqgeoError(
            f"{name} is summed, so a gap must be told from a zero. Set `interval` to the time that one reading "
            "covers, and `stamp` to start or end."
        )
    with located(f"column '{column.header}'"):
        values, units = _converted(table, source, column, values, base["length"])
    readings.units |= {name: units} if units else {}

    constants = {"variable": name, "flag": 0, "censored": False} | (
        {"station": column.station} if column.station else {}
    )
    rows = base.with_columns(value=values, **{key: pl.lit(value, SCHEMA[key]) for key, value in constants.items()})
    if signs is not None:
        share = signs.replace_strict(
            {"<": BELOW_LIMIT_SHARES.get(source.censored), ">": None if source.censored == "drop" else 1.0},
            default=1.0,
            return_dtype=pl.Float64,
        )
        rows = rows.with_columns(pl.col("value") * share, censored=signs.is_not_null())
    if flags := table.column(column.measured.flag) if column.measured.flag else table.flags.get(column.header):
        code = to_numbers(table.rows[flags], mark).fill_nan(None).fill_null(0)
        rows = rows.with_columns(
            flag=pl.when(code.is_in([float(SUSPECT), float(FAIL)])).then(code).otherwise(0).cast(pl.UInt8)
        )
        rows = rows.with_columns(pl.when(code != MISSING).then("value"))
    refuse_mixed_sensors(table, rows, source, name)
    rows = _without_straight_lines(rows) if source.drop_interpolated else rows
    return rows.drop_nulls(["value", "start"]).select(SCHEMA.names())


def _positions(table: Table, stations: pl.Series, mark: str) -> dict[str, tuple[float, float]]:
    headers = [table.candidates(names) for names in (LONGITUDE_NAMES, LATITUDE_NAMES)]
    if not all(headers):
        return {}
    lon, lat = (to_numbers(table.rows[found[0]], mark) for found in headers)
    places = pl.DataFrame({"station": stations, "lon": lon, "lat": lat})
    places = places.filter(pl.col("lon").abs() <= 360, pl.col("lat").abs() <= 90).unique("station", keep="first")
    return {station: (x - 360 if x > 180 else x, y) for station, x, y in places.iter_rows()}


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
    wanted = pl.select(pl.any_horizontal(table.rows[header].is_not_null() for header in headers)).to_series()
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
    base = pl.DataFrame(
        {
            "station": stations,
            "start": pl.Series(starts, nan_to_null=True).cast(pl.Int64),
            "length": lengths.astype(np.int32),
            "line": table.rows[LINE],
        }
    )
    parts = []
    for column in columns:
        own = table.text(parameter).is_in(column.parameters) if column.parameters else pl.Series([True])
        if own.any():
            parts.append(_column_rows(table.where(own), base.filter(own), source, column, mark, readings))
    readings.rows = pl.concat(parts)
    if not source.variable:
        readings.stations, readings.positions = stations.unique().to_list(), _positions(table, stations, mark)
    return readings


def read_readings(file: SourceFile, source: Observations, pipeline_zone: tzinfo) -> Iterator[Readings]:
    """Read one station file, a piece at a time, so that memory does not grow with its length."""
    habits = Habits(decimal=source.decimal)
    held: list[Table] = []
    with reading(file.path, "a table"):
        tables = read_tables(file, source, header_hints(source))
        table = next(tables, None)
        while table is not None:
            held.append(table)
            table = next(tables, None)
            continues = table is not None and table.rows.schema == held[0].rows.schema
            if continues and source.drop_interpolated:  # a fill may run across pieces
                continue
            try:
                joined = replace(held[0], rows=pl.concat([part.rows for part in held]))
                yield _interpret(joined, source, file, pipeline_zone, habits)
                held = []
            except Unsettled:
                if not continues or len(held) == MAX_JOINED_TABLES:
                    raise
