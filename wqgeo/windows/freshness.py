"""How current each series is at an issue time."""

from dataclasses import dataclass

import numpy as np

from wqgeo.core.steps import to_datetimes
from wqgeo.windows.panel import Panel


def fresh_values(panel: Panel, issues: np.ndarray, max_age: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each ``(issue, station, target)``'s newest value, its row, and whether it is fresh.

    A value ages from when it became available, so a source's usual latency does not count against it.
    """
    values, rows = panel.latest(issues)
    arrived = np.take_along_axis(panel.available[..., : panel.target_count], rows, 0).astype(np.int64)
    return values, rows, (rows >= 0) & ((issues[:, None, None] - arrived) * panel.axis.step <= max_age)


@dataclass(frozen=True)
class Freshness:
    """Each ``(station, target)``'s newest available step. NaN and NaT where it has never reported."""

    value: np.ndarray
    time: np.ndarray
    is_fresh: np.ndarray

    @classmethod
    def at(cls, panel: Panel, issue: int, max_age: int) -> "Freshness":
        value, row, is_fresh = (part[0] for part in fresh_values(panel, np.array([issue]), max_age))
        return cls(value, np.where(row >= 0, to_datetimes(panel.axis.instant(row)), np.datetime64("NaT")), is_fresh)
