"""The table formats. Each is a function from a file to a `Table`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from wqgeo.config.inputs import TextOptions
from wqgeo.core.registry import Registry
from wqgeo.sources.tables.delimited import parse_delimited, read_text
from wqgeo.sources.tables.table import Table

TableReader = Callable[[Path, TextOptions, Sequence[str]], Table]

TABLE_FORMATS: Registry[TableReader] = Registry("table format", {"csv": f"{__name__}:read_csv"})


def read_csv(path: Path, options: TextOptions, hints: Sequence[str]) -> Table:
    return parse_delimited(read_text(path, options.encoding), hints)


def read_table(path: Path, options: TextOptions, hints: Sequence[str], name: str | None = None) -> Table:
    """Read a file in the named format. `hints` are column names that it is expected to have."""
    return TABLE_FORMATS.load(name or "csv")(path, options, hints)
