"""From the times that a table shows to UTC."""

from datetime import tzinfo

import numpy as np
import pandas as pd
import polars as pl

from wqgeo.core.steps import format_duration, standard_offset
from wqgeo.sources.tables.table import Table


def _localized(seconds: np.ndarray, zone: tzinfo, *, summer: bool) -> np.ndarray:
    local = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    return local.tz_localize(zone, ambiguous=np.full(len(local), summer), nonexistent="NaT").to_numpy("datetime64[s]")


def to_utc(
    table: Table,
    texts: pl.Series,
    seconds: np.ndarray,
    zone: tzinfo,
    series: pl.Series,
    repeated_hour: str | None,
) -> np.ndarray:
    """Instants of wall-clock times, as floats; NaN for rows that `repeated_hour` drops.

    A time that the end of summer time repeats is settled by row order if its series has it twice.
    """
    if (fixed := zone.utcoffset(None)) is not None:
        return seconds - fixed.total_seconds()
    earlier, later = (_localized(seconds, zone, summer=summer) for summer in (True, False))
    offset = standard_offset(zone)
    standard = f'"{"-" if offset < 0 else "+"}{abs(offset) // 3600:02}:{abs(offset) % 3600 // 60:02}"'
    table.refuse(
        pl.Series(np.isnat(earlier)),
        texts,
        f"{{}} never happened in {zone}: the clocks went forward. If the logger stays on standard time, "
        f"set `timezone: {standard}`.",
    )
    earlier, later = np.minimum(earlier, later), np.maximum(earlier, later)
    instants = earlier.astype(np.int64).astype(float)
    if not len(rows := np.flatnonzero(earlier != later)):
        return instants

    twins = pd.DataFrame({"series": series.gather(rows).to_numpy(), "time": seconds[rows]}).groupby(["series", "time"])
    newest_first = np.sign(np.diff(seconds)).sum() < 0
    second = twins.cumcount(ascending=not newest_first).to_numpy() == 1
    unsettled = twins["time"].transform("size").to_numpy() != 2
    if repeated_hour is None:
        bad = np.zeros(len(seconds), bool)
        bad[rows[unsettled]] = True
        shift = format_duration(int((later - earlier)[rows[0]].astype(np.int64)))
        table.refuse(
            pl.Series(bad),
            texts,
            f"{{}} happened twice in {zone}, {shift} apart: the clocks went back. Set `repeated_hour` to earlier, "
            f"later or drop; or, if the logger stays on standard time, set `timezone: {standard}`.",
        )
    moved = rows[np.where(unsettled, repeated_hour == "later", second)]
    instants[moved] = later[moved].astype(np.int64)
    if repeated_hour == "drop":
        instants[rows[unsettled]] = np.nan
    return instants
