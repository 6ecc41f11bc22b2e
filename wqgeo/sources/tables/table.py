"""A table as a file holds it, before its columns have meanings."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import polars as pl

from wqgeo.core.errors import WqgeoError, listing, suggestion

LINE = "\0line"  # the column that holds each row's line number; no header can collide with it

TIME_NAMES = (
    *("time", "date", "datetime", "timestamp", "day", "sampledate", "sampletime", "datum", "fecha"),
    *("时间", "日期", "监测时间", "检测时间", "采样时间", "采样日期"),
)
LONGITUDE_NAMES = (
    *("lon", "longitude", "long", "lng", "londd", "longdd", "longitudedd", "decimallongitude"),
    *("fieldlongitude", "declongva", "locationlongitude", "经度"),
)
LATITUDE_NAMES = (
    *("lat", "latitude", "latdd", "latitudedd", "decimallatitude"),
    *("fieldlatitude", "declatva", "locationlatitude", "纬度"),
)
STATION_NAMES = (
    *("station", "stationid", "stationcode", "site", "siteid", "siteno", "sitecode", "fieldsiteid"),
    *("id", "stationname", "sitename", "location", "站点", "站点名称", "断面名称"),
)

_BRACKETED = re.compile(r"^(.+?)\s*[(\[]([^()\[\]]*)[)\]]$")

# Units that are safe to recognise at the end of a header without brackets, as in `SpCond mS/cm`.
_TRAILING = re.compile(
    r"(?:^|[ _,-]|(?=°))(° ?[CF]|deg ?[CF]|(?:(?<=temp.)|(?<=temperature.))F|[mμu]g[/_]?L|[mμu]S[/_]?cm"
    r"|% ?(?:sat|local)?|RFU|mV|[FN]TU|psu|ppt)$",
    re.IGNORECASE,
)


class Unsettled(WqgeoError):
    """An ambiguity that more rows of the same file might settle."""


@lru_cache(maxsize=65536)
def folded(name: str) -> str:
    """A name without the differences that typing makes: case, width, spaces and punctuation."""
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=65536)
def split_units(header: str) -> tuple[str, str | None]:
    """``Temp (°F)`` as its name and its units."""
    match = _BRACKETED.match(unicodedata.normalize("NFKC", header))
    return (match[1], match[2].strip() or None) if match else (header, None)


def header_units(header: str) -> str | None:
    """The units that end a header, if they can be nothing else."""
    trailing = _TRAILING.search(split_units(header)[1] or unicodedata.normalize("NFKC", header))
    return re.sub(r"(?i)(?<=^[mμu][gs])_?(?=l|cm)", "/", trailing[1]) if trailing else None


def matching(name: str, choices: Iterable[str]) -> list[str]:
    """The choices that a name means: exactly, else folded, else ignoring their units."""
    return list(_matching(name, tuple(choices)))


@lru_cache(maxsize=4096)
def _matching(name: str, choices: tuple[str, ...]) -> list[str]:
    return (
        [choice for choice in choices if choice == name]
        or [choice for choice in choices if folded(choice) == folded(name)]
        or [choice for choice in choices if folded(split_units(choice)[0]) == folded(name)]
    )


@dataclass
class Habits:
    """What earlier pieces of a long file have shown about how it is written."""

    day_first: bool | None = None
    decimal: str | None = None


@dataclass
class Table:
    """Rows of cells. Text formats leave every cell as stripped text, and an empty one as null."""

    rows: pl.DataFrame
    units: dict[str, str] = field(default_factory=dict)  # by column, where the file states them
    repeated: frozenset[str] = frozenset()  # headers that stand over more than one column
    separator: str | None = None  # None where the file stores numbers as numbers
    preamble: str = ""  # the text above the header
    subheaders: list[dict[str, str]] = field(default_factory=list)  # rows between the header and the data

    # What a format knows about its tables.
    defaults: dict[str, Any] = field(default_factory=dict)  # for keys that the pipeline leaves out
    aliases: dict[str, list[str]] = field(default_factory=dict)  # other names for columns
    flags: dict[str, str] = field(default_factory=dict)  # each value column's column of QARTOD codes
    period_ends: frozenset[str] = frozenset()  # columns that sum up the time since the row before
    depth: str | None = None  # the column of metres below the surface
    series: str | None = None  # the column that tells one sensor's rows from another's
    mixes_dates: bool = False  # a bare date is a whole day even among rows that have a time

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if name != LINE]

    def meanings(self, name: str) -> list[str]:
        """The headers that a name could mean."""
        return matching(name, self.columns) or [
            c for alias in matching(name, self.aliases) for c in self.aliases[alias]
        ]

    def column(self, name: str) -> str:
        """The header that the user means by a name."""
        found = self.meanings(name)
        if not found:
            raise WqgeoError(f"there is no column '{name}'. {suggestion(name, self.columns)}")
        if len(found) > 1:
            raise WqgeoError(f"'{name}' could be any of the columns {listing(found)}. Write the header in full.")
        if found[0] in self.repeated:
            raise WqgeoError(f"more than one column is headed '{found[0]}'. Rename or remove all but one.")
        return found[0]

    def candidates(self, names: Iterable[str]) -> list[str]:
        """The columns that go by one of the usual names."""
        return list(dict.fromkeys(column for name in names for column in matching(name, self.columns)))

    def only(self, names: Iterable[str], key: str) -> str:
        """The single column that goes by one of the usual names; `key` is how to name it instead."""
        found = self.candidates(names)
        if len(found) != 1:
            problem = f"could be any of {listing(found)}" if found else f"is not obvious among {listing(self.columns)}"
            raise WqgeoError(f"the {key} column {problem}. Name it with `{key}`.")
        return self.column(found[0])

    def units_of(self, column: str) -> str | None:
        return self.units.get(column) or split_units(column)[1] or header_units(column)

    def where(self, wanted: pl.Series) -> "Table":
        return self if wanted.all() else replace(self, rows=self.rows.filter(wanted))

    def text(self, columns: Sequence[str], separator: str = " ") -> pl.Series:
        """The cells of some columns, joined; null if any of them is."""
        if len(columns) == 1:
            return self.rows[columns[0]].cast(pl.String)
        parts = (self.rows[column].cast(pl.String) for column in columns)
        return pl.select(pl.concat_str(*parts, separator=separator)).to_series()

    def refuse(self, bad: pl.Series, cells: pl.Series, message: str, kind: type[WqgeoError] = WqgeoError) -> None:
        """Raise at the first bad row, if there is one. `{}` in the message stands for its cell."""
        if bad.any():
            row = bad.arg_true()[0]
            raise kind(f"line {self.rows[LINE][row]}: {message.replace('{}', str(cells[row]), 1)}")
