"""What one issue time has to say about each station: its alerts and its status."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.core.forecasts import targets_of
from wqgeo.evaluation.alerts import RULE_COLUMNS, Rule
from wqgeo.windows.freshness import Freshness

ALERT, CLEAR, NO_DATA = "alert", "clear", "no_data"
NEW, CONTINUING, CLEARED = STATES = ("new", "continuing", "cleared")
ALERT_COLUMNS = {
    "station": "str",
    "state": "str",
    "variable": "str",
    "condition": "str",
    "limit": "float64",
    "within": "str",
    "threshold": "float64",
    "probability": "float64",
    "peak_time": "datetime64[ns, UTC]",
    "since": "datetime64[ns, UTC]",
}


def alert_table(rows: Sequence[dict[str, object]]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=list(ALERT_COLUMNS))
    times = {name: pd.to_datetime(table[name], utc=True) for name in ("peak_time", "since")}
    return table.assign(**times).astype(ALERT_COLUMNS)


def list_alerts(
    forecast: xr.Dataset, rules: Sequence[Rule], freshness: Freshness, previous: pd.DataFrame
) -> pd.DataFrame:
    """The alerts that are raised, and those that the `previous` forecast raised.

    Only fresh readings raise or clear one. At a stale station it continues, without a probability.
    """
    standing = previous[previous["state"] != CLEARED].set_index([*RULE_COLUMNS, "station"])["since"].to_dict()
    issued, rows = forecast["issue_time"].to_numpy()[0], []
    for rule in rules:
        chances = rule.probabilities(forecast)[0]
        known = freshness.is_fresh[:, targets_of(forecast).index(rule.section.variable)] & np.isfinite(chances[0])
        for column in np.flatnonzero(rule.applies):
            station, peak = forecast["station"].to_numpy()[column], chances[:, column].argmax()
            since = standing.get((*rule.names.values(), station))
            raised = known[column] and chances[peak, column] >= rule.section.probability
            if raised or since:
                state = NEW if not since else CLEARED if known[column] and not raised else CONTINUING
                outlook = {
                    "probability": chances[peak, column],
                    "peak_time": forecast["valid_time"].to_numpy()[0, peak],
                }
                row = {"station": station, "state": state, "since": since or pd.Timestamp(issued, tz="UTC")}
                rows.append(rule.names | row | (outlook if known[column] else {}))
    alerts = alert_table(rows).drop_duplicates([*RULE_COLUMNS, "station"]).sort_values("probability", ascending=False)
    return alerts.sort_values("state", key=lambda states: states.map(STATES.index), kind="stable", ignore_index=True)


def with_status(forecast: xr.Dataset, alerts: pd.DataFrame, freshness: Freshness, measured: np.ndarray) -> xr.Dataset:
    """Add `status` and `last_observed`. A station is clear only if every target that it measures is fresh."""
    current = freshness.is_fresh.any(axis=1) & (freshness.is_fresh == measured).all(axis=1)
    raised = alerts["station"][(alerts["state"] != CLEARED) & alerts["probability"].notna()]
    status = np.where(np.isin(forecast["station"], raised), ALERT, np.where(current, CLEAR, NO_DATA))
    return forecast.assign_coords(
        status=("station", status.astype(object)),
        last_observed=("station", np.fmax.reduce(freshness.time, axis=1)),
    )
