"""Delimited text as people save it: any usual separator, a title above the header, a row of units."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from fsspec.compression import compr
from fsspec.utils import infer_compression

from wqgeo.core.errors import WqgeoError
from wqgeo.sources.tables.table import LINE, Table, folded, split_units

SEPARATORS = ",;\t|"
HEAD_LINES = 200  # how far down the header may be
DATA_CELL = re.compile(r"\d{2}|\d[.,/:]\d|^[02-9]$|^-\d$")  # no unit looks like this, and every time or position does


def read_text(path: Path, encoding: str) -> str:
    """The text of a file that may be compressed, with plain line ends."""
    try:
        with path.open("rb") as raw:
            unpack = compr[infer_compression(path.name)]
            text = unpack(raw, mode="rb").read().decode(encoding)
    except (UnicodeError, LookupError):
        raise WqgeoError(
            f"is not {encoding.removesuffix('-sig')} text. Set `encoding` to what it was saved as, such as "
            "cp1252, gb18030 or utf-16, or save it as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _cells(line: str, separator: str) -> list[str]:
    cells = [
        cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_header(rows: Sequence[Sequence[str]], hints: Sequence[str]) -> tuple[int, tuple[int, int]]:
    """The row that is most like a header, and its score: the expected names in it, then its width."""
    wanted = {folded(hint) for hint in hints}

    def score(row: Sequence[str]) -> tuple[int, int]:
        names = {name for cell in row for name in (folded(cell), folded(split_units(cell)[0]))}
        return len(names & wanted), len(row)

    scores = [score(row) if len(row) > 1 else (0, 0) for row in rows]
    if max(scores)[0] == 0:
        usual = Counter(width for _, width in scores if width).most_common(1) or [(0, 0)]
        index = next(index for index, (_, width) in enumerate(scores) if width >= usual[0][0])
        return index, scores[index]
    return scores.index(max(scores)), max(scores)


def build_table(header: Sequence[str], body: pl.DataFrame, first_line: int) -> Table:
    """Name the columns of text cells, and drop what is not data: empty rows, units, repeated headers."""
    body = body.select(pl.all().str.strip_chars().replace("", None))
    columns = body.columns
    rows = body.with_row_index(LINE, first_line).filter(pl.any_horizontal(pl.col(columns).is_not_null()))
    for column in columns[len(header) :]:
        Table(rows).refuse(
            rows[column].is_not_null(),
            rows[column],
            f"has more cells than the header's {len(header)}, so its columns cannot be told apart. "
            "Repair the header, or quote cells that hold the separator.",
        )
    named = {name: columns[header.index(name)] for name in header if name}
    rows = rows.filter(pl.any_horizontal(False, *(pl.col(column).ne_missing(name) for name, column in named.items())))
    rows = rows.select(LINE, *(pl.col(column).alias(name) for name, column in named.items()))

    units = {}
    if rows.height:
        first = {name: cell for name, cell in rows.row(0, named=True).items() if name != LINE and cell}
        if not any(DATA_CELL.search(cell) for cell in first.values()):
            units, rows = {name: cell.strip("()[]") for name, cell in first.items() if cell != "-"}, rows.slice(1)
    return Table(rows, units, frozenset(name for name, count in Counter(header).items() if count > 1))


def parse_delimited(text: str, hints: Sequence[str]) -> Table:
    """Split text into a table. `hints` are column names that mark the header row."""
    lines = text[:4_000_000].split("\n", HEAD_LINES)[:HEAD_LINES]
    if not any(line.strip() for line in lines):
        return Table(pl.DataFrame(schema={LINE: pl.UInt32}))
    present = [separator for separator in SEPARATORS if any(separator in line for line in lines)] or [","]
    options = {separator: [_cells(line, separator) for line in lines] for separator in present}
    found = {separator: find_header(rows, hints) for separator, rows in options.items()}
    separator = max(found, key=lambda separator: found[separator][1])
    index = found[separator][0]
    header = options[separator][index]

    body = text[sum(len(line) + 1 for line in lines[: index + 1]) :]
    if any(f'{separator} "' in line for line in lines):
        body = body.replace(f'{separator} "', f'{separator}"')
    # Two spare columns show rows that are wider than the header.
    schema = {str(position): pl.String for position in range(len(header) + 2)}
    try:
        cells = pl.read_csv(
            body.encode() or b"\n",
            has_header=False,
            separator=separator,
            schema=schema,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    except pl.exceptions.PolarsError:
        odd = next((number for number, line in enumerate(text.split("\n"), 1) if line.count('"') % 2), None)
        place = f"line {odd}: " if odd else ""
        raise WqgeoError(
            f'{place}a quotation mark is out of place. Quote whole cells, and double any " inside.'
        ) from None
    return build_table(header, cells, index + 2)
