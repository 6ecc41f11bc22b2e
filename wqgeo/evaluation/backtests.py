"""Replaying a fitted model over past issue times."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wqgeo.core.forecasts import QUANTILES, append_forecast, write_forecast
from wqgeo.core.progress import progress
from wqgeo.evaluation.scores import ScoreSheet
from wqgeo.models.base import Forecaster
from wqgeo.windows.panel import Panel
from wqgeo.windows.scaling import centre_and_spread

VALUES_PER_BLOCK = 4_000_000


def replay(model: Forecaster, panel: Panel, issues: np.ndarray, path: Path, labels: Mapping[str, Any]) -> pd.DataFrame:
    """Forecast from each issue row into a NetCDF file, a block at a time, and return the scores.

    `labels` has the file's extra ``coords`` and ``attrs``.
    """
    horizon = model.task.horizon
    sheet = ScoreSheet(model.name, centre_and_spread(panel.target_values[: issues[0]])[1])
    size = max(1, VALUES_PER_BLOCK // (horizon * panel.target_values[0].size * len(QUANTILES)))
    firsts = range(0, len(issues), size)
    with progress(f"Backtesting {model.name}", len(firsts)) as advance:
        for first in firsts:
            block = issues[first : first + size]
            forecast = model.predict(panel, block).assign_coords(labels["coords"]).assign_attrs(labels["attrs"])
            (append_forecast if first else write_forecast)(forecast, path)
            sheet.add(forecast, panel.future(block, horizon))
            advance()
    return sheet.table()
