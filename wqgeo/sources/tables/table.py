"""A table as a file holds it, before its columns have meanings."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

import polars as pl

from wqgeo.core.errors import WqgeoError, listing, suggestion

LINE = "\0line"  # the column that holds each row's line number; no header can collide with it

TIME_NAMES = ("time", "date", "datetime", "timestamp", "day", "sampledate", "sampletime", "时间", "日期")
STATION_NAMES = (
    *("station", "stationid", "stationcode", "site", "siteid", "siteno", "sitecode", "fieldsiteid"),
    *("id", "stationname", "sitename", "location", "站点", "站点名称", "断面名称"),
)

_BRACKETED = re.compile(r"^(.+?)\s*[(\[]([^()\[\]]*)[)\]]$")


@lru_cache(maxsize=65536)
def folded(name: str) -> str:
    """A name without the differences that typing makes: case, width, spaces and punctuation."""
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", name).casefold())


def split_units(header: str) -> tuple[str, str | None]:
    """``Temp (°F)`` as its name and its units."""
    match = _BRACKETED.match(unicodedata.normalize("NFKC", header))
    return (match[1], match[2].strip() or None) if match else (header, None)


def matching(name: str, choices: Iterable[str]) -> list[str]:
    """The choices that a name means: exactly, else folded, else ignoring their units."""
    choices = list(choices)
    return (
        [choice for choice in choices if choice == name]
        or [choice for choice in choices if folded(choice) == folded(name)]
        or [choice for choice in choices if folded(split_units(choice)[0]) == folded(name)]
    )


@dataclass
class Table:
    """Rows of cells. Text formats leave every cell as stripped text, and an empty one as null."""

    rows: pl.DataFrame
    units: dict[str, str] = field(default_factory=dict)  # by column, where the file states them
    repeated: frozenset[str] = frozenset()  # headers that stand over more than one column

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if name != LINE]

    def column(self, name: str) -> str:
        """The header that the user means by a name."""
        found = matching(name, self.columns)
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
        return self.units.get(column) or split_units(column)[1]

    def refuse(self, bad: pl.Series, cells: pl.Series, message: str) -> None:
        """Raise at the first bad row, if there is one. `{}` in the message stands for its cell."""
        if bad.any():
            row = bad.arg_true()[0]
            raise WqgeoError(f"line {self.rows[LINE][row]}: {message.replace('{}', str(cells[row]), 1)}")
