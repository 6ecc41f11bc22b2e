"""Water classes: a station is in the best class whose limits all its indicators meet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from wqgeo.config.thresholds import Standard
from wqgeo.core.errors import WqgeoError, located, reading, suggestion
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.formats import read_tables
from wqgeo.sources.tables.numbers import decimal_mark, read_numbers
from wqgeo.sources.tables.table import Habits, folded

COLUMNS = ["class", "variable", "min", "max", "water"]
WATERS = ("", "river", "lake")

# GB 3838-2002, table 1, in mg/L. China's published classes leave total nitrogen out.
_CLASSES = ("I", "II", "III", "IV", "V")
_HIGHEST = {
    ("permanganate_index", ""): (2, 4, 6, 10, 15),
    ("ammonia_nitrogen", ""): (0.15, 0.5, 1, 1.5, 2),
    ("total_phosphorus", "river"): (0.02, 0.1, 0.2, 0.3, 0.4),
    ("total_phosphorus", "lake"): (0.01, 0.025, 0.05, 0.1, 0.2),
}
GB_3838 = [
    *((name, "dissolved_oxygen", lowest, None, "") for name, lowest in zip(_CLASSES, (7.5, 6, 5, 3, 2), strict=True)),
    *((name, "ph", 6, 9, "") for name in _CLASSES),
    *(
        (name, variable, None, highest, water)
        for (variable, water), limits in _HIGHEST.items()
        for name, highest in zip(_CLASSES, limits, strict=True)
    ),
]


def _read_limits(path: Path, section: Standard, variables: Sequence[str]) -> pd.DataFrame:
    with reading(path, "a table"):
        table = next(read_tables(SourceFile(path, {}), section, COLUMNS), None)
    with located(path):
        if table is None:
            raise WqgeoError("has no limits. Give it the columns class, variable, and min or max.")
        for row in table.subheaders:  # a first row without a number looks like a row of units
            if name := row.get(table.column("variable")):
                raise WqgeoError(f"{name} needs a `min` or a `max`. Add one, or remove its row.")
        names, written = (table.rows[table.column(key)].cast(pl.String) for key in ("class", "variable"))
        names = names.forward_fill()  # merged cells leave all but the first empty
        table.refuse(written.is_null() | names.is_null(), names, "the class or the variable is empty. Fill it in.")
        known = {folded(name): name for name in variables}
        for name in written:
            if folded(name) not in known:
                raise WqgeoError(f"the variable '{name}' is unknown. {suggestion(name, variables)}")
        keys = names.str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .。").to_list()
        classes = [names[keys.index(key)] for key in keys]
        limits = pd.DataFrame({"class": classes, "variable": [known[folded(name)] for name in written], "water": ""})
        sides = {side: table.rows[table.column(side)] for side in ("min", "max") if table.candidates([side])}
        mark = decimal_mark(table, [cells.name for cells in sides.values()], Habits(decimal=section.decimal))
        limits = limits.assign(**{side: read_numbers(table, cells, mark) for side, cells in sides.items()})
        if table.candidates(["water"]):
            waters = table.rows[table.column("water")].cast(pl.String).fill_null("").str.to_lowercase()
            table.refuse(~waters.is_in(WATERS), waters, "'{}' is no kind of water. Write river, lake or nothing.")
            limits["water"] = waters.to_list()
        limits = limits.reindex(columns=COLUMNS)
        lacking = pl.Series(limits[["min", "max"]].isna().all(axis=1) | (limits["min"] > limits["max"]))
        table.refuse(
            lacking, written, "{} needs a `min` or a `max`, and the first no higher than the second. Correct it."
        )
    return limits


def class_limits(section: Standard, variables: Sequence[str]) -> pd.DataFrame:
    """A row for each class and variable, best class first. A user's table may name these `variables`."""
    return _read_limits(section.path, section, variables) if section.path else pd.DataFrame(GB_3838, columns=COLUMNS)


def classify(values: pd.DataFrame, is_lake: np.ndarray, limits: pd.DataFrame) -> pd.DataFrame:
    """For each row of values: its class, the variables that set it, and how many of the standard's it has.

    Limits are inclusive. With indicators missing, the true class can only be the same or worse.
    """
    classes, indicators = list(limits["class"].unique()), list(limits["variable"].unique())
    numbers = values.reindex(columns=indicators).to_numpy(np.float32)
    meets = np.ones((len(classes) + 1, *numbers.shape), bool)
    judged = np.zeros(numbers.shape, bool)
    for name, variable, lowest, highest, water in limits[COLUMNS].itertuples(index=False):
        rows, column = (is_lake == (water == "lake")) | (not water), indicators.index(variable)
        beyond = (numbers[:, column] < np.float32(lowest)) | (numbers[:, column] > np.float32(highest))
        meets[classes.index(name), :, column] &= ~(rows & beyond)
        judged[:, column] |= rows & ~np.isnan(numbers[:, column])
    ranks = meets.all(axis=2).argmax(axis=0)
    failed = ~meets[ranks - 1, np.arange(len(ranks))] & (ranks > 0)[:, None]
    table = {
        "class": np.array([*classes, f"worse than {classes[-1]}"], object)[ranks],
        "class_set_by": [", ".join(np.array(indicators)[row]) for row in failed],
    }
    counts = [f"{count} of {len(indicators)}" for count in judged.sum(axis=1)]
    return pd.DataFrame(table | {"class_indicators": counts}, values.index).where(
        pd.Series(judged.any(axis=1), values.index)
    )
