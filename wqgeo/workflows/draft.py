"""Drafting a pipeline from the files in a folder. What the files cannot tell is left for the user, marked TODO."""

import glob
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from wqgeo.config.inputs import TableOptions
from wqgeo.config.products import PRODUCTS
from wqgeo.core.errors import WqgeoError, reading
from wqgeo.core.steps import DAY, HOUR, format_duration
from wqgeo.core.variables import VARIABLES
from wqgeo.sources.grids.formats import NETCDF_SUFFIXES, Selection, grid_format
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.formats import container_of, read_tables
from wqgeo.sources.tables.numbers import to_numbers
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

# Matched against lower-case words joined by underscores; the first match wins.
GUESSES = {
    None: r"sat|%|flag|quality|_qc|_cd$|interpolated|comment|_mv$|^air",
    "dissolved_oxygen": r"^o?do(_|$)|oxygen|^o2|溶解氧",
    "water_temperature": r"temp|水温",
    "ph": r"^ph(_|$)",
    "conductivity": r"cond|^ec(_|$)|电导率",
    "turbidity": r"turb|^ntu|浊度",
    "salinity": r"^sal",
    "chlorophyll": r"^chl|叶绿素",
    "ammonia_nitrogen": r"ammoni|^nh[34]|氨氮",
    "nitrate": r"nitrate|^no3",
    "total_nitrogen": r"^tn$|total_nitrogen|总氮",
    "total_phosphorus": r"^tp$|phosphorus|总磷",
    "permanganate_index": r"permanganate|codmn|高锰酸盐",
}
NAME_TIMES = {
    r"\d{4}([-_.]?)\d\d\1\d\d([ T_-]?)\d\d([-_:]?)\d\d\3\d\d": "%Y{0}%m{0}%d{1}%H{2}%M{2}%S",
    r"\d{4}([-_.]?)\d\d\1\d\d([ T_-]?)\d\d([-_:]?)\d\d": "%Y{0}%m{0}%d{1}%H{2}%M",
    r"\d{4}([-_.]?)\d\d\1\d\d([ T_-]?)\d\d": "%Y{0}%m{0}%d{1}%H",
    r"\d{4}([-_.]?)\d\d\1\d\d": "%Y{0}%m{0}%d",
}
GRID_SUFFIXES = (*NETCDF_SUFFIXES, ".zarr", ".tif", ".tiff")
EXAMPLE = [
    "  - path: readings.csv    # TODO: no station table was found; name yours",
    "    # timezone: UTC       # TODO: the clock of the times in the file",
    "    variables: {do_mg_l: dissolved_oxygen}",
]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _guess(text: str) -> str | None:
    words = re.sub(r"[^\w%]+", "_", text.lower()).strip("_")
    return next((name for name, expression in GUESSES.items() if re.search(expression, words)), None)


def _pattern(paths: Sequence[str], middle: str) -> str:
    """What the paths share, with `middle` in place of the whole words that differ."""
    if len(paths) == 1:
        return glob.escape(paths[0])
    head = re.sub(r"[^\W_]+$" if middle == "*" else r"[^/.]+$", "", os.path.commonprefix(paths))  # noqa: RUF071
    tail = os.path.commonprefix([path[len(head) :][::-1] for path in paths])[::-1]  # noqa: RUF071
    return glob.escape(head) + middle + glob.escape(re.sub(r"^[^.]+", "", tail))


def _files(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()) if folder.is_dir() else ():
        if entry.name.startswith(".") or entry.name == "out" or (entry.is_symlink() and entry.is_dir()):
            continue
        yield from _files(entry) if entry.is_dir() and entry.suffix != ".zarr" else [entry]


