"""The forecast for a station that a model has not seen: its last value, with the other stations' errors."""

import numpy as np

from wqgeo.models.spread import issue_budget, pooled_quantiles
from wqgeo.models.storage import Arrays
from wqgeo.windows.panel import Panel
from wqgeo.windows.scaling import centre_and_spread
from wqgeo.windows.splits import thinned

NEWCOMER_METHOD = "persistence (unseen station)"


def fit_newcomer_spread(panel: Panel, horizon: int) -> Arrays:
    """Persistence's errors at all stations, in units of each one's standard deviation."""
    issues = thinned(np.arange(1, len(panel)), issue_budget(horizon, panel.target_values[0].size) // 4)
    centre, spread = centre_and_spread(panel.target_values)
    errors = panel.future(issues, horizon) - panel.latest(issues)[0][:, None]
    return {
        "newcomer_offsets": pooled_quantiles(errors / spread),
        "newcomer_level": np.median(np.abs(centre), axis=0),
        "newcomer_spread": np.median(spread, axis=0),
    }


def forecast_newcomers(panel: Panel, issues: np.ndarray, arrays: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """The point forecast and quantiles; NaN for a station that has not reported yet."""
    last = panel.latest(issues)[0]
    # A station far above the others, as a muddy river is among clear ones, also varies more.
    size = np.maximum(1, np.abs(last) / (arrays["newcomer_level"] + 2 * arrays["newcomer_spread"]))
    offsets = arrays["newcomer_offsets"][None, :, None] * (size * arrays["newcomer_spread"])[:, None, ..., None]
    return np.broadcast_to(last[:, None], offsets.shape[:-1]), last[:, None, ..., None] + offsets
