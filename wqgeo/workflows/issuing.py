"""One issue time: the data that it sees, the model that answers, and the forecast."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.core.errors import WqgeoError, listing, located
from wqgeo.core.forecasts import forecast_dataset
from wqgeo.core.limits import MAX_STEPS
from wqgeo.core.quantiles import QUANTILES
from wqgeo.core.variables import describe
from wqgeo.cube.store import open_cube, time_axis
from wqgeo.models.base import Forecaster
from wqgeo.windows.freshness import Freshness
from wqgeo.windows.panel import Panel
from wqgeo.windows.splits import validation_start
from wqgeo.workflows.fitting import Fit, load_saved, model_folder, saved_record, study_panel, study_rules
from wqgeo.workflows.study import Location, Study


@dataclass(frozen=True)
class Plan:
    cube: xr.Dataset
    panel: Panel  # as it stood at the issue time, which is where it ends
    freshness: Freshness
    folder: Path | None = None  # of the model; none is needed if every station is stale
    fit: Fit | None = None


def _whole_panel(study: Study, model: Forecaster, path: Location) -> tuple[xr.Dataset, Panel]:
    """A target whose files have all failed is all gaps, so that the others are still forecast."""
    stored, targets = open_cube(path, chunks=None), model.task.targets
    cube, panel = study_panel(study, path, model, targets=[name for name in targets if name in stored])
    panel = panel.narrow(list(dict.fromkeys([*targets, *panel.variables])), len(targets))
    units = (unit or describe(name).units for name, unit in zip(panel.variables, panel.units, strict=True))
    return cube, replace(panel, units=tuple(units))


def _end_of_readings(study: Study, path: Location) -> int:
    cube = open_cube(path, chunks=None)
    targets = cube[[name for name in study.forecast.targets if name in cube]]
    observed = np.flatnonzero(targets.notnull().to_dataarray().any(["variable", "station"]))
    if not len(observed):
        raise WqgeoError(
            f"{study.file}: too little data: the cube has no {listing(study.forecast.targets)}. Add readings."
        )
    return min(time_axis(cube).instant(int(observed[-1]) + 1), int(time.time()))


def _choose_model(study: Study, model: Forecaster, panel: Panel, retrain_after: int | None) -> tuple[Path, bool]:
    """The folder of the model to use, and whether it must be fitted first."""
    current = model_folder(study, model)
    # Replaying a day that the current model has already seen must not replace that model.
    for folder in (current, current.with_name(f"{model.name}-replay")):
        record = saved_record(study, model, folder)
        if record is None or not model.suits(record["details"], panel):
            return folder, True
        if (age := panel.axis.end - record["trained_until"]) >= 0:
            return folder, age > (retrain_after or age)
    return folder, True


def plan_forecast(
    study: Study, model: Forecaster, instant: int | None, path: Location, *, is_degraded: bool = False
) -> Plan:
    """`instant` is the issue time, by default the end of the readings. A good model outlasts a degraded morning."""
    cube, whole = _whole_panel(study, model, path)
    study_rules(study, cube)
    issue = whole.axis.row(_end_of_readings(study, path) if instant is None else instant)
    if not 0 < issue < len(whole) + MAX_STEPS:
        raise WqgeoError(f"--as-of is before or far beyond the cube, which runs from {whole.describe(0, len(whole))}.")
    panel = whole.as_of(issue)
    freshness = Freshness.at(panel, issue, study.max_age)
    if not freshness.is_fresh.any():
        return Plan(cube, panel, freshness)
    is_whole = not is_degraded and all(name in cube for name in panel.targets)
    folder, needs_fit = _choose_model(study, model, panel, study.forecast.retrain_after if is_whole else None)
    if not needs_fit:
        return Plan(cube, panel, freshness, folder)
    with located(study.file):
        validation = validation_start(study.forecast.split, panel.axis, study.pipeline.zone, issue)
    return Plan(cube, panel, freshness, folder, Fit(study, model, panel, validation, cube.attrs["generation"]))


def predict(model: Forecaster, plan: Plan, *, calibrate: bool) -> tuple[xr.Dataset, list[str]]:
    """The forecast, and notes on whatever weakened it."""
    panel = plan.panel
    if plan.folder is None:
        shape = (1, model.task.horizon, len(panel.stations), panel.target_count)
        empty = forecast_dataset(
            np.full(shape, np.nan),
            np.full((*shape, len(QUANTILES)), np.nan),
            issue_times=np.array([panel.axis.end]),
            step=panel.axis.step,
            stations=panel.stations,
            units=dict(zip(panel.targets, panel.units, strict=False)),
        )
        return empty.assign_coords(method=("station", ["none"] * len(panel.stations))), []
    if plan.fit:
        plan.fit.run()
        plan.fit.save(plan.folder)
    else:
        load_saved(model, plan.folder)
    notes = [f"There are no readings of {name} at any station." for name in panel.targets if name not in plan.cube]
    if gone := sorted(set(model.stations) - set(panel.stations)):
        notes.append(f"The model knows stations that no file holds any more: {listing(gone)}.")
    if model.needs_frames:
        rows = panel.frame_rows(np.array([len(panel)]), model.lookback)[0]
        if not panel.has_frames(len(panel) - model.lookback, rows.max() + 1):
            notes.append("No recent rain frame was available, so the forecast was made without rain.")
    issue = np.array([len(panel)])
    if model.reads_coming_rain and panel.coming_rain:
        coming = panel.coming_rain(issue.repeat(len(panel.stations)), np.array(panel.stations), model.task.horizon)
        if np.isnan(coming).all():
            notes.append("No recent rain forecast was available, so the forecast was made without one.")
    return model.predict(panel, issue, calibrate=calibrate), notes


def measured_series(model: Forecaster, plan: Plan) -> np.ndarray:
    """Whether each ``(station, target)`` has ever reported. The model remembers those whose files are now left out."""
    measured = ~np.isnat(plan.freshness.time)
    if plan.folder is None:
        return measured
    seen = pd.DataFrame(model.arrays["seen"], model.stations).reindex(plan.panel.stations, fill_value=False)
    return measured | seen.to_numpy()


def explain(model: Forecaster, plan: Plan, forecast: xr.Dataset) -> pd.DataFrame | None:
    """The point forecast's parts, for the series that the model itself forecast."""
    if plan.folder is None:
        return None
    means = (
        forecast[[f"{name}_mean" for name in plan.panel.targets]]
        .isel(issue_time=0)
        .reindex(station=list(model.stations))
    )
    mean = means.to_dataarray().transpose("lead", "station", ...).to_numpy()
    if not (parts := model.explain(plan.panel, len(plan.panel), mean)):
        return None
    labels = {"variable": plan.panel.targets, "station": model.stations, "lead": forecast["lead"].to_numpy()}
    table = pd.DataFrame(
        {name: values.T.ravel() for name, values in ({"mean": mean} | parts).items()},
        pd.MultiIndex.from_product(labels.values(), names=list(labels)),
    )
    seen = np.broadcast_to(model.arrays["seen"], mean.shape).T.ravel()
    return table[seen & table["mean"].notna()].reset_index()
