"""The station catalogue, and matching its ids to those in other files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
import shapely

from wqgeo.config.places import Stations
from wqgeo.core.errors import WqgeoError, located, reading, suggestion
from wqgeo.geo.vectors import read_vectors
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.formats import container_of, read_tables
from wqgeo.sources.tables.places import degrees, plain_id
from wqgeo.sources.tables.table import LATITUDE_NAMES, LONGITUDE_NAMES, STATION_NAMES, Table

LABEL_NAMES = ("name", "stationname", "sitename", "fieldsitename", "namezh", "站点名称", "断面名称")


@dataclass(frozen=True)
class Station:
    id: str
    name: str
    lon: float = np.nan
    lat: float = np.nan

    @property
    def is_placed(self) -> bool:
        return not np.isnan(self.lon + self.lat)


def _spelling(identifier: str) -> str:
    return unicodedata.normalize("NFKC", plain_id(identifier)).casefold()


def _loose(identifier: str) -> str:
    return _spelling(identifier).lstrip("0")


def match_ids(identifiers: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Map ids to known ones. Case and leading zeros, which spreadsheets change, count only to break a tie."""
    by_loose = defaultdict(list)
    for identifier in known:
        by_loose[_loose(identifier)].append(identifier)
    matches = {}
    for identifier in identifiers:
        found = by_loose.get(_loose(identifier), [])
        if identifier in found or len(found) == 1:
            matches[identifier] = identifier if identifier in found else found[0]
    return matches


def chosen_stations(wanted: Iterable[str], ids: Iterable[str], names: Iterable[str]) -> np.ndarray:
    """Which stations the user means by some ids, or by patterns with `*` for ids and names."""
    ids, names = list(ids), list(names)
    chosen = np.zeros(len(ids), bool)
    for text in wanted:
        pattern, exact = (
            re.compile(".*".join(map(re.escape, _spelling(text).split("*")))),
            match_ids([text], ids).get(text),
        )
        fits = [any(pattern.fullmatch(_spelling(word)) for word in pair) for pair in zip(ids, names, strict=True)]
        if not (exact or any(fits)):
            raise WqgeoError(f"'{text}' matches no station. {suggestion(text, ids)}")
        chosen |= np.array([identifier == exact for identifier in ids] if exact else fits)
    return chosen


@dataclass(frozen=True)
class Catalogue:
    stations: dict[str, Station] = field(default_factory=dict)

    def resolve(self, identifiers: Iterable[str], positions: Mapping[str, Sequence[float]]) -> dict[str, Station]:
        """The station behind each id in the readings. Ids that differ only in case or Unicode form are one.

        A station that is not listed, or is listed without a position, is where its own file puts it.
        """
        identifiers = sorted(identifiers)
        listed = match_ids(identifiers, self.stations)
        found: dict[str, Station] = {}

        def station(name: str) -> Station:
            known = self.stations[listed[name]] if name in listed else Station(name, name)
            placed = known if known.is_placed else Station(known.id, known.name, *positions.get(name, ()))
            return found.setdefault(listed.get(name) or _spelling(name), placed)

        return {name: station(name) for name in identifiers}


def id_column(table: Table, declared: str | None, key: str) -> str:
    """The column of station ids: as declared, or by the most usual name present."""
    if declared:
        return table.column(declared)
    return table.column((table.candidates([*STATION_NAMES, "name"]) or [table.only(STATION_NAMES, key)])[0])


def _table_positions(table: Table) -> list[np.ndarray]:
    columns = [table.candidates(names) for names in (LONGITUDE_NAMES, LATITUDE_NAMES)]
    if any(len(found) != 1 for found in columns):
        raise WqgeoError("needs one column headed lon and one headed lat, in degrees. Rename its columns.")
    return [degrees(table, found[0], strict=True) for found in columns]


def _with_unplaced_rows(table: Table, section: Stations) -> Table:
    """A first station without a position has no number in its row, so the reader took it for a row of units."""
    if not table.subheaders:
        return table
    ids, places = id_column(table, section.id, "id"), table.candidates([*LONGITUDE_NAMES, *LATITUDE_NAMES])
    rows = [row for row in table.subheaders if ids in row and not row.keys() & set(places)]
    return replace(table, rows=pl.concat([pl.DataFrame(rows, table.rows.schema), table.rows]))


def read_catalogue(section: Stations | None) -> Catalogue:
    """Read station ids, names and positions from a table or a vector file."""
    if section is None:
        return Catalogue()
    path = section.path
    if not path.exists():
        raise WqgeoError(f"stations: {path} does not exist. Correct the path; it is relative to the pipeline file.")
    shapes = None
    if container_of(path) in ("csv", "excel", "parquet"):
        with reading(path, "a table"):
            parts = list(
                read_tables(
                    SourceFile(path, {}), section, [*STATION_NAMES, *LONGITUDE_NAMES, *LATITUDE_NAMES], wordy=True
                )
            )
        table = replace(parts[0], rows=pl.concat(part.rows for part in parts)) if parts else Table(pl.DataFrame())
    else:
        table, shapes = read_vectors(path, section.layer)

    with located(path):
        table = _with_unplaced_rows(table, section)
        if table.rows.is_empty():
            raise WqgeoError("lists no stations. Add them, or remove `stations` from the pipeline.")
        ids = table.text([id_column(table, section.id, "id")]).map_elements(plain_id, pl.String)
        if shapes is None:
            lon, lat = _table_positions(table)
        else:
            lon, lat = shapely.bounds(shapely.centroid(shapes))[:, :2].T
        table.refuse(ids.is_null() & pl.Series(~np.isnan(lon)), ids, "the station's id is empty. Fill it in.")
        table.refuse(
            pl.Series((np.abs(lat) > 90) | (np.abs(lon) > 360)),
            ids,
            "the position of '{}' is not on Earth. Give decimal degrees, and check that lon and lat are not swapped.",
        )
        places = pl.DataFrame({"id": ids, "lon": lon, "lat": lat})
        table.refuse(
            ids.is_not_null() & ~ids.is_first_distinct() & places.to_struct().is_first_distinct(),
            ids,
            "'{}' is listed again with another position. Keep one row for each station.",
        )
    labels = table.candidates(LABEL_NAMES)
    names = table.rows[labels[0]].cast(pl.String) if labels else ids
    return Catalogue(
        {
            identifier: Station(identifier, name or identifier, float(x - 360 if x > 180 else x), float(y))
            for identifier, name, x, y in zip(ids, names, lon, lat, strict=True)
            if identifier is not None
        }
    )
