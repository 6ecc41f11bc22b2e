"""Some agencies write 0 where they have no value, and say so only in a column of their own quality codes."""

import json
from collections.abc import Collection

import numpy as np
import polars as pl

QUALITY_NAMES = ("quality", "qualitycode", "qualityflag", "flag", "qc", "qccode", "qcflag")
MIN_ROWS = 10


def placeholder_codes(codes: pl.Series, values: np.ndarray) -> list[str]:
    """The codes under which every value is 0, in a series that otherwise seldom is."""
    if (values == 0).sum() < MIN_ROWS:
        return []
    rows = pl.DataFrame({"code": codes.cast(pl.String), "zero": values == 0}).filter(~np.isnan(values))
    counts = rows.group_by("code").agg(pl.sum("zero"), rows=pl.len())
    others = counts.filter(pl.col("zero") < pl.col("rows"))
    if 2 * others["zero"].sum() >= others["rows"].sum():
        return []
    return sorted(counts.filter(pl.col("zero") == pl.col("rows"), pl.col("rows") >= MIN_ROWS)["code"].drop_nulls())


def keep_without(column: str, codes: Collection[str], usable: Collection[str] = ()) -> str:
    """The `keep` setting that leaves out some codes. If they all lie above the `usable` ones, so will new bad ones."""
    name = column if column.isidentifier() else f"`{column}`"
    if not all(code.isdecimal() for code in (*codes, *usable)):
        test = f"not in {sorted(codes)}"
    elif usable and min(map(int, codes)) > max(map(int, usable)):
        test = f"< {min(map(int, codes))}"
    else:
        test = f"not in {sorted(map(int, codes))}"
    return f"keep: {json.dumps(f'{name} {test}', ensure_ascii=False)}"
