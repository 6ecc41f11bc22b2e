"""What one issue time has to say about each station: freshness, alerts and status."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.config.pipeline import Alert, count_steps
from wqgeo.core.forecasts import probability_below, targets_of
from wqgeo.core.steps import parse_duration, to_datetimes
from wqgeo.windows.panel import Panel

ALERT, CLEAR, NO_DATA = "alert", "clear", "no_data"
ALERT_COLUMNS = {
    "station": "str",
    "variable": "str",
    "condition": "str",
    "limit": "float64",
    "within": "str",
    "threshold": "float64",
    "probability": "float64",
    "peak_time": "datetime64[ns, UTC]",
}


@dataclass(frozen=True)
class Freshness:
    """Each ``(station, target)``'s newest available step. NaN and NaT where it has never reported."""

    value: np.ndarray
    time: np.ndarray
    is_fresh: np.ndarray

    @classmethod
    def at(cls, panel: Panel, issue: int, max_age: int) -> "Freshness":
        """A value ages from when it became available, so a source's usual latency does not count against it."""
        value, row = (part[0] for part in panel.latest(np.array([issue])))
        arrived = np.take_along_axis(panel.available[..., : panel.target_count], row[None], 0)[0]
        time = np.where(row >= 0, to_datetimes(panel.axis.instant(row)), np.datetime64("NaT"))
        return cls(value, time, (row >= 0) & ((issue - arrived.astype(np.int64)) * panel.axis.step <= max_age))


def raised_alerts(forecast: xr.Dataset, rules: Sequence[Alert], freshness: Freshness) -> pd.DataFrame:
    """A row for each rule and fresh station whose highest per-step probability reaches the rule's threshold."""
    issue = forecast.isel(issue_time=0)
    step = parse_duration(forecast.attrs["step"])
    rows = []
    for rule in rules:
        leads = count_steps(rule.within, step) if rule.within else issue.sizes["lead"]
        quantiles = issue[rule.variable].to_numpy()[:leads]
        if rule.below is not None:
            condition, limit, by_step = "below", rule.below, probability_below(quantiles, rule.below)
        else:
            assert rule.above is not None
            condition, limit, by_step = (
                "above",
                rule.above,
                probability_below(-quantiles[..., ::-1], -rule.above),
            )
        fresh = freshness.is_fresh[:, targets_of(forecast).index(rule.variable)]
        for column in np.flatnonzero(fresh & (by_step.max(axis=0) >= rule.probability)):
            peak = by_step[:, column].argmax()
            time = pd.Timestamp(issue["valid_time"].to_numpy()[peak], tz="UTC")
            within = rule.within or f"{leads} steps"
            station = issue["station"].to_numpy()[column]
            rows.append(
                (
                    station,
                    rule.variable,
                    condition,
                    limit,
                    within,
                    rule.probability,
                    by_step[peak, column],
                    time,
                )
            )
    alerts = pd.DataFrame(rows, columns=list(ALERT_COLUMNS)).astype(ALERT_COLUMNS)
    return alerts.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


def with_status(forecast: xr.Dataset, alerts: pd.DataFrame, freshness: Freshness) -> xr.Dataset:
    """Add `status` and `last_observed`. A station is clear only if every target that it measures is fresh."""
    measured = ~np.isnat(freshness.time)
    current = freshness.is_fresh.any(axis=1) & (freshness.is_fresh == measured).all(axis=1)
    status = np.where(np.isin(forecast["station"], alerts["station"]), ALERT, np.where(current, CLEAR, NO_DATA))
    return forecast.assign_coords(
        status=("station", status.astype(object)),
        last_observed=("station", np.fmax.reduce(freshness.time, axis=1)),
    )
