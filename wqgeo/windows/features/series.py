"""One variable of a panel, laid out so that any station's window is cheap to cut."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wqgeo.windows.cleaning import carry
from wqgeo.windows.panel import Panel


class Windows(NamedTuple):
    """Pairs of an issue row and a station's position."""

    issues: np.ndarray
    stations: np.ndarray

    @classmethod
    def every(cls, issues: np.ndarray, stations: int) -> "Windows":
        return cls(np.repeat(issues, stations), np.tile(np.arange(stations), len(issues)))

    def part(self, rows: np.ndarray | slice) -> "Windows":
        return Windows(self.issues[rows], self.stations[rows])


class Series:
    def __init__(self, panel: Panel, variable: str, reach: int) -> None:
        """`reach` is the most steps that will be asked for, before an issue row or after the panel's end."""
        column, self.reach, padding = panel.variables.index(variable), reach, ((0, 0), (reach, reach))
        self.values = np.pad(np.ascontiguousarray(panel.values[..., column].T), padding, constant_values=np.nan)
        self.available = np.pad(np.ascontiguousarray(panel.available[..., column].T), padding)

    def _cut(self, array: np.ndarray, windows: Windows, first: int, length: int) -> np.ndarray:
        return sliding_window_view(array, length, 1)[windows.stations, windows.issues + self.reach + first]

    def history(self, windows: Windows, length: int) -> np.ndarray:
        """``(window, step)``: what each issue row may see, NaN elsewhere."""
        values = self._cut(self.values, windows, -length, length)
        values[self._cut(self.available, windows, -length, length) > windows.issues[:, None]] = np.nan
        return values

    def future(self, windows: Windows, horizon: int) -> np.ndarray:
        """``(window, lead)``: what was then observed. For fitting and for upper bounds only."""
        return self._cut(self.values, windows, 0, horizon)


def carried(history: np.ndarray) -> np.ndarray:
    """Windows with values carried forward, and the first one back. An empty one stays NaN."""
    filled, gappy = history.copy(), np.isnan(history).any(axis=1)
    filled[gappy] = carry(history[gappy].T).T
    return filled


def recent_means(values: np.ndarray, known: np.ndarray, memories: list[float] | np.ndarray) -> np.ndarray:
    """Means of the known values that forget exponentially, one for each memory in steps.

    Where little is known within a memory, the mean of the whole window takes over.
    """
    ages = np.arange(values.shape[1])[::-1, None]
    weights = np.exp(-np.minimum(ages / np.array([*memories, np.inf]), 30))
    weights = (weights / weights.sum(0)).astype(np.float32)
    totals, counts = (values * known) @ weights, known @ weights
    return (totals[:, :-1] + 0.02 * totals[:, -1:] / (counts[:, -1:] + 1e-6)) / (counts[:, :-1] + 0.02)
