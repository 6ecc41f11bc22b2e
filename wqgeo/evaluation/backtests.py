"""Replaying a fitted model over past issue times."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from wqgeo.core.forecasts import append_forecast, write_forecast
from wqgeo.core.progress import progress
from wqgeo.core.quantiles import QUANTILES
from wqgeo.evaluation.alerts import Verification
from wqgeo.evaluation.scores import ScoreSheet
from wqgeo.evaluation.skill import time_blocks
from wqgeo.models.base import Forecaster
from wqgeo.windows.panel import Panel

VALUES_PER_BLOCK = 4_000_000


def forecast_blocks(
    model: Forecaster, panel: Panel, issues: np.ndarray, *, calibrate: bool
) -> Iterator[tuple[xr.Dataset, np.ndarray]]:
    """Forecasts from the issue rows, as many at a time as fit in a little memory, and what was then observed."""
    horizon = model.task.horizon
    size = max(1, VALUES_PER_BLOCK // (horizon * panel.target_values[0].size * len(QUANTILES)))
    blocks = np.split(issues, range(size, len(issues), size))
    with progress(f"Backtesting {model.name}", len(blocks)) as advance:
        for block in blocks:
            yield model.predict(panel, block, calibrate=calibrate), panel.future(block, horizon)
            advance()


@dataclass(frozen=True)
class Replay:
    """The issue rows of a backtest."""

    issues: np.ndarray
    calibrate: bool
    labels: Mapping[str, Any]  # the files' extra ``coords`` and ``attrs``

    def __call__(
        self, model: Forecaster, panel: Panel, path: Path | None = None, alerts: Verification | None = None
    ) -> tuple[ScoreSheet, np.ndarray]:
        """Forecast from each, into a NetCDF file if there is a `path`, and tell `alerts` of each.

        Returns the scores, and the standardised CRPS summed as ``(time block, target, lead, station)``.
        """
        sheet = ScoreSheet(model.name, panel.target_values[: self.issues[0]])
        blocks, done = time_blocks(self.issues, model.task.horizon), 0
        sums = np.zeros((blocks[-1] + 1, panel.target_count, model.task.horizon, len(panel.stations)))
        for forecast, observed in forecast_blocks(model, panel, self.issues, calibrate=self.calibrate):
            if path:
                labelled = forecast.assign_coords(self.labels["coords"]).assign_attrs(self.labels["attrs"])
                (append_forecast if done else write_forecast)(labelled, path)
            errors = np.stack([terms.crps for terms in sheet.add(forecast, observed)], 1) / sheet.deviations.T[:, None]
            np.add.at(sums, blocks[done : done + len(errors)], errors)
            if alerts:
                alerts.add(forecast, self.issues[done : done + len(errors)], observed)
            done += len(errors)
        return sheet, sums
