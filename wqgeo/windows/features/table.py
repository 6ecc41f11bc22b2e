"""All the features of one target, by input group."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wqgeo.core.steps import DAY, YEAR
from wqgeo.windows.features.drivers import MOVEMENT_SPANS, RainResponse, movement, neighbour_signals, rain_lags
from wqgeo.windows.features.own import Lengths, own_past
from wqgeo.windows.features.seasons import look_up
from wqgeo.windows.features.series import Series, Windows
from wqgeo.windows.panel import Panel

OWN, SEASON, RAIN, STATIONS, VARIABLES = GROUPS = ("own_history", "season", "rain", "other_stations", "other_variables")

LINEAR_DAYS = 14
RAIN_EFFECT = 0.15  # a likely size, in z-scores, so that rain's features start on the scale of the others

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Features:
    """The first axis is the window. `signals` and `paths` are changes from `last`, in units of `unit`."""

    stations: np.ndarray
    last: np.ndarray
    unit: np.ndarray
    anomalies: np.ndarray  # z-scores less the usual ones, averaged more coarsely further back
    usual: np.ndarray  # (window, lead) z-scores
    ranges: np.ndarray
    clock: np.ndarray  # (window, lead, feature)
    signals: Columns  # by group: (window, feature)
    lags: Columns  # single steps, which are too many for any but a linear model
    state: Columns
    paths: Columns  # by group: (window, lead, feature)

    def without(self, groups: Collection[str]) -> "Features":
        def blanked(columns: Columns) -> Columns:
            return {group: values * (group not in groups) for group, values in columns.items()}

        signals, lags, state, paths = map(blanked, (self.signals, self.lags, self.state, self.paths))
        return replace(self, signals=signals, lags=lags, state=state, paths=paths)

    def part(self, rows: np.ndarray) -> "Features":
        def cut(value: Any) -> Any:
            return {group: part[rows] for group, part in value.items()} if isinstance(value, dict) else value[rows]

        return Features(*map(cut, vars(self).values()))


def joined(columns: Columns, *more: np.ndarray) -> np.ndarray:
    return np.concatenate([*columns.values(), *more], -1, dtype=np.float32)


def _coarsened(values: np.ndarray, day: int) -> np.ndarray:
    """The last two days step by step, and before that ever longer means, none longer than a day for ten weeks."""
    length = values.shape[1]
    fine = np.arange(0, 2 * max(day, 4), max(1, day // 24))
    edges = np.unique(np.r_[fine, np.arange(0, 70) * day, np.geomspace(70 * day, max(length, 70 * day), 6).astype(int)])
    edges = edges[edges < length]
    return np.add.reduceat(values[:, ::-1], edges, axis=1) / np.diff(edges, append=length).astype(np.float32)


class FeatureMaker:
    """Works on a panel in z-scores, except for its rain, which is in mm."""

    def __init__(
        self,
        panel: Panel,
        target: str,
        others: list[str],
        rain: str | None,
        lengths: Lengths,
        fitted: Columns,
        beyond: int,
    ) -> None:
        """`fitted` has the seasons, the neighbours and the mean rain. Issue rows may lie `beyond` the panel's end."""
        self.panel, self.lengths, self.fitted = panel, lengths, fitted
        self.response = RainResponse(panel.axis.step, lengths.horizon)
        reach = max(lengths.window, MOVEMENT_SPANS * lengths.short, self.response.length, lengths.horizon + beyond)
        self.target = Series(panel, target, reach)
        self.others = [Series(panel, name, reach) for name in others]
        self.rain = Series(panel, rain, reach) if rain else None

    def _clock(self, windows: Windows) -> np.ndarray:
        horizon, day, axis = self.lengths.horizon, self.lengths.day, self.panel.axis
        leads = np.arange(horizon)
        columns = [2 * np.log1p(leads) / np.log(horizon + 1) - 1, 2 * leads / horizon - 1]
        if day > 1:
            phases = ((axis.instant(windows.issues) + axis.clock.offset) // axis.step % day)[:, None] + leads
            angles = (2 * np.pi / day * (phases % day)).astype(np.float32)
            columns += [np.sin(angles), np.cos(angles), np.cos(2 * np.pi * (leads + 1) / day)]
        return np.stack(
            [np.broadcast_to(column, (len(windows.issues), horizon)) for column in columns], -1, dtype=np.float32
        )

    def _rain(self, windows: Windows, coming: np.ndarray | None, unit: np.ndarray) -> tuple[np.ndarray, ...]:
        """Its signals, lags, state and paths. Rain that is unknown counts as the mean, and its features as zero."""
        mean = self.fitted["mean_rain"][windows.stations, None]
        shape = (len(unit), self.response.length)
        past = self.rain.history(windows, shape[1]).clip(0) / mean if self.rain else np.full(shape, np.nan, np.float32)
        known = ~np.isnan(past).all(1, keepdims=True)
        ahead = None if coming is None else np.nan_to_num(coming.clip(0) / mean, nan=1)
        now, change, added = self.response(np.nan_to_num(past, nan=1), ahead)
        state, paths = [(now - 1) * known], [change * known[..., None]]
        lags = [rain_lags(past[:, ::-1], np.geomspace(1, shape[1] / 3, 16) - 1)]
        if coming is not None and added is not None:
            foreseen = 1 - np.isnan(coming).mean(1, keepdims=True, dtype=np.float32)
            state.append(foreseen)
            lags.append(rain_lags(coming.clip(0) / mean, np.linspace(0, coming.shape[1], 24, endpoint=False)))
            paths.append(added * (foreseen > 0)[..., None])
        size = RAIN_EFFECT / unit
        return (
            state[0] * size,
            np.concatenate(lags, 1) * size,
            np.concatenate(state, 1),
            np.concatenate(paths, -1) * size[..., None],
        )

    def __call__(self, windows: Windows, coming: np.ndarray | None = None) -> Features:
        lengths, axis, issues = self.lengths, self.panel.axis, windows.issues[:, None]

        def seasonal(name: str, first: int, stop: int) -> np.ndarray:
            return look_up(self.fitted, name, axis, issues + np.arange(first, stop), windows.stations)

        # Further back, the other years' values would include the very days that are to be forecast.
        back = int(np.clip(270 * DAY // axis.step - lengths.horizon, 4, lengths.window))
        usual, ahead = np.split(seasonal("usual", -back, lengths.horizon), [back], 1)
        own = own_past(self.target.history(windows, lengths.window), usual[:, -1:], lengths)
        smooth, trust = (seasonal(name, -1, lengths.horizon) for name in ("smooth", "trust"))
        angles = 2 * np.pi * (axis.instant(issues) % YEAR) / YEAR
        drift = (smooth[:, 1:] - smooth[:, :1]) * np.minimum(trust[:, 1:], trust[:, :1]) / own.unit

        signals = {OWN: own.levels, SEASON: (smooth[:, :1] - own.smooth[:, -1:]) * trust[:, :1] / own.unit}
        state = {OWN: own.state, SEASON: np.concatenate([np.sin(angles), np.cos(angles)], 1)}
        paths = {OWN: own.shapes, SEASON: drift[..., None]}
        if len(self.panel.stations) > 1:
            signals[STATIONS] = neighbour_signals(self.target, windows, self.fitted, lengths.short)
        if self.others:
            signals[VARIABLES] = np.concatenate([movement(other, windows, lengths.short) for other in self.others], 1)
        recent = own.filled[:, -(min(LINEAR_DAYS * lengths.day, 400) if lengths.day > 1 else 6) :]
        lags = {OWN: (recent - own.last) / own.unit}
        if self.rain or coming is not None:
            signals[RAIN], lags[RAIN], state[RAIN], paths[RAIN] = self._rain(windows, coming, own.unit)
        return Features(
            windows.stations,
            own.last,
            own.unit,
            _coarsened(own.filled[:, -back:] - usual, lengths.day),
            ahead,
            own.ranges,
            self._clock(windows),
            signals,
            lags,
            state,
            paths,
        )
