"""What station files and grids in NetCDF have in common."""

import threading
from collections.abc import Mapping
from typing import Any

import cftime
import numpy as np

from wqgeo.core.steps import to_instants

# The netCDF library must not be entered by two threads at once.
NETCDF_LOCK = threading.RLock()

EVEN_CALENDARS = ("standard", "gregorian", "proleptic_gregorian", "julian")


def decode_times(numbers: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    """CF times as instants. Other calendars keep the date as printed: IMERG calls ordinary dates Julian."""
    units, calendar = str(attributes["units"]), str(attributes.get("calendar", "standard")).lower()
    if units.startswith("nanoseconds"):
        numbers, units = numbers // 1000, units.replace("nano", "micro")
    if not numbers.size:
        return numbers.astype(np.int64)
    if calendar not in EVEN_CALENDARS:
        dates = cftime.num2date(numbers.ravel(), units, calendar)
        return to_instants([date.isoformat() for date in dates]).reshape(numbers.shape)
    # Only one value goes through the calendar, which is slow; the others are counted from it.
    anchor = int(numbers.flat[0])
    first, second = cftime.num2date([anchor, anchor + 1], units, calendar)
    seconds = np.datetime64(first.isoformat(), "us").astype(np.int64) / 1e6
    return np.round(seconds + (numbers.astype(float) - anchor) * (second - first).total_seconds()).astype(np.int64)
