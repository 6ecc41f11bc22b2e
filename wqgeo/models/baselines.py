"""The naive forecasts that every other model must beat. Their quantiles are their own past errors."""

from abc import abstractmethod

import numpy as np
from pydantic import PositiveInt
from scipy.ndimage import uniform_filter1d

from wqgeo.config.fields import Length, Section, Span
from wqgeo.config.pipeline import count_steps
from wqgeo.core.errors import located
from wqgeo.core.steps import DAY, YEAR
from wqgeo.models.base import Forecaster
from wqgeo.models.spread import error_quantiles, issue_budget
from wqgeo.windows.panel import Panel
from wqgeo.windows.scaling import centre_and_spread, empty_is_nan
from wqgeo.windows.splits import thinned, usable_issues

DAYS_IN_YEAR = 365


class Baseline(Forecaster):
    @abstractmethod
    def point(self, panel: Panel, issues: np.ndarray) -> np.ndarray:
        """The forecast, as ``(issue, lead, station, target)`` or anything that broadcasts to it."""

    def _learn(self, panel: Panel, validation: int) -> None:
        """Fit whatever `point` needs beyond the training mean."""

    def _fit(self, panel: Panel, validation: int) -> None:
        self.arrays["centre"], scale = centre_and_spread(panel.target_values[:validation])
        self._learn(panel, validation)
        issues = usable_issues(panel, 0, len(panel), self.lookback, self.task.horizon)
        issues = thinned(issues, issue_budget(self.task.horizon, scale.size))
        errors = panel.future(issues, self.task.horizon) - self.point(panel, issues)
        self.arrays["offsets"] = error_quantiles(errors, scale)

    def _predict(self, panel: Panel, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offsets = self.arrays["offsets"]
        point = np.broadcast_to(self.point(panel, issues), (len(issues), *offsets.shape[:-1]))
        return point, point[..., None] + offsets


class Mean(Baseline):
    """The mean of the training rows."""

    def point(self, panel: Panel, issues: np.ndarray) -> np.ndarray:
        return self.arrays["centre"]


class Persistence(Baseline):
    """The last value that was available."""

    def point(self, panel: Panel, issues: np.ndarray) -> np.ndarray:
        last = panel.latest(issues)[0]
        return np.where(np.isnan(last), self.arrays["centre"], last)[:, None]


class SeasonalNaive(Persistence):
    """The last value at the same point of the season: by default the time of day."""

    class Options(Section):
        season: Span | None = None

    RECENT_SEASONS = 3  # how far a value at the right point may lag the newest value

    @property
    def season(self) -> int:
        step = self.task.clock.step
        with located("forecast.model.season"):
            return count_steps(self.options.season, step) if self.options.season else 1 if DAY % step else DAY // step

    def point(self, panel: Panel, issues: np.ndarray) -> np.ndarray:
        season = self.season
        point = np.repeat(super().point(panel, issues), self.task.horizon, axis=1)
        newest = panel.latest(issues)[1]
        phases = (issues[:, None] + np.arange(self.task.horizon)) % season
        for phase in np.unique(phases):
            value, row = panel.latest(issues, slice(phase, None, season))
            recent = (row >= 0) & (row > newest - self.RECENT_SEASONS * season)
            issue, lead = np.nonzero(phases == phase)
            point[issue, lead] = np.where(recent[issue], value[issue], point[issue, lead])
        return point


class SeasonalMean(SeasonalNaive):
    """The mean of the last few values at the same point of the season."""

    class Options(SeasonalNaive.Options):
        seasons: PositiveInt = 4

    def point(self, panel: Panel, issues: np.ndarray) -> np.ndarray:
        season, seasons = self.season, self.options.seasons
        history = panel.history(issues, seasons * season)[..., : panel.target_count]
        with empty_is_nan():
            means = np.nanmean(history.reshape(len(issues), seasons, season, *history.shape[2:]), axis=1)
        point = means[:, np.arange(self.task.horizon) % season]
        return np.where(np.isnan(point), super().point(panel, issues), point) if np.isnan(means).any() else point


def _totals(groups: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
    """The sum and the number of the values in each group of rows."""
    totals = np.zeros((count, 2, *values.shape[1:]))
    np.add.at(totals, groups, np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1))
    return totals


class Climatology(Baseline):
    """The mean for the time of year, plus the mean departure from it at that time of day."""

    class Options(Section):
        window: Length = 31 * DAY

    @staticmethod
    def _day_and_phase(panel: Panel, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seconds = panel.axis.instant(rows) + panel.axis.clock.offset
        return (seconds % YEAR / YEAR * DAYS_IN_YEAR).astype(int), seconds % DAY // panel.axis.step

    def _learn(self, panel: Panel, validation: int) -> None:
        values = panel.target_values[:validation]
        day, phase = self._day_and_phase(panel, np.arange(validation))
        width = int(np.clip(self.options.window // DAY, 1, DAYS_IN_YEAR))
        total, count = (
            uniform_filter1d(_totals(day, DAYS_IN_YEAR, values), width, axis=0, mode="wrap") * width
        ).swapaxes(0, 1)
        by_day = np.where(count > 0.5, total / np.maximum(count, 0.5), self.arrays["centre"])
        total, count = _totals(phase, -(-DAY // panel.axis.step), values - by_day[day]).swapaxes(0, 1)
        self.arrays |= {"by_day": by_day, "by_phase": total / np.maximum(count, 1)}

    def point(self, panel: Panel, issues: np.ndarray) -> np.ndarray:
        day, phase = self._day_and_phase(panel, issues[:, None] + np.arange(self.task.horizon))
        return self.arrays["by_day"][day] + self.arrays["by_phase"][phase]
