"""Drafting the entries of `observations`."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from wqgeo.config.fields import literal_pattern
from wqgeo.config.observations import Observations
from wqgeo.core.errors import WqgeoError, listing
from wqgeo.core.steps import DAY, HOUR
from wqgeo.sources.paths import matching_files
from wqgeo.sources.tables.clocks import time_columns
from wqgeo.sources.tables.numbers import to_numbers
from wqgeo.sources.tables.placeholders import QUALITY_NAMES, keep_without, placeholder_codes
from wqgeo.sources.tables.table import (
    LATITUDE_NAMES,
    LONGITUDE_NAMES,
    STATION_NAMES,
    TIME_NAMES,
    Habits,
    Table,
    split_units,
)
from wqgeo.sources.tables.time_text import parse_times
from wqgeo.workflows.drafting.paths import Naming, namings
from wqgeo.workflows.drafting.survey import Survey, knows_variables

# Matched against lower-case words joined by underscores; the first match wins.
GUESSES = {
    None: r"(?<!pen)sat|%|flag|quality|_qc|_cd$|interpolated|comment|_mv$|rfu|^air|^ptemp|panel|demand",
    "dissolved_oxygen": r"^o?do(_|$|obs)|oxygen|^o2|溶解氧",
    "conductivity": r"(?<!se)cond(?!ition)|^ec(_|$)|电导率",
    "water_temperature": r"temp|水温",
    "ph": r"^ph(_|$)",
    "turbidity": r"turb|^ntu|浊度",
    "salinity": r"^sal(_|$|in)|_salinity",
    "chlorophyll": r"^chl(?!ori)|叶绿素",
    "ammonia_nitrogen": r"ammoni|^nh[34]|氨氮",
    "nitrate": r"nitrate|^no3",
    "total_nitrogen": r"^tn$|total_nitrogen|总氮",
    "total_phosphorus": r"^tp$|total_phosphorus|^phosphorus|总磷",
    "permanganate_index": r"permanganate|codmn|高锰酸盐",
}
VALUE_NAMES = ("value", "result", "observation", "reading")
PARAMETER_NAMES = ("parameter", "variable", "determinand", "analyte", "characteristic")
UNIT_NAMES = ("unit", "units")
STEPS = (HOUR, 2 * HOUR, 4 * HOUR, 12 * HOUR)
MAX_SAMPLES = 20  # files of one entry to look into for quality codes
CHECK_NAMES = "# TODO: check each name, and give units that differ: {name: ..., units: degF}"


@dataclass
class Entry:
    lines: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # once for each file that has them
    step: int = HOUR


def quoted(text: object) -> str:
    """As YAML on one line."""
    return json.dumps(text, ensure_ascii=False)


def _words(text: str) -> str:
    return re.sub(r"[^\w%]+", "_", text.lower()).strip("_")


def _guess(text: str) -> str | None:
    name, units = split_units(text)
    words = _words(name) + "%" * ("%" in (units or ""))
    return next((name for name, expression in GUESSES.items() if re.search(expression, words)), None)


def _own_name(text: str) -> str:
    return _words(text.replace("%", ""))[:80].strip("_") or "value"


def _path_lines(survey: Survey, naming: Naming) -> list[str]:
    """The pattern, without the other files that it would match."""
    matched = matching_files(f"{literal_pattern(str(survey.folder))}/{naming.pattern}")
    others = sorted({file.path.relative_to(survey.folder).as_posix() for file in matched} - set(naming.paths))
    if len(others) >= len(naming.paths) and "{" not in naming.pattern:
        return [f"path: {quoted([*map(literal_pattern, naming.paths)])}"]
    return [f"path: {quoted(naming.pattern)}", *[f"exclude: {quoted([*map(literal_pattern, others)])}"] * bool(others)]


def _add_clock(entry: Entry, table: Table) -> None:
    source = Observations.parse({"path": "."} | table.defaults)
    zone = ['# timezone: "+00:00"    # TODO: the clock of the times in the file; an offset or a zone name']
    zone *= not source.timezone
    try:
        columns = time_columns(table, source)
        cells = table.rows[columns[0]] if len(columns) == 1 else table.text(columns)
        written = parse_times(table.where(cells.is_not_null()), cells.drop_nulls(), source.time_format, Habits())
    except WqgeoError as error:
        entry.lines += [*zone, f"# TODO: {' '.join(str(error).split())}"]
        return
    gaps = np.diff(np.unique(written.seconds))
    usual = np.median(gaps) if len(gaps) and not table.mixes_dates else DAY
    entry.step = next((step for step in STEPS if usual <= step), DAY)
    entry.lines += [] if (written.is_date | written.has_offset).all() else zone


def _numbers(cells: pl.Series) -> pl.Series:
    return max((to_numbers(cells, mark) for mark in ".,"), key=pl.Series.count)


def _keep_lines(survey: Survey, paths: Sequence[str], quality: str, value: str, *, alone: bool) -> list[str]:
    """An agency's own quality codes mean nothing to wqgeo, but those that always go with 0 are no readings.

    `keep` drops whole rows, so it is set only if the value is `alone` in its row.
    """
    placeholders: set[str] = set()
    usable: set[str] = set()
    for path in paths[:: 1 + len(paths) // MAX_SAMPLES]:
        table = survey.table(path)
        codes, values = table.text([table.column(quality)]), _numbers(table.rows[table.column(value)])
        placeholders |= set(placeholder_codes(codes, values.to_numpy()))
        usable |= set(codes.filter(values != 0).drop_nulls())
    if alone and (placeholders := placeholders - usable):
        seen = f"Every value is 0 where it is {listing(sorted(placeholders))}"
        return [f"{keep_without(quality, placeholders, usable)}    # TODO: check. {' '.join(seen.split())}"]
    example = quoted(f"`{quality}` in [...]")
    return [f"# keep: {example}    # TODO: the codes of good readings, of {quoted(sorted(usable)[:20])}"]


def _add_variables(entry: Entry, names: dict[str, str | None]) -> None:
    """Each variable is taken from one column, and the other columns are offered as comments."""
    entry.lines.append(f"variables:    {CHECK_NAMES}")
    # Specific conductance is corrected to 25 °C, and plain `Cond` beside it is not.
    chosen = {names[text]: text for text in sorted(names, key=lambda text: text[:2].lower() != "sp")[::-1]}
    for text, name in names.items():
        is_taken = name and chosen[name] == text
        entry.variables += [name] if name and is_taken else []
        entry.lines.append(f"  {quoted(text)}: {name}" if is_taken else f"  # {quoted(text)}: {_own_name(text)}")


def _entry(survey: Survey, naming: Naming, table: Table, measures: dict[str, str | None], is_wide: bool) -> Entry:
    entry = Entry(_path_lines(survey, naming))
    if "{station}" in naming.pattern:
        entry.lines[0] += f"    # stations: {quoted(naming.stations[:3])[1:-1]}{', ...' * (len(naming.stations) > 3)}"
    elif stations := table.candidates(STATION_NAMES):
        entry.lines += [f"station: {quoted(stations[0])}"] * ("station" not in table.defaults)
    elif not is_wide and "station" not in table.defaults:
        entry.lines.append(f"station: {{id: {quoted(naming.stations[0])}}}    # TODO: check the id")
    _add_clock(entry, table)

    values, parameters = table.candidates(VALUE_NAMES), table.candidates(PARAMETER_NAMES)
    if known := knows_variables(table):
        present = table.text([table.defaults["parameter"]]) if "parameter" in table.defaults else ()
        entry.variables = [
            table.defaults["variables"][name] for name in known if table.meanings(name) or name in present
        ]
        return entry
    if is_wide:
        entry.variables = [_guess(Path(naming.paths[0]).name.partition(".")[0]) or "value"]
        entry.lines.append(f"variable: {entry.variables[0]}    # TODO: check. Each other column is taken for a station")
        return entry
    value = next(iter(values or [column for column in measures if measures[column]] or measures), None)
    if value is None:
        raise WqgeoError("no column holds numbers.")
    if quality := table.candidates(QUALITY_NAMES):
        entry.lines += _keep_lines(survey, naming.paths, quality[0], value, alone=bool(values) or len(measures) == 1)
    if naming.parameters or (values and parameters):
        column = "parameter" if naming.parameters else parameters[0]
        entry.lines += [f"parameter: {quoted(column)}", f"value: {quoted(value)}"]
        entry.lines += [f"unit: {quoted(unit)}" for unit in table.candidates(UNIT_NAMES)[:1]]
        texts = naming.parameters or table.text([column]).drop_nulls().unique(maintain_order=True).to_list()
        names = {text: _guess(text) for text in texts}
        if naming.parameters or not any(names.values()):
            names = {text: name or _own_name(text) for text, name in names.items()}
        _add_variables(entry, names)
        if naming.parameters:
            entry.variables = [name for path in naming.paths for text, name in names.items() if name and text in path]
            return entry
    else:
        _add_variables(entry, measures if any(measures.values()) else measures | {value: _own_name(value)})
    entry.variables *= len(naming.paths)
    return entry


def table_entries(survey: Survey, paths: Sequence[str], ids: Collection[str]) -> Iterator[Entry]:
    """The entries for files that are laid out alike. `ids` are the listed stations."""
    table = survey.table(paths[0])
    labels = table.candidates([*TIME_NAMES, *STATION_NAMES, *QUALITY_NAMES, *LONGITUDE_NAMES, *LATITUDE_NAMES])
    numeric = [name for name in table.columns if name not in labels and _numbers(table.rows[name]).count()]
    measures = {name: _guess(name) for name in numeric}
    has_station = bool(table.candidates(STATION_NAMES) or "station" in table.defaults)
    is_nameless = not (any(measures.values()) or knows_variables(table) or table.candidates(PARAMETER_NAMES))
    is_wide = is_nameless and len(numeric) > 1 and not (has_station or table.defaults or table.candidates(VALUE_NAMES))
    in_name = _guess if is_nameless and not is_wide else lambda _: None
    # Wide tables with the same stations hold different variables, if their names say so.
    kinds = {path: _guess(Path(path).name.partition(".")[0]) if is_wide else None for path in paths}
    for kind in dict.fromkeys(kinds.values()):
        alike = [path for path in paths if kinds[path] == kind]
        for naming in namings(alike, ids, station=not (has_station or is_wide), variable=in_name):
            yield _entry(survey, naming, survey.table(naming.paths[0]), measures, is_wide)
