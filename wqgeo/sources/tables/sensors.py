"""Keeping apart the readings of different depths and sensors, which must never be averaged unasked."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from wqgeo.config.observations import Observations
from wqgeo.core.errors import WqgeoError, listing
from wqgeo.sources.tables.numbers import to_numbers
from wqgeo.sources.tables.table import Table

DEPTH_TOLERANCE = 0.005
MAX_FIXED_LEVELS = 12  # more depths than this, or few rows at each, is one sensor moving with the tide
MIN_ROWS_PER_LEVEL = 10


def at_depth(table: Table, source: Observations, mark: str) -> Table:
    """The rows at the pipeline's `depth`, or within its range."""
    if not source.depth:
        return table
    depths = to_numbers(table.rows[table.depth or table.only(("depth", "depthm"), "depth")], mark)
    inside = depths.is_between(min(source.depth) - DEPTH_TOLERANCE, max(source.depth) + DEPTH_TOLERANCE)
    return table.where(inside.fill_null(False))


def _mixed_labels(base: Mapping[str, np.ndarray], kept: np.ndarray, labels: pl.Series) -> tuple[int, list[str]] | None:
    """A station whose rows carry several labels over the same time, and those labels."""
    rows = (
        pl.DataFrame({"station": base.get("station", 0), "start": base["start"], "label": labels})
        .filter(kept)
        .drop_nulls()
    )
    if rows["label"].n_unique() < 2:
        return None
    at_once = rows.group_by("station", "start").agg(pl.col("label").n_unique()).filter(pl.col("label") > 1)
    spans = (
        rows.group_by("station", "label").agg(first=pl.min("start"), last=pl.max("start"), rows=pl.len()).sort("first")
    )
    overlaps = (pl.col("first") < pl.col("last").cum_max().shift(1)).any()
    fixed = (pl.len() <= MAX_FIXED_LEVELS) & (pl.col("rows").min() >= MIN_ROWS_PER_LEVEL)
    interleaved = spans.group_by("station").agg(mixed=overlaps & fixed).filter("mixed")
    for station in sorted([*at_once["station"], *interleaved["station"]]):
        return station, spans.filter(station=station)["label"].sort().cast(pl.String).to_list()
    return None


def refuse_mixed_sensors(
    table: Table,
    base: Mapping[str, np.ndarray],
    kept: np.ndarray,
    stations: Sequence[str],
    source: Observations,
    name: str,
) -> None:
    """`base` has each row's `station` and `start`, and `kept` says which rows give a value of the variable."""
    if (
        table.depth
        and not source.depth
        and (mixed := _mixed_labels(base, kept, to_numbers(table.rows[table.depth], ".")))
    ):
        raise WqgeoError(
            f"station {stations[mixed[0]]} has {name} at several depths ({listing(mixed[1])} m). "
            "Set `depth` to one of them, or to a range such as [0, 2].",
            "several_sensors",
        )
    if table.series and (mixed := _mixed_labels(base, kept, table.rows[table.series])):
        raise WqgeoError(
            f"station {stations[mixed[0]]} has several series of {name} at once ({listing(mixed[1])}). "
            f"Leave out all but one, as in `keep: \"{table.series} != '{mixed[1][-1]}'\"`.",
            "several_sensors",
        )