@dataclass
class _Draft:
    top: list[str] = field(default_factory=list)
    observations: list[str] = field(default_factory=list)
    grids: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    step: int = HOUR

    def add_tables(self, paths: Sequence[str], table: Table, named: str | None) -> None:
        times, stations = table.candidates(TIME_NAMES), table.candidates(STATION_NAMES)
        if "variables" in table.defaults:  # a format that knows its own columns
            self.variables += [name for column, name in table.defaults["variables"].items() if table.meanings(column)]
            by_name = not stations and "station" not in table.defaults
            self.observations.append(f"  - path: {_quoted(_pattern(paths, '{station}' if by_name else '*'))}")
            self.observations += [f"    station: {{id: {_quoted(Path(paths[0]).stem)}}}"] * (
                by_name and len(paths) == 1
            )
            self.observations += (
                [] if "timezone" in table.defaults else [f"  {line}" for line in self._clock(table, times)]
            )
            return
        numeric = [
            name
            for name in table.columns
            if name not in (*times, *stations) and max(to_numbers(table.rows[name], mark).count() for mark in ".,")
        ]
        guessed = {name: _guess(split_units(name)[0]) for name in numeric}
        generic = table.candidates(["value", "result"])
        wide = not (stations or generic or any(guessed.values())) and len(numeric) > 1
        by_name = not stations and not wide
        lines = [
            f"- path: {_quoted(_pattern(paths, '{station}' if by_name else '*'))}",
            *self._clock(table, times),
        ]
        if stations:
            lines.append(f"  station: {_quoted(stations[0])}")
        elif by_name and len(paths) == 1:
            lines.append(f"  station: {{id: {_quoted(Path(paths[0]).name.split('.')[0])}}}")
        if wide:
            self.variables.append(named or "value")
            lines.append(f"  variable: {named or 'value'}    # TODO: check. Each other column is taken for a station")
        else:
            lines.append(
                "  variables:    # TODO: check each name, and give units that differ: {name: ..., units: degF}"
            )
            if not any(guessed.values()) and numeric:
                column = (generic or numeric)[0]
                guessed[column] = named or re.sub(r"\W+", "_", column).strip("_").lower()
            for column, name in guessed.items():
                first = name and column == next(other for other in guessed if guessed[other] == name)
                self.variables += [name] if name and first else []
                lines.append(f"    {_quoted(column)}: {name}" if first else f"    # {_quoted(column)}: ...")
        self.observations += [f"  {line}" for line in lines]

    def _clock(self, table: Table, times: Sequence[str]) -> list[str]:
        zone = ['  # timezone: "+00:00"    # TODO: the clock of the times in the file; an offset or a zone name']
        if len(times) != 1:
            return zone
        try:
            rows = Table(table.rows.filter(pl.col(times[0]).is_not_null()))
            written = parse_times(rows, rows.rows[times[0]].cast(pl.String), [], Habits())
        except WqgeoError as error:
            return [*zone, f"  # time_format: ...    # TODO: {_quoted(str(error))}"]
        gaps = np.diff(np.unique(written.seconds))
        usual = np.median(gaps) if len(gaps) else DAY
        self.step = max(self.step, next((step for step in (HOUR, 2 * HOUR, 4 * HOUR, 12 * HOUR) if usual <= step), DAY))
        return [] if written.is_date.all() or written.has_offset.all() else zone

    def add_grids(self, folder: Path, paths: Sequence[str]) -> None:
        pattern, kind = _pattern(paths, "*"), grid_format(folder / paths[0])
        if not kind.keeps_time:
            found = next(((m, f) for e, f in NAME_TIMES.items() if (m := re.search(e, Path(paths[0]).name))), None)
            if found is None:
                raise WqgeoError("no date was found in its name")
            head, _, tail = paths[0].rpartition(found[0][0])
            pattern = f"{glob.escape(head)}{{time:{found[1].format(*found[0].groups())}}}{glob.escape(tail)}"
        variable, units = "  # variable: ...    # TODO: the file holds several", None
        for name in (None, "precipitation"):
            try:
                with (
                    reading(paths[0], "a grid"),
                    closing(kind(folder / paths[0], Selection([name] if name else []))) as file,
                ):
                    variable, units = f"  variable: {name}" if name else "", file.units()
                break
            except WqgeoError:
                continue
        lines = [
            "precipitation:",
            f"  path: {_quoted(pattern)}",
            variable,
            f"  units: {_quoted(units)}" if units else "  # units: mm/h    # TODO: a rate or a depth",
            f"  # product: ...    # one of {', '.join(PRODUCTS)}; or else:",
            "  # interval: 1h    # TODO: the time that one frame covers",
            "  # stamp: start    # TODO: whether a frame's time is its start or its end",
            "  # timezone: UTC",
            "  # latency: 4h     # how long after its interval a frame really arrives",
        ]
        # Only one grid can be the rain; the others are offered as comments.
        self.grids += [f"  {'# ' if self.grids else ''}{line}" for line in lines if line]


