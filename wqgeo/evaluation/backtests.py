"""Replaying a fitted model over past issue times."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.core.forecasts import QUANTILES, append_forecast, write_forecast
from wqgeo.core.progress import progress
from wqgeo.evaluation.scores import ScoreSheet
from wqgeo.models.base import Forecaster
from wqgeo.windows.panel import Panel

VALUES_PER_BLOCK = 4_000_000


def forecast_blocks(model: Forecaster, panel: Panel, issues: np.ndarray) -> Iterator[tuple[xr.Dataset, np.ndarray]]:
    """Forecasts from the issue rows, as many at a time as fit in a little memory, and what was then observed."""
    horizon = model.task.horizon
    size = max(1, VALUES_PER_BLOCK // (horizon * panel.target_values[0].size * len(QUANTILES)))
    blocks = np.split(issues, range(size, len(issues), size))
    with progress(f"Backtesting {model.name}", len(blocks)) as advance:
        for block in blocks:
            yield model.predict(panel, block), panel.future(block, horizon)
            advance()


def replay(model: Forecaster, panel: Panel, issues: np.ndarray, path: Path, labels: Mapping[str, Any]) -> pd.DataFrame:
    """Forecast from each issue row into a NetCDF file, a block at a time, and return the scores.

    `labels` has the file's extra ``coords`` and ``attrs``.
    """
    sheet = ScoreSheet(model.name, panel.target_values[: issues[0]])
    for index, (block, observed) in enumerate(forecast_blocks(model, panel, issues)):
        forecast = block.assign_coords(labels["coords"]).assign_attrs(labels["attrs"])
        (append_forecast if index else write_forecast)(forecast, path)
        sheet.add(forecast, observed)
    return sheet.table()
