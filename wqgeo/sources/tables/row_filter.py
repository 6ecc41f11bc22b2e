"""The `keep` expression. It is parsed, never run: only comparisons, `and`, `or` and `not` exist."""

import ast
import operator
import re
import unicodedata
from functools import cache, reduce
from typing import Any

import polars as pl

from wqgeo.core.errors import WqgeoError
from wqgeo.sources.tables.numbers import to_numbers
from wqgeo.sources.tables.table import Table

COMPARISONS = {
    ast.Eq: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
TRUTH = {"true": "1", "false": "0"}


class _Filter:
    def __init__(self, table: Table, mark: str, quoted: dict[str, str]) -> None:
        self.table, self.mark, self.quoted = table, mark, quoted
        self.column = cache(self._column)

    def test(self, node: ast.expr) -> pl.Series:
        match node:
            case ast.BoolOp(op=op, values=values):
                return reduce(operator.and_ if isinstance(op, ast.And) else operator.or_, map(self.test, values))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self.test(operand)
            case ast.Compare(left=left, ops=ops, comparators=others):
                return reduce(operator.and_, map(self.compare, [left, *others], ops, others))
        raise ValueError

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> pl.Series:
        if isinstance(op, ast.NotEq | ast.NotIn):
            return ~self.compare(left, ast.Eq() if isinstance(op, ast.NotEq) else ast.In(), right)
        if isinstance(op, ast.In) and isinstance(right, ast.List | ast.Tuple) and right.elts:
            return reduce(operator.or_, (self.compare(left, ast.Eq(), item) for item in right.elts))
        sides = (left, right)
        if type(op) not in COMPARISONS or not any(isinstance(side, ast.Name) for side in sides):
            raise ValueError
        as_text = any(isinstance(side, ast.Constant) and isinstance(side.value, str) for side in sides)
        return COMPARISONS[type(op)](*(self.operand(side, as_text) for side in sides)).fill_null(False)

    def operand(self, node: ast.expr, as_text: bool) -> Any:
        if not isinstance(node, ast.Name):
            value = ast.literal_eval(node)
            return unicodedata.normalize("NFKC", value).strip().lower() if as_text else float(value)
        return self.column(self.table.column(self.quoted.get(node.id, node.id)), as_text)

    def _column(self, header: str, as_text: bool) -> pl.Series:
        cells = self.table.rows[header]
        text = cells.cast(pl.String).str.to_lowercase()
        if as_text:
            return text.str.normalize("NFKC").fill_null("")
        return to_numbers(cells if cells.dtype.is_numeric() else text.replace(TRUTH), self.mark)


def kept_rows(table: Table, expression: str, mark: str) -> pl.Series:
    """Which rows pass. Text compares without regard to case; an empty cell equals only ``""``."""
    quoted = {f"column_{index}_": name for index, name in enumerate(re.findall(r"`([^`]*)`", expression))}
    placeholders = iter(quoted)
    try:
        tree = ast.parse(re.sub(r"`[^`]*`", lambda _: next(placeholders), expression).strip(), mode="eval")
        return _Filter(table, mark, quoted).test(tree.body)
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        raise WqgeoError(
            f"keep: cannot use '{expression:.200}'. Compare columns with numbers or quoted text, joined by and, or, "
            "not, as in: flag == 0 and `site type` in ['river', 'lake']."
        ) from None
