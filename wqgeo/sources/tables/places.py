"""Station ids and positions as people and spreadsheets write them."""

import re
import unicodedata

import numpy as np
import polars as pl

from wqgeo.core.errors import WqgeoError
from wqgeo.sources.tables.numbers import read_numbers, to_numbers
from wqgeo.sources.tables.table import LATITUDE_NAMES, LONGITUDE_NAMES, Table

_PART = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(rf"([-−+NSEW]?) ?{_PART}(?:[°º度] ?(?:{_PART}['′’分] ?(?:{_PART}(?:[\"″”秒]|'')?)?)?)? ?([NSEW]?)")


def plain_id(text: str) -> str:
    """An id without what typing and spreadsheets add: double spaces, `.0`, and the guard in `="007"`."""
    if re.fullmatch(r"\d([.,]\d+)?E\+\d\d", text):
        raise WqgeoError(
            f"the station id '{text}' was rounded by a spreadsheet. Import the original with that column as text."
        )
    guarded = re.fullmatch(r"""="(.+)"|'(\d+)|(\d+)\.0""", text)
    return unicodedata.normalize("NFC", " ".join((guarded[guarded.lastindex or 0] if guarded else text).split()))


def _decimal_degrees(text: str) -> str:
    if not (angle := _ANGLE.fullmatch(text)):
        return text
    before, *parts, after = angle.groups("0")
    size = sum(float(part.replace(",", ".")) / 60**place for place, part in enumerate(parts))
    return str(-size if {before, after} & set("-−SW") else size)


def degrees(table: Table, header: str, *, strict: bool) -> np.ndarray:
    """Degrees east or north, from `-10.5`, `10,5 W` or `10°30'W`. Unless `strict`, other text is NaN."""
    cells = table.rows[header]
    if cells.dtype == pl.String:
        cells = cells.replace({text: _decimal_degrees(text) for text in cells.drop_nulls().unique()})
    values = read_numbers(table, cells, ".") if strict else to_numbers(cells, ".").to_numpy()
    is_reversed = re.search(r"(?i)(\b|_)(w|s|west|south)$", table.units_of(header) or "")
    return -np.abs(values) if is_reversed else values


def positions(table: Table, stations: pl.Series) -> dict[str, tuple[float, float]]:
    """Where a table of readings first puts each station, if it does."""
    headers = [found[0] for names in (LONGITUDE_NAMES, LATITUDE_NAMES) if (found := table.candidates(names))]
    if len(headers) < 2:
        return {}
    firsts = table.rows.select(headers).with_columns(station=stations).to_struct().is_first_distinct()
    lon, lat = (degrees(table.where(firsts), header, strict=False).tolist() for header in headers)
    places = reversed(list(zip(stations.filter(firsts), lon, lat, strict=True)))
    return {plain_id(name): (x - 360 if x > 180 else x, y) for name, x, y in places if abs(x) <= 360 and abs(y) <= 90}