def _survey(folder: Path) -> _Draft:
    draft = _Draft()
    tables: dict[tuple[object, ...], list[tuple[str, Table | None]]] = defaultdict(list)
    grids = defaultdict(list)
    for path in _files(folder):
        relative = path.relative_to(folder).as_posix()
        if path.suffix.lower() in GRID_SUFFIXES:
            grids[path.parent, re.sub(r"\d", "", path.name)].append(relative)
        elif path.suffix.lower() in (".gpkg", ".shp", ".geojson"):
            key = "catchments" if re.search("catch|basin|watershed", path.name.lower()) else "stations"
            draft.top.append(f"{key}: {_quoted(relative)}")
        elif container_of(path):
            try:
                with reading(relative, "a table"):
                    tables_in_file = read_tables(SourceFile(path, {}), TableOptions(), [*TIME_NAMES, *STATION_NAMES])
                    table = next(tables_in_file, Table(pl.DataFrame()))
            except WqgeoError as error:
                draft.notes.append(str(error))
                continue
            if table.defaults or table.candidates(TIME_NAMES):
                unnamed = not any(_guess(split_units(column)[0]) for column in table.columns)
                named = next(filter(None, map(_guess, path.name.split(".")[:-1])), None) if unnamed else None
                words = re.sub(r"^[^.]*", "", path.name)
                group = tables[path.parent, tuple(table.columns), named, words]
                group.append((relative, None if group else table))
            elif table.candidates(LONGITUDE_NAMES) and table.candidates(LATITUDE_NAMES):
                draft.top.append(f"stations: {_quoted(relative)}")
            else:
                draft.notes.append(f"{relative}: it has no time column")
    for (_, _, variable, _), group in tables.items():
        assert group[0][1] is not None
        draft.add_tables([name for name, _ in group], group[0][1], str(variable) if variable else None)
    for paths in grids.values():
        try:
            draft.add_grids(folder, paths)
        except WqgeoError as error:
            draft.notes.append(f"{paths[0]}: {error}")
    return draft


def draft_pipeline(folder: Path) -> str:
    """The text of a pipeline file for the data in a folder."""
    draft = _survey(folder)
    keys = [line.partition(":")[0] for line in draft.top]
    steps = dict.fromkeys(map(format_duration, (draft.step, DAY)))
    target = min(draft.variables, key=[*VARIABLES, *draft.variables].index, default="dissolved_oxygen")
    name = re.sub(r"\W+", "_", folder.name).strip("_")[:80] or "study"
    lines = [
        "# Drafted by `wqgeo init`. Settle each TODO, then run `wqgeo build`.",
        *(f"# Left out: {_quoted(note)}" for note in draft.notes[:20]),
        f"name: {name}",
        "timezone: UTC    # TODO: where days begin, such as Europe/Berlin",
        *(line if keys.index(keys[index]) == index else f"# {line}" for index, line in enumerate(draft.top)),
        *(
            ["# stations: stations.csv    # id, lon and lat; needed for catchment rain and maps"]
            * ("stations" not in keys)
        ),
        "",
        "observations:",
        *(draft.observations or EXAMPLE),
        *(["", "grids:", *draft.grids] if draft.grids else []),
        "",
        "cube:",
        f"  steps: [{', '.join(steps)}]    # the first is the base step; the others are multiples of it",
        "",
        "forecast:",
        f"  targets: [{target}]",
        f"  horizon: {'7D' if draft.step == DAY else '3D' if draft.step > HOUR else '1D'}",
        "  model: auto    # or xfmnet, which also looks at the rain frames",
        "",
        "# alerts:",
        f"#   - {{variable: {target}, below: 5, probability: 0.3}}",
    ]
    return "\n".join(lines) + "\n"
