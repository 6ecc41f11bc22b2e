"""From a frame's stamp to the interval that it covers. The length never comes from the spacing of the stamps."""

from datetime import tzinfo

import numpy as np
import pandas as pd

from wqgeo.config.grids import Grid
from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import DAY, calendar_start, standard_offset

NO_TIME = np.iinfo(np.int64).min


def intervals(stamps: np.ndarray, starts: np.ndarray, ends: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Starts and ends on the files' own clock. `starts` and `ends` are the files' bounds, or NO_TIME."""
    if grid.interval == "month":
        return calendar_start(stamps, "M"), calendar_start(stamps, "M", 1)
    if grid.accumulated:
        return stamps - 1, stamps  # each one's start depends on the frame before it
    ends = ends + ((ends - starts) % 60 == 59)  # some products end an hour at hh:59:59
    bounded = ends > starts
    if grid.interval and grid.product and grid.stamp != "date" and (bounded & (ends - starts != grid.interval)).any():
        raise WqgeoError(f"its frames are not as long as those of `product: {grid.product}`. Choose another product.")
    if grid.interval:
        bounded &= (ends - starts == grid.interval) & (grid.stamp is None)
    if bounded.all():
        return starts, ends
    names_days = grid.interval and grid.interval % DAY == 0 and not (stamps % DAY).any()
    if not grid.interval or not (grid.stamp or names_days):
        keys = ["`interval` (such as 30min or 1D)"] * (not grid.interval) + ["`stamp` (start or end)"] * (
            not grid.stamp
        )
        raise WqgeoError(f"the files do not say what period each frame covers. Add {' and '.join(keys)}, or `product`.")
    first = stamps - grid.interval if grid.stamp == "end" else stamps - stamps % DAY if grid.stamp == "date" else stamps
    first = first + grid.day_start
    return np.where(bounded, starts, first), np.where(bounded, ends, first + grid.interval)


def running_totals(ends: np.ndarray, issued: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For totals in time order: where each one's own share starts, and whether it includes the one before.

    A total runs from the forecast's issue time or, failing that, from the last midnight before it.
    """
    resets = np.where(issued == NO_TIME, (ends - 1) // DAY * DAY, issued)
    continues = (np.roll(resets, 1) == resets) & (np.roll(ends, 1) < ends)
    return np.where(continues, np.roll(ends, 1), resets), continues


def utc_shift(starts: np.ndarray, ends: np.ndarray, zone: tzinfo) -> np.ndarray:
    """What to add to times on a zone's clock. Whole days are on standard time, like the cube's."""
    if zone.utcoffset(None) is not None or not ((ends - starts) % DAY).any():
        return np.full(len(starts), -standard_offset(zone))
    local = pd.DatetimeIndex(starts.astype("datetime64[s]"))
    instants = local.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    if instants.hasnans:
        raise WqgeoError(
            f"{local[instants.isna()][0]} is skipped or repeated by summer time in {zone}. "
            "Set `timezone` to the fixed offset that the files use."
        )
    return instants.to_numpy("datetime64[s]").astype(np.int64) - starts
