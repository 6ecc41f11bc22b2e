"""US agencies give each row's zone as a code. CST here is Chicago's, so this table is for their files only."""

import polars as pl

from wqgeo.sources.tables.table import Table

OFFSETS = {
    **{f"{zone}ST": hours for zone, hours in (("A", -4), ("E", -5), ("C", -6), ("M", -7), ("P", -8), ("AK", -9))},
    **{f"{zone}DT": hours for zone, hours in (("A", -3), ("E", -4), ("C", -5), ("M", -6), ("P", -7), ("AK", -8))},
    **{"HST": -10, "HAST": -10, "HADT": -9, "SST": -11, "GST": 10, "CHST": 10, "UTC": 0, "GMT": 0},
    **{f"ETC/GMT{-hours:+}": hours for hours in range(-12, 15)},  # these names have the sign reversed
}


def offset_text(table: Table, column: str) -> pl.Series:
    """Each row's offset as ``-05:00``; empty where the row gives no zone."""
    codes = table.text([column]).str.to_uppercase()
    table.refuse(
        ~codes.is_in(list(OFFSETS)),
        table.rows[column],
        "'{}' is not a known zone code. Remove that column, and set `timezone`.",
    )
    return codes.replace_strict({code: f"{hours:+03}:00" for code, hours in OFFSETS.items()}, default="").fill_null("")
