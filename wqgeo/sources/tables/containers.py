"""The kinds of file that hold tables."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from wqgeo.config.observations import TableOptions
from wqgeo.core.errors import WqgeoError, listing, suggestion
from wqgeo.sources.tables.delimited import (
    HEAD_LINES,
    build_table,
    find_header,
    parse_delimited,
    text_pieces,
    trimmed,
    visible,
    with_subheaders,
)
from wqgeo.sources.tables.table import LINE, Table, matching

PARQUET_ROWS = 500_000
RDB_HEADER = re.compile(r"^agency_cd\tsite_no\t", re.MULTILINE)


def read_text(path: Path, options: TableOptions, hints: Sequence[str]) -> Iterator[Table]:
    pieces = text_pieces(path, options.encoding)
    first = next(pieces)
    if not (first.startswith(("#", "agency_cd")) and RDB_HEADER.search(first)):
        yield from parse_delimited(chain([first], pieces), hints)
        return
    # A USGS RDB file has comments, and a new header, before each site.
    text = re.sub(r"(?m)^#.*$", "", "".join([first, *pieces]))
    starts = [header.start() for header in RDB_HEADER.finditer(text)]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        yield from parse_delimited(iter([text[start:end]]), hints, text.count("\n", 0, start) + 1)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, datetime):  # a spreadsheet's times are fractions of a day, and land a little off
        return (cell + timedelta(seconds=0.5)).isoformat(" ", "seconds")
    if isinstance(cell, float):  # three decimals would look like thousands beside text with decimal commas
        return str(int(cell)) if cell.is_integer() else str(cell) + "0" * (str(cell)[-4:-3] == ".")
    if isinstance(cell, str):
        return cell if cell.isascii() else visible(cell)
    return "" if cell is None else ":".join(map(str, cell)) if isinstance(cell, list) else str(cell)


def from_cells(header: Sequence[str], rows: Sequence[Sequence[Any]], first_line: int = 1) -> Table:
    """A table from rows of Python values."""
    width = max([len(header), *map(len, rows)])
    texts = [[*map(_cell_text, row), *[""] * (width - len(row))] for row in rows]
    body = pl.DataFrame(texts, {str(position): pl.String for position in range(width)}, orient="row")
    return build_table(header, body, first_line)


def read_excel(path: Path, options: TableOptions, hints: Sequence[str]) -> Iterator[Table]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = matching(options.sheet, book.sheet_names) if options.sheet else book.sheet_names
            if not names:
                raise WqgeoError(f"has no sheet '{options.sheet}'. {suggestion(str(options.sheet), book.sheet_names)}")
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in names
            }
    except CalamineError as error:
        raise ValueError(error) from error
    heads = {
        name: [trimmed(map(_cell_text, row)) for row in rows[:HEAD_LINES]] for name, rows in sheets.items() if rows
    }
    headers = {name: find_header(rows, hints) for name, rows in heads.items()}
    likely = [name for name, (_, score) in headers.items() if score[0]] or list(headers)
    if len(likely) > 1:
        raise WqgeoError(f"has tables on several sheets: {listing(likely)}. Choose one with `sheet`.")
    for name in likely:
        index = headers[name][0]
        preamble = "".join(",".join(row) + "\n" for row in heads[name][:index])
        yield with_subheaders(from_cells(heads[name][index], sheets[name][index + 1 :], index + 2), preamble)


def read_parquet(path: Path, options: TableOptions, hints: Sequence[str]) -> Iterator[Table]:
    from pyarrow import parquet

    line = 1
    with parquet.ParquetFile(path) as file:
        for batch in file.iter_batches(PARQUET_ROWS):
            yield Table(pl.DataFrame(batch).with_row_index(LINE, line))
            line += len(batch)


def from_records(records: Sequence[dict[str, Any]]) -> Table:
    header = list(dict.fromkeys(key for record in records for key in record))
    return from_cells(header, [[record.get(key) for key in header] for record in records])


def read_json(path: Path, options: TableOptions, hints: Sequence[str]) -> Iterator[Table]:
    """A saved reply of one of the services, or a list of records."""
    from wqgeo.sources.tables.layouts import cnemc, usgs

    match json.loads("".join(text_pieces(path, options.encoding))):
        case {"thead": header, "tbody": rows}:
            yield from_cells(
                [cnemc.cell_text(cell) for cell in header], [list(map(cnemc.cell_text, row)) for row in rows or []]
            )
        case {"table": {"columnNames": header, "columnUnits": units, "rows": rows}}:
            table = from_cells(header, rows)
            table.units = {name: unit for name, unit in zip(header, units, strict=True) if unit}
            yield table
        case {"features": features}:
            yield from_records([usgs.feature_record(feature) for feature in features])
        case {"value": {"timeSeries": series}}:
            yield from_records(list(usgs.legacy_records(series)))
        case [*records] if all(isinstance(record, dict) for record in records):
            yield from_records(records)
        case _:
            raise WqgeoError("is neither a list of records nor a reply of CNEMC, ERDDAP or USGS. Save it as CSV.")
