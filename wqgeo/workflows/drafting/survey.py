"""Sorting the files in a folder by what they hold."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from wqgeo.config.observations import TableOptions
from wqgeo.core.errors import WqgeoError, reading
from wqgeo.core.progress import progress
from wqgeo.sources.grids.formats import NETCDF_SUFFIXES, Selection, grid_format
from wqgeo.sources.paths import ARCHIVE_SUFFIXES, SourceFile
from wqgeo.sources.tables.formats import container_of, read_tables
from wqgeo.sources.tables.table import LATITUDE_NAMES, LONGITUDE_NAMES, STATION_NAMES, TIME_NAMES, Table, folded

GRID_NAME = re.compile(r"(?i)(\.(zarr|tiff?|grib2?|grb2?|01h)(\.gz)?|_bil\.zip)$")
VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson")


@dataclass
class Survey:
    """Paths are relative to the folder."""

    folder: Path
    tables: dict[object, list[str]] = field(default_factory=lambda: defaultdict(list))  # those laid out alike
    grids: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # those named alike
    stations: list[str] = field(default_factory=list)
    catchments: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what is left out

    def table(self, name: str) -> Table:
        """The first piece of a file."""
        hints = [*TIME_NAMES, *STATION_NAMES]
        with reading(name, "a table"):
            return next(read_tables(SourceFile(self.folder / name, {}), TableOptions(), hints), Table(pl.DataFrame()))

    def add(self, path: Path) -> None:
        name = path.relative_to(self.folder).as_posix()
        if GRID_NAME.search(name) or _holds_grid(path):
            self.grids[re.sub(r"\d+", "0", name)].append(name)
        elif path.suffix.lower() in VECTOR_SUFFIXES:
            (self.catchments if re.search("(?i)catch|basin|watershed", name) else self.stations).append(name)
        elif name.lower().endswith(ARCHIVE_SUFFIXES):
            raise WqgeoError(f"{name}: an archive. Unpack it first, or lead a path into it, as in {name}/**/*.csv.")
        elif container_of(path):
            self._add_table(name, self.table(name))

    def _add_table(self, name: str, table: Table) -> None:
        if table.defaults or table.candidates(TIME_NAMES):
            # A known format finds its own columns in each file.
            columns = knows_variables(table) or frozenset(map(folded, table.columns))
            self.tables[columns, bool(table.candidates(STATION_NAMES))].append(name)
        elif table.candidates(LONGITUDE_NAMES) and table.candidates(LATITUDE_NAMES):
            self.stations.append(name)
        else:
            raise WqgeoError(f"{name}: no column is headed time or date.")


def knows_variables(table: Table) -> tuple[str, ...]:
    """The columns or parameters that the table's format reads unasked, if the table has any of them."""
    names = tuple(table.defaults.get("variables", ()))
    return names if "parameter" in table.defaults or any(map(table.meanings, names)) else ()


def _holds_grid(path: Path) -> bool:
    """NetCDF may hold station series instead."""
    if path.suffix.lower() not in NETCDF_SUFFIXES:
        return False
    try:
        with reading(path, "a grid"), closing(grid_format(path)(path, Selection())):
            return True
    except WqgeoError as error:
        return error.code != "no_grid" or not container_of(path) or "3IMERG" in path.name


def _files(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()) if folder.is_dir() else ():
        if entry.name.startswith((".", "~$")) or entry.name == "out" or _leads_back(entry):
            continue
        yield from _files(entry) if entry.is_dir() and entry.suffix != ".zarr" else [entry]


def _leads_back(entry: Path) -> bool:
    return entry.is_symlink() and any(parent.resolve().is_relative_to(entry.resolve()) for parent in entry.parents)


def survey_folder(folder: Path) -> Survey:
    survey, paths = Survey(folder), list(_files(folder))
    with progress("Looking at the files", len(paths)) as advance:
        for path in paths:
            try:
                survey.add(path)
            except WqgeoError as error:
                survey.notes.append(str(error))
            advance()
    return survey
