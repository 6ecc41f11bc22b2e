"""The rain that is expected after an issue time. Each kind gives ``(window, lead)`` mm, NaN where it is unknown."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

RAIN_SERIES = ("catchment_precipitation", "precipitation")  # the first that a cube has is its rain
RUNS_TRIED = 3  # an older run stands in where the newest has no value


class ComingRain(Protocol):
    def __call__(self, issues: np.ndarray, stations: np.ndarray, horizon: int) -> np.ndarray:
        """`stations` holds each window's station id."""


@dataclass(frozen=True)
class WeatherForecasts:
    """An archive of runs, each used from the first issue row at which it was really available."""

    stations: tuple[str, ...]
    values: np.ndarray  # (run, lead, station), oldest first
    first_rows: np.ndarray  # the row of each run's first lead
    available: np.ndarray  # the first issue row that may see each run

    def __call__(self, issues: np.ndarray, stations: np.ndarray, horizon: int) -> np.ndarray:
        position = {station: index for index, station in enumerate(self.stations)}
        columns = np.array([position.get(station, -1) for station in stations], int)[:, None]
        rain = np.full((len(issues), horizon), np.nan, np.float32)
        newest = np.searchsorted(self.available, issues, side="right")[:, None] - 1
        for runs in newest - np.arange(RUNS_TRIED)[:, None, None]:
            leads = issues[:, None] + np.arange(horizon) - self.first_rows[runs.clip(0)]
            usable = np.isnan(rain) & (runs >= 0) & (columns >= 0) & (leads >= 0) & (leads < self.values.shape[1])
            rain = np.where(usable, self.values[runs.clip(0), leads.clip(0, self.values.shape[1] - 1), columns], rain)
        return rain


@dataclass(frozen=True)
class Scenario:
    """The same assumed rain over every catchment, after one issue row."""

    issue: int
    by_lead: np.ndarray

    def __call__(self, issues: np.ndarray, stations: np.ndarray, horizon: int) -> np.ndarray:
        return np.where(issues[:, None] == self.issue, self.by_lead[:horizon], np.nan)
