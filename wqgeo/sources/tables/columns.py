"""Which columns of a table hold which stations and variables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from wqgeo.config.observations import Measured, Observations
from wqgeo.core.errors import WqgeoError, listing
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.clocks import time_columns
from wqgeo.sources.tables.numbers import holds_words
from wqgeo.sources.tables.table import STATION_NAMES, TIME_NAMES, Table, folded, header_units, matching, split_units

NO_STATION = re.compile(
    r"(?i:#|n[or]\.|index|row|record|unnamed: \d+|year|month|day|hour|mean|average|median|total)|序号|平均值?"
)


@dataclass(frozen=True)
class ValueColumn:
    """Where a table keeps one variable."""

    header: str
    measured: Measured
    station: str | None = None  # in a wide table
    parameters: list[str] | None = None  # in a table with a row for each parameter: the rows to take


def header_hints(source: Observations) -> list[str]:
    names = [source.value, source.parameter] if source.parameter else list(source.variables)
    stations = [] if source.variable else source.station.columns or STATION_NAMES
    return [*(source.time or TIME_NAMES), *stations, *(split_units(name)[0] for name in names if name)]


def with_defaults(source: Observations, table: Table, file: SourceFile) -> Observations:
    """Fill the keys that the pipeline leaves out from what the table's format knows."""
    given = source.model_fields_set | ({"station"} if "station" in file.fields else set())
    given |= {"variables"} if source.variable else set()
    defaults = Observations.parse({"path": "."} | table.defaults)
    settings = source.model_copy(update={key: getattr(defaults, key) for key in table.defaults.keys() - given})
    if not settings.measured:
        raise WqgeoError(
            f"say what its columns ({listing(table.columns)}) hold: add `variables: {{column: name}}`, or "
            "`variable: name` if each is a station."
        )
    return settings


def station_ids(table: Table, source: Observations, file: SourceFile) -> pl.Series:
    if fixed := source.station.id or (not source.station.columns and file.fields.get("station")):
        return pl.repeat(fixed, table.rows.height, dtype=pl.Categorical, eager=True)
    columns = [table.column(name) for name in source.station.columns]
    if not columns and not table.candidates(STATION_NAMES):
        raise WqgeoError(
            "no column names the station. Set `station` to that column, write `station: {id: NAME}` for a file "
            "of one station, or capture {station} in the path."
        )
    stations = table.text(columns or [table.only(STATION_NAMES, "station")], "/")
    table.refuse(stations.is_null(), stations, "the station is empty. Fill it in, or remove the row.")
    return stations.cast(pl.Categorical)


def _parameter_spellings(name: str, present: list[str]) -> list[str]:
    spellings = [spelling for spelling in present if folded(spelling) == folded(name)] or matching(name, present)
    if len({folded(spelling) for spelling in spellings}) > 1:
        raise WqgeoError(f"'{name}' could be any of {listing(sorted(spellings))}. Write one of them in full.")
    return spellings


def _is_no_station(table: Table, header: str) -> bool:
    """Whether a column of a wide table counts the rows, sums up the stations, or holds one station's flags."""
    flagged = re.fullmatch(r"(?i)(.+?)[ _-]+(flag|qc|quality)", header)
    return bool(NO_STATION.fullmatch(header) or (flagged and table.meanings(flagged[1])))


def _station_column(table: Table, header: str, measured: Measured) -> ValueColumn:
    station, units = split_units(header)
    if units and units == header_units(header):  # `Weir (mg/L)`, but not `Weir (upper)`
        return ValueColumn(
            table.column(header), measured.model_copy(update={"units": measured.units or units}), station
        )
    return ValueColumn(table.column(header), measured, header)


def value_columns(table: Table, source: Observations, file: SourceFile, *, optional: bool) -> Iterator[ValueColumn]:
    """`optional` variables are a format's usual ones, of which a file has only some."""
    if source.variable:
        filtered = re.findall(r"`([^`]*)`|(\w+)", source.keep or "")
        tested = table.candidates(quoted or bare for quoted, bare in filtered if not bare.isdecimal())
        others = [*time_columns(table, source), *file.fields, *tested]
        for header in table.columns:
            if not (
                header in others or _is_no_station(table, header) or holds_words(table.rows[header], source.missing)
            ):
                yield _station_column(table, header, source.variable)
    elif source.parameter and source.value:
        present = table.text([table.column(source.parameter)]).drop_nulls().unique().to_list()
        for name, measured in source.variables.items():
            if spellings := _parameter_spellings(name, present):
                yield ValueColumn(table.column(source.value), measured, parameters=spellings)
    else:
        taken = set()
        for name, measured in source.variables.items():
            if optional and (measured.name in taken or not table.meanings(name)):
                continue
            # A site that lacks one of the parameter codes asked for is no mistake.
            if table.aliases and name.isdecimal() and not table.meanings(name):
                continue
            taken.add(measured.name)
            yield ValueColumn(table.column(name), measured)
