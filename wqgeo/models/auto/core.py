"""`auto` without named members: it chooses its inputs, and fits a stack for each target."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from wqgeo.config.fields import Section
from wqgeo.core.errors import WqgeoError
from wqgeo.core.progress import log
from wqgeo.core.quantiles import QUANTILES, mean_of
from wqgeo.core.steps import HOUR, YEAR
from wqgeo.models.auto.pooled import Lessons
from wqgeo.models.auto.stack import MEMBERS, fit_stack, run_stack
from wqgeo.models.base import Forecaster
from wqgeo.models.storage import prefixed, unprefixed
from wqgeo.windows.features.drivers import choose_neighbours, choose_variables
from wqgeo.windows.features.own import Lengths
from wqgeo.windows.features.seasons import fit_seasons
from wqgeo.windows.features.series import Windows
from wqgeo.windows.features.table import FeatureMaker, Features
from wqgeo.windows.panel import Panel
from wqgeo.windows.rain import RAIN_SERIES
from wqgeo.windows.scaling import Scaler, centre_and_spread
from wqgeo.windows.splits import DEFAULT_LOOKBACK, thinned

FOLDS = 6
FEWEST_WINDOWS, MOST_WINDOWS = 4000, 24_000
VALUES_AT_ONCE = 8_000_000
ARCHIVED_HORIZONS = 10
BLIND_SHARE = 0.15  # of the training windows lose their rain forecast, so that a late one is no surprise


class CoreOptions(Section):
    effort: float = Field(1, gt=0, le=100)  # multiplies the network's training steps


class AutoCore(Forecaster):
    Options: ClassVar[type[Section]] = CoreOptions
    learns_from_validation = True

    @property
    def lookback(self) -> int:
        """Enough of a past to forecast from. The features look further where they can."""
        return DEFAULT_LOOKBACK

    @property
    def reads_everything(self) -> bool:
        return not self.task.inputs

    @property
    def needs_links(self) -> bool:
        return True

    @property
    def reads_coming_rain(self) -> bool:
        return not self.looks_ahead

    @property
    def uses_rain(self) -> bool:
        return bool(self.details["rain"] or self.details["coming_rain"])

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.task.targets, *self.task.inputs]))

    @property
    def size(self) -> int:
        return sum(array.size for name, array in self.arrays.items() if ".network." in name)

    @property
    def _lengths(self) -> Lengths:
        return Lengths.of(self.task.clock.step, self.task.horizon, self.task.lookback)

    @property
    def _scaler(self) -> Scaler:
        return Scaler(**unprefixed("scaler", self.arrays))

    def _scaled(self, panel: Panel) -> Panel:
        panel = panel.narrow(self.details["series"], panel.target_count)
        values = self._scaler.forward(panel.values)
        if (rain := self.details["rain"]) is not None:
            values[..., panel.variables.index(rain)] = panel.values[..., panel.variables.index(rain)]
        return replace(panel, values=values)

    def _maker(self, scaled: Panel, target: int, beyond: int = 0) -> FeatureMaker:
        name, fitted = scaled.targets[target], unprefixed(f"inputs.{target}", self.arrays)
        return FeatureMaker(
            scaled, name, self.details["others"][name], self.details["rain"], self._lengths, fitted, beyond
        )

    def _coming_rain(self, maker: FeatureMaker, windows: Windows) -> np.ndarray | None:
        panel, horizon = maker.panel, self.task.horizon
        if not self.details["coming_rain"]:
            return None
        if panel.coming_rain is None:
            return np.full((len(windows.issues), horizon), np.nan, np.float32)
        return panel.coming_rain(windows.issues, np.array(panel.stations, object)[windows.stations], horizon)

    def _training_windows(self, panel: Panel, target: int) -> Windows:
        """A sample of those with an outcome, at stations that have reported before, in time order."""
        seen = np.pad(np.cumsum(~np.isnan(panel.values[..., target]), axis=0, dtype=np.int32), ((1, 0), (0, 0)))
        rows = np.arange(len(panel))
        usable = (seen[:-1] > 0) & (seen[(rows + self.task.horizon).clip(max=len(panel))] > seen[:-1])
        limit = np.clip(
            VALUES_AT_ONCE // max(self._lengths.window, 2 * self.task.horizon), FEWEST_WINDOWS, MOST_WINDOWS
        )
        return Windows(*np.divmod(thinned(np.flatnonzero(usable), limit, self.task.seed), len(panel.stations)))

    def _importance(self, panel: Panel, target: int, windows: Windows, features: Features) -> np.ndarray:
        """Errors count in a window's own units, but more where those are large and where the window is recent."""
        ends = np.stack([features.last, features.last + features.unit], -1)[:, 0]
        scaler = self._scaler.part(windows.stations, target)
        size = (
            np.diff(scaler.backward(ends[:, None]))[:, 0, 0]
            / centre_and_spread(panel.target_values)[1][windows.stations, target]
        )
        weights = size.clip(1e-6) ** 0.4 * 0.5 ** (1.5 * (1 - windows.issues / len(panel)))
        weights = np.minimum(weights, np.quantile(weights, 0.99))
        return (weights / weights.mean()).astype(np.float32)

    def _has_archive(self, panel: Panel) -> bool:
        """Whether there are enough past weather forecasts to learn how far they can be trusted."""
        if panel.coming_rain is None or self.looks_ahead:
            return False
        rows = np.arange(len(panel))
        stations = np.array(panel.stations, object)[rows % len(panel.stations)]
        covered = np.isfinite(panel.coming_rain(rows, stations, self.task.horizon)).any(axis=1).sum()
        if not (is_enough := bool(covered >= ARCHIVED_HORIZONS * self.task.horizon)):
            log.warning("The rain forecast is left out: it covers only %d of the steps that are fitted", covered)
        return is_enough

    def _choose_inputs(self, panel: Panel) -> Panel:
        """Fit the scaling, and choose each target's other variables. Returns the scaled panel."""
        offered = panel.narrow(panel.variables if self.reads_everything else self.variables, panel.target_count)
        present = [name for index, name in enumerate(offered.variables) if (offered.values[..., index] > 0).any()]
        rain = next((name for name in RAIN_SERIES if name in present and name not in panel.targets), None)
        trial = replace(offered, values=Scaler.fit(offered.values, offered.variables).forward(offered.values))
        others = {
            target: choose_variables(
                trial, index, [x for x in offered.variables if x not in (target, rain)], self._lengths.short
            )
            for index, target in enumerate(panel.targets)
        }
        series = list(
            dict.fromkeys([*panel.targets, *filter(None, [rain]), *(x for names in others.values() for x in names)])
        )
        self.details |= {"series": series, "rain": rain, "others": others, "coming_rain": self._has_archive(panel)}
        self.details["weights"] = {}
        self.arrays["means"] = centre_and_spread(panel.target_values)[0]
        self.arrays |= prefixed("scaler", asdict(Scaler.fit(panel.narrow(series, panel.target_count).values, series)))
        return self._scaled(panel)

    def _mean_rain(self, scaled: Panel) -> np.ndarray:
        if (rain := self.details["rain"]) is None:
            return np.full(len(scaled.stations), 0.1 * scaled.axis.step / HOUR, np.float32)  # 900 mm a year
        means = centre_and_spread(scaled.values[..., [scaled.variables.index(rain)]])[0][:, 0]
        return np.maximum(means, 0.1 * means.max()).astype(np.float32)

    def _fit(self, panel: Panel, validation: int) -> None:
        """It learns from every row, validation included: its own checks are blocked cross-validation."""
        scaled = self._choose_inputs(panel)
        for target, name in enumerate(panel.targets):
            fitted = fit_seasons(scaled.values[..., target], panel.axis) | {"mean_rain": self._mean_rain(scaled)}
            self.arrays |= prefixed(f"inputs.{target}", fitted | choose_neighbours(scaled, target, self._lengths.short))
            maker, windows = self._maker(scaled, target), self._training_windows(scaled, target)
            self._require_windows(name, len(windows.issues))
            coming = self._coming_rain(maker, windows)
            if coming is not None:
                blind = np.random.default_rng(self.task.seed).random((len(coming), 1)) < BLIND_SHARE
                coming = np.where(blind, np.nan, coming)
            features = maker(windows, coming)
            folds = np.arange(len(windows.issues)) * FOLDS // len(windows.issues)
            importance = self._importance(panel, target, windows, features)
            lessons = Lessons(importance, folds, len(panel.stations), self.options.effort, self.task.seed)
            station_years = np.isfinite(panel.values[..., target]).sum() * panel.axis.step / YEAR
            stack = fit_stack(features, maker.target.future(windows, self.task.horizon), lessons, station_years)
            starts = windows.issues[np.searchsorted(folds, np.arange(1, FOLDS))]
            values = np.nan_to_num(scaled.values[..., target])
            stack |= {"fold_starts": panel.axis.instant(starts), "extremes": np.stack([values.min(0), values.max(0)])}
            self.arrays |= prefixed(f"stack.{target}", stack)
            self.details["weights"][name] = dict(
                zip(MEMBERS, stack["weights"].mean(1, dtype=float).round(3).tolist(), strict=True)
            )

    def _require_windows(self, target: str, count: int) -> None:
        if count < FOLDS:
            raise WqgeoError(f"too little data for {self.name}: {target} has {count} usable windows. Add readings.")

    def _quantiles(
        self, panel: Panel, issues: np.ndarray, variants: Sequence[Collection[str]] = ((),), *, held_out: bool = False
    ) -> np.ndarray:
        """``(variant, issue, lead, station, target, quantile)``, for each set of withheld input groups.

        With `held_out`, an issue row among the fitted ones is forecast by the network that has not seen it.
        """
        scaled, horizon, stations = self._scaled(panel), self.task.horizon, len(panel.stations)
        every = Windows.every(issues, stations)
        result = np.empty((len(variants), len(every.issues), horizon, panel.target_count, len(QUANTILES)), np.float32)
        size = max(1, VALUES_AT_ONCE // max(self._lengths.window, 40 * horizon))
        for target in range(panel.target_count):
            maker = self._maker(scaled, target, max(0, int(issues.max()) - len(panel)))
            stack = unprefixed(f"stack.{target}", self.arrays)
            for first in range(0, len(every.issues), size):
                windows = every.part(rows := slice(first, first + size))
                features = maker(windows, self._coming_rain(maker, windows))
                folds = (
                    np.searchsorted(stack["fold_starts"], panel.axis.instant(windows.issues), "right")
                    if held_out
                    else None
                )
                for variant, withheld in enumerate(variants):
                    result[variant, rows, :, target] = run_stack(stack, features, withheld, folds)
        return self._scaler.backward(
            result.reshape(len(variants), len(issues), stations, *result.shape[2:]).swapaxes(2, 3)
        )

    def _predict(self, panel: Panel, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        quantiles = self._quantiles(panel, issues)[0]
        return mean_of(quantiles), quantiles
