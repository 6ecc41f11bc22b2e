"""Numbers as people and instruments write them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from wqgeo.core.variables import SENTINELS
from wqgeo.sources.tables.table import Habits, Table, Unsettled

# What spreadsheets, loggers and agencies write in place of a value.
NO_VALUE = (
    *("na", "n/a", "nan", "null", "none", "nil", "missing", "nodata", "no data", "not reported", "bad", "error", "err"),
    *("-", "--", "---", "—", "–", "*", "**", "***", "/", ".", "?"),
    *("#n/a", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!"),
    *("ice", "eqp", "mnt", "ssn", "bkw", "fld", "dry", "dis", "rat", "pr", "zfl", "tst"),
)

# Cells that can be read with one decimal mark only: `12,5`, `0,125`, `1.234,5` and `1.234.567`.
_PROOF = r"^[-+<> ]*([\d\s']*{d}(\d{{1,2}}|\d{{4,}})([eE].*)?|(0|\d{{4,}}|){d}\d+|\d+({t}\d{{3}})+({t}\d{{3}}|{d}\d+))$"
_GROUPED = r"^[-+]?\d{{1,3}}([{t} ']\d{{3}})+({d}\d*)?$"
_MARKS = {".": {"d": r"\.", "t": ","}, ",": {"d": ",", "t": r"\."}}
_PROOFS = {mark: _PROOF.format(**marks) for mark, marks in _MARKS.items()}
EITHER = ",."  # in a workbook: commas in the cells that are text, and points in those that are numbers


def _texts(table: Table, columns: Iterable[str]) -> list[pl.Series]:
    return [table.rows[column] for column in columns if table.rows[column].dtype == pl.String]


def _proven(texts: Sequence[pl.Series]) -> list[str]:
    return [mark for mark, proof in _PROOFS.items() if any(cells.str.contains(proof).any() for cells in texts)]


def _shown_mark(table: Table, columns: Sequence[str]) -> str | None:
    """None if the numbers read the same with either."""
    texts = _texts(table, columns)
    with_comma = [cells for cells in texts if cells.str.contains(",", literal=True).any()]
    if not with_comma and table.separator in (",", None):
        return None
    # A workbook's own numbers have a point in any language, so only what was typed with a comma tells.
    telling = texts if table.separator else [cells.filter(cells.str.contains(",")) for cells in with_comma]
    if len(proven := _proven(telling)) == 1:
        return proven[0]
    elsewhere = [] if proven else _proven(_texts(table, set(table.columns) - set(columns)))
    if table.separator == ";" and len(elsewhere) == 1:
        return elsewhere[0]
    doubtful = r"^[-+<>\d., ]*\d,\d+$"
    if not proven and table.separator and (table.separator == ";" or "," in elsewhere):
        doubtful += r"|^[-+<> ]*[1-9]\d{0,2}\.\d{3}$"
    for cells in texts:
        table.refuse(
            cells.str.contains(doubtful),
            cells,
            f"the mark in '{{}}' in column '{cells.name}' could be for decimals or thousands. "
            "Use one style throughout, and set `decimal` to ',' or '.'.",
            Unsettled,
        )
    return None


def decimal_mark(table: Table, columns: Sequence[str], habits: Habits) -> str:
    """The decimal mark of a table's numbers. Where only `1,234` or `1.234` shows it, the user must say."""
    habits.decimal = habits.decimal or _shown_mark(table, columns)
    return EITHER if habits.decimal == "," and not table.separator else habits.decimal or "."


def to_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Cells as floats; null where a cell is no number."""
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64)
    if mark == EITHER:
        return to_numbers(cells, ",").fill_null(cells.cast(pl.Float64, strict=False))
    cells = cells.cast(pl.String)
    if mark == ".":
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count():
            return numbers
    text = pl.col(cells.name).str.normalize("NFKC").str.replace("−", "-", literal=True)
    thousands = _MARKS[mark]["t"]
    ungrouped = text.str.replace_all(f"[{thousands} ']", "")
    grouped = text.str.contains(_GROUPED.format(**_MARKS[mark]))
    plain = pl.when(grouped).then(ungrouped).when(~text.str.contains(thousands)).then(text)
    return cells.to_frame().select(plain.str.replace(",", ".").cast(pl.Float64, strict=False)).to_series()


def _is_no_value(cells: pl.Series, missing: Sequence[str]) -> pl.Series:
    return cells.cast(pl.String).str.to_lowercase().is_in([*NO_VALUE, *(word.lower() for word in missing)])


def holds_words(cells: pl.Series, missing: Sequence[str]) -> bool:
    """Whether a column is remarks: it has text, and no cell begins like a number."""
    if cells.dtype != pl.String or cells.str.contains(r"^[-+<>.,]*\d").any():
        return False
    return not _is_no_value(cells, missing).all()


def read_numbers(table: Table, cells: pl.Series, mark: str) -> np.ndarray:
    """Cells as floats, NaN where they mark a missing value. Any other text is an error."""
    return read_limits(table, cells, mark, (), are_readings=False)[0]


def _plain_numbers(cells: pl.Series, mark: str, missing: Sequence[str]) -> np.ndarray | None:
    """The quick way, if every cell is a plain number or a word for no value."""
    if mark != "." or cells.dtype != pl.String:
        return None
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        words = {word.lower() for word in cells.filter(numbers.is_null()).unique() if word}
        if not words <= {*NO_VALUE, *map(str.lower, missing)}:
            return None
    return numbers.to_numpy()


def read_limits(
    table: Table, cells: pl.Series, mark: str, missing: Sequence[str], *, are_readings: bool = True
) -> tuple[np.ndarray, np.ndarray | None]:
    """Like `read_numbers`, but reads `<0.02` and `>100` too. If there are any, the second result is -1, 0 or 1."""
    values, signs = _plain_numbers(cells, mark, missing), None
    if values is None:
        numbers = to_numbers(cells, mark)
        if numbers.null_count() > cells.null_count():
            text = cells.cast(pl.String).str.normalize("NFKC")
            # Chinese laboratories write a result below the limit 0.02 as `0.02L`.
            text = text.str.replace("^≤", "<").str.replace("^≥", ">").str.replace(r"^([\d.,]+)L$", "<${1}")
            if are_readings and (found := text.str.extract("^([<>])")).count():
                signs = found.replace_strict({"<": -1, ">": 1}).fill_null(0).to_numpy()
                numbers = to_numbers(text.str.replace(r"^[<>]=?\s*", ""), mark)
            remedy = "list it under `missing` if it means no value" if are_readings else "leave the cell empty"
            table.refuse(
                numbers.is_null() & ~_is_no_value(cells, missing),
                cells,
                f"'{{}}' in column '{cells.name}' is not a number. Correct it, or {remedy}.",
            )
        values = numbers.to_numpy()
    codes = np.array(
        [*SENTINELS, *(float(code) for code in missing if re.fullmatch(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?", code))]
    )
    with np.errstate(over="ignore"):  # compared in single precision, as some files store them
        is_code = np.isin(values.astype(np.float32), codes.astype(np.float32))
    return np.where(is_code | np.isinf(values), np.nan, values), signs
