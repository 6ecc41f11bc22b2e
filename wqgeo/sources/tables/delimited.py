"""Delimited text as people save it: any usual separator, a title above the header, a row of units."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl
import webencodings
from fsspec.compression import compr
from fsspec.utils import infer_compression

from wqgeo.core.errors import WqgeoError
from wqgeo.sources.tables.table import LINE, Table, folded, split_units

SEPARATORS = ",;\t|"
HEAD_LINES = 100  # how far down the header may be, not counting comments
PIECE_BYTES = 12_000_000
MAX_SUBHEADERS = 2
# A number, a time or an angle, and no unit.
DATA_CELL = re.compile(r"(19|20)\d\d|^(?!1$)[-+<>]?[\d.,]+$|^\d+([-/.:]\d|[- ]\w+[- ]\d)|\d°")
DATE_CELL = re.compile(r"\d{4}[-/.年]\d\d?[-/.月]|\d\d?[-/.]\d\d?[-/.]\d{4}")
QUOTED_CELL = re.compile(rf'(?<![^{SEPARATORS}\n])"(?:[^"]|"")*+"(?![^{SEPARATORS}\n])')
INVISIBLE = "\0\x1a\u200b\u200e\u200f\ufeff"  # from loggers, DOS, web pages, and files joined end to end


def text_pieces(path: Path, encoding: str | None) -> Iterator[str]:
    """The text of a file that may be compressed, in pieces of whole rows, with plain line ends and spaces."""
    name = encoding or "utf-8"
    try:
        with path.open("rb") as raw:
            blocks = iter(partial(compr[infer_compression(path.name)](raw, mode="rb").read, PIECE_BYTES), b"")
            # A byte-order mark overrides the encoding.
            texts, _ = webencodings.iter_decode(blocks, webencodings.Encoding(name, codecs.lookup(name)), "strict")
            held = ""
            for text in texts:
                if not held and "\0" in text[:2]:
                    raise UnicodeError
                cut = held.rfind("\n") + 1 or held.rfind("\r", 0, -1) + 1
                if len(text) > PIECE_BYTES // 8 and cut and ('"' not in held or held.count('"', 0, cut) % 2 == 0):
                    yield _plain(held[:cut])
                    held = held[cut:]
                held += text
            yield _plain(held)
    except (UnicodeError, LookupError):
        raise WqgeoError(
            f"is not {name} text. Set `encoding` to what it was saved as, such as cp1252, gb18030 or utf-16-le, "
            "or save it as UTF-8."
        ) from None


def visible(text: str) -> str:
    """Text without the characters that an editor does not show."""
    for character in INVISIBLE:
        text = text.replace(character, "")
    return text.replace("\xa0", " ")


def _plain(text: str) -> str:
    text = visible(text)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def trimmed(cells: Iterable[str]) -> list[str]:
    """A row without the empty cells at its end."""
    row = [" ".join(cell.split()) for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row


def find_header(rows: Sequence[Sequence[str]], hints: Sequence[str]) -> tuple[int, tuple[int, int]]:
    """The row that is most like a header, and its score: the expected names in it, then its width."""
    wanted = {folded(hint) for hint in hints}

    def score(row: Sequence[str]) -> tuple[int, int]:
        words = [cell for cell in row if cell and not cell[0].isdecimal()]
        names = {name for cell in words for name in (folded(cell), folded(split_units(cell)[0]))}
        return len(names & wanted), len(row)

    scores = [score(row) if len(row) > 1 else (0, 0) for row in rows]
    if max(scores)[0] == 0:
        usual = Counter(width for _, width in scores if width).most_common(1) or [(0, 0)]
        index = next(index for index, (_, width) in enumerate(scores) if width >= usual[0][0])
        return index, scores[index]
    return scores.index(max(scores)), max(scores)


def build_table(header: Sequence[str], body: pl.DataFrame, first_line: int) -> Table:
    """Name the columns of text cells, and drop empty rows and repeats of the header."""
    used = pl.nth([index for index, count in enumerate(body.null_count().row(0)) if count < body.height])
    stripped = body.lazy().with_columns(used.str.strip_chars())
    body = stripped.with_columns(pl.when(used.str.len_bytes() > 0).then(used).name.keep()).collect()
    columns = body.columns
    table = Table(body.with_row_index(LINE, first_line))
    for column in columns[len(header) :]:
        table.refuse(
            body[column].is_not_null(),
            body[column],
            f"has more cells than the header's {len(header)}, so its columns cannot be told apart. "
            "Repair the header, where two names may have run together, or quote cells that hold the separator.",
        )
    if header and not header[0] and body.height and DATE_CELL.match(body[0, 0] or ""):
        header = ["time", *header[1:]]  # pandas and spreadsheets leave the corner cell empty
    named = {name: columns[header.index(name)] for name in header if name}
    differs = (pl.col(column) != name for name, column in named.items())
    rows = table.where(body.select(pl.any_horizontal(False, *differs).fill_null(False)).to_series()).rows
    repeated = frozenset(name for name, count in Counter(header).items() if count > 1)
    return Table(rows.select(LINE, *(pl.col(column).alias(name) for name, column in named.items())), repeated=repeated)


def with_subheaders(table: Table, preamble: str) -> Table:
    """Set aside the rows below the header that hold no data. The first gives units."""
    subheaders = []
    for row in table.rows.drop(LINE).head(MAX_SUBHEADERS).iter_rows(named=True):
        if any(DATA_CELL.search(cell) for cell in row.values() if cell):
            break
        subheaders.append({name: cell for name, cell in row.items() if cell and cell.strip("-–*/")})
    units = {name: cell.strip("()[]") for row in subheaders[:1] for name, cell in row.items()}
    return replace(table, rows=table.rows.slice(len(subheaders)), units=units, subheaders=subheaders, preamble=preamble)


def _split(text: str, separator: str, header: Sequence[str], first_line: int) -> Table:
    # Two spare columns show rows that are wider than the header.
    schema = {str(position): pl.String for position in range(len(header) + 2)}
    try:
        cells = pl.read_csv(
            text.replace(f'{separator} "', f'{separator}"').encode() if '"' in text else text.encode() or b"\n",
            has_header=False,
            separator=separator,
            schema=schema,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
    except pl.exceptions.PolarsError:
        odd = next((number for number, line in enumerate(text.split("\n"), first_line) if line.count('"') % 2), None)
        place = f"line {odd}: " if odd else ""
        raise WqgeoError(
            f'{place}a quotation mark is out of place. Quote whole cells, and double any " inside.'
        ) from None
    return replace(build_table(header, cells, first_line), separator=separator)


def _choose_separator(lines: Sequence[str], hints: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, and the header's line and cells. Expected names decide first, then rows that match the header."""
    options = []
    for separator in [mark for mark in SEPARATORS if any(mark in line for line in lines)] or ",":
        rows = [next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []) for line in lines]
        index, (names, width) = find_header([trimmed(row) for row in rows], hints)
        alike = [len(row) == len(rows[index]) > 1 for row in rows[index + 1 :] if row]
        options.append(((names, 2 * sum(alike) > len(alike), width), separator, index, trimmed(rows[index])))
    return max(options, key=lambda option: option[0])[1:]


def parse_delimited(pieces: Iterator[str], hints: Sequence[str], first_line: int = 1) -> Iterator[Table]:
    """Split text into tables of bounded size. `hints` are column names that mark the header row."""
    text = next(pieces)
    comments = re.match(r"(?:#(?: [^\n]*)?\n(?=#))*", text)
    assert comments is not None
    head = "\n".join(text[comments.end() : comments.end() + 4_000_000].split("\n", HEAD_LINES)[:HEAD_LINES])
    lines = QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), head).split("\n")  # a cell may hold a line break
    if not any(line.strip() for line in lines):
        return
    separator, index, header = _choose_separator(lines, hints)
    preamble = text[: comments.end() + sum(len(line) + 1 for line in lines[:index])]
    start = len(preamble) + len(lines[index]) + 1
    line = first_line + text.count("\n", 0, start)
    first = None
    for body in chain([text[start:]], pieces):
        table = _split(body, separator, header, line)
        first = with_subheaders(table, preamble) if first is None else replace(first, rows=table.rows)
        yield first
        line += body.count("\n")
