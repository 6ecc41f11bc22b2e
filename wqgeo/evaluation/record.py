"""How the forecasts that were really issued have turned out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.core.metrics import covered
from wqgeo.core.quantiles import MEDIAN
from wqgeo.core.steps import format_duration, to_instants
from wqgeo.models.base import Task
from wqgeo.models.baselines import Persistence, SeasonalNaive
from wqgeo.windows.panel import Panel
from wqgeo.windows.scaling import centre_and_spread, empty_is_nan

NAIVE = {"seasonal_naive": SeasonalNaive, "persistence": Persistence}
RECORD_COLUMNS = ["target", "lead", "model", *NAIVE, "coverage80", "n", "forecasts"]


def issued_record(files: Sequence[Path], panel: Panel, task: Task) -> pd.DataFrame:
    """By target and lead: the mean absolute error of the medians in these files, and of the naive forecasts.

    `files` ascend in time. Stations that had no data then are left out.
    """
    issues, quantiles = [], []
    for file in files:
        forecast = xr.load_dataset(file).isel(issue_time=0)
        row = panel.axis.row(int(to_instants(forecast["issue_time"].to_numpy())))
        if (
            forecast.attrs["step"] == format_duration(panel.axis.step)
            and set(panel.targets) <= set(forecast)
            and row > 0
        ):
            values = forecast[list(panel.targets)].to_dataarray().where(forecast["status"] != "no_data")
            values = values.reset_coords(drop=True).reindex(
                station=list(panel.stations), lead=range(1, task.horizon + 1)
            )
            issues.append(row)
            quantiles.append(values.transpose("lead", "station", "variable", "quantile").to_numpy())
    if not issues:
        return pd.DataFrame(columns=RECORD_COLUMNS)
    rows, bands = np.array(issues), np.array(quantiles)
    observed = np.where(np.isnan(bands[..., MEDIAN]), np.nan, panel.future(rows, task.horizon))
    points = {"model": bands[..., MEDIAN]}
    for name, kind in NAIVE.items():
        naive = kind(name, task, kind.Options())
        naive.arrays["centre"] = centre_and_spread(panel.target_values)[0]
        points[name] = naive.point(panel, rows)
    terms = {name: np.abs(point - observed) for name, point in points.items()} | {
        "coverage80": covered(bands, observed)
    }
    with empty_is_nan():
        means = {name: np.nanmean(values, (0, 2)).T.ravel() for name, values in terms.items()}
    known = np.isfinite(observed)
    counts = {"n": known.sum((0, 2)).T.ravel(), "forecasts": known.any(2).sum(0).T.ravel()}
    index = pd.MultiIndex.from_product([panel.targets, range(1, task.horizon + 1)], names=["target", "lead"])
    return pd.DataFrame(means | counts, index).query("n > 0").reset_index()
