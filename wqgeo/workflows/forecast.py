"""Issuing a forecast, by hand or as the morning job."""

import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.core.errors import StaleDataError, WqgeoError, listing, located
from wqgeo.core.forecasts import QUANTILES, forecast_dataset
from wqgeo.core.progress import log
from wqgeo.core.steps import (
    Moment,
    format_duration,
    format_moment,
    parse_moment,
    to_instants,
)
from wqgeo.cube.extent import MAX_STEPS
from wqgeo.cube.store import open_cube, time_axis
from wqgeo.models.base import Forecaster
from wqgeo.windows.freshness import Freshness
from wqgeo.windows.panel import Panel
from wqgeo.windows.rain import Scenario
from wqgeo.windows.splits import validation_start
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.bulletin import Issued, publish
from wqgeo.workflows.degraded import update_what_works
from wqgeo.workflows.fitting import Fit, load_saved, model_folder, saved_record, study_model, study_panel, study_rules
from wqgeo.workflows.scenarios import SCENARIO_MODEL, rain_by_lead, scenario_notes
from wqgeo.workflows.study import Location, Study


@dataclass(frozen=True)
class _Plan:
    cube: xr.Dataset
    panel: Panel  # as it stood at the issue time, which is where it ends
    freshness: Freshness
    folder: Path | None = None  # of the model; none is needed if every station is stale
    fit: Fit | None = None


def _end_of_readings(study: Study, path: Location) -> int:
    cube = open_cube(path)
    observed = np.flatnonzero(cube[study.forecast.targets].notnull().to_dataarray().any(["variable", "station"]))
    if not len(observed):
        raise WqgeoError(
            f"{study.file}: too little data: the cube has no {listing(study.forecast.targets)}. Add readings."
        )
    return min(time_axis(cube).instant(int(observed[-1]) + 1), int(time.time()))


def _choose_model(study: Study, model: Forecaster, panel: Panel) -> tuple[Path, bool]:
    """The folder of the model to use, and whether it must be fitted first."""
    current = model_folder(study, model)
    # Replaying a day that the current model has already seen must not replace that model.
    for folder in (current, current.with_name(f"{model.name}-replay")):
        record = saved_record(study, model, folder)
        if record is None or not model.suits(record["details"], panel):
            return folder, True
        if (age := panel.axis.end - record["trained_until"]) >= 0:
            return folder, age > (study.forecast.retrain_after or age)
    return folder, True


def _plan(study: Study, model: Forecaster, instant: int | None, path: Location) -> _Plan:
    cube, whole = study_panel(study, path, model)
    study_rules(study, cube)
    issue = whole.axis.row(_end_of_readings(study, path) if instant is None else instant)
    if not 0 < issue < len(whole) + MAX_STEPS:
        raise WqgeoError(f"--as-of is before or far beyond the cube, which runs from {whole.describe(0, len(whole))}.")
    panel = whole.as_of(issue)
    freshness = Freshness.at(panel, issue, study.max_age)
    if not freshness.is_fresh.any():
        return _Plan(cube, panel, freshness)
    folder, needs_fit = _choose_model(study, model, panel)
    if not needs_fit:
        return _Plan(cube, panel, freshness, folder)
    with located(study.file):
        validation = validation_start(study.forecast.split, panel.axis, study.pipeline.zone, issue)
    return _Plan(cube, panel, freshness, folder, Fit(study, model, panel, validation, cube.attrs["generation"]))


def _predict(model: Forecaster, plan: _Plan, *, calibrate: bool) -> tuple[xr.Dataset, list[str]]:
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
    notes = []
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


def _explanation(model: Forecaster, plan: _Plan, forecast: xr.Dataset) -> pd.DataFrame | None:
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


def _issue(
    study: Study, as_of: Moment | None, scenario: str | None = None, *, tolerant: bool = False
) -> tuple[Path, str | None]:
    """The forecast's folder, and a message if every station was stale. A `tolerant` job outlives a failed input."""
    model, zone = study_model(study, SCENARIO_MODEL if scenario else None), study.pipeline.zone
    if model.looks_ahead and not scenario:
        raise WqgeoError(f"{study.file}: {model.name} must be told the coming rain. Use auto, or give --scenario.")
    with located("--as-of"):
        instant = model.task.clock.floor(parse_moment(as_of, zone)) if as_of else None
    verify = partial(_plan, study, model, instant)
    findings, notes = (
        update_what_works(study, verify, instant) if tolerant else (update_cube(study, verify, instant), [])
    )
    plan = verify(study.cube)
    if scenario:
        with located("--scenario"):
            by_lead = rain_by_lead(scenario, model.task.clock, plan.panel.axis.end, model.task.horizon)
        plan = replace(plan, panel=replace(plan.panel, coming_rain=(rain := Scenario(len(plan.panel), by_lead))))
        notes = scenario_notes(scenario, rain, plan.panel)
    forecast, weaknesses = _predict(model, plan, calibrate=study.forecast.calibrate)
    forecast = forecast.assign_attrs({"scenario": scenario} if scenario else {})
    explanation = _explanation(model, plan, forecast)
    folder = publish(
        study, Issued(plan.cube, plan.panel, plan.freshness, forecast, explanation, notes + weaknesses, findings)
    )
    if plan.folder:
        return folder, None
    seen = plan.freshness.time[~np.isnat(plan.freshness.time)]
    newest = f"the newest is from {format_moment(to_instants(seen).max(), zone)}" if len(seen) else "there is none"
    return folder, (
        f"every station is stale at {format_moment(plan.panel.axis.end, zone)}: no reading arrived within "
        f"{format_duration(study.max_age)} (forecast.max_age), and {newest}. All are marked "
        "no_data. Add newer readings, or forecast from an earlier time with --as-of."
    )


def forecast(
    pipeline: Location = DEFAULT_FILE,
    *,
    as_of: Moment | None = None,
    scenario: str | None = None,
    cube: Location | None = None,
    out: Location | None = None,
    overrides: Overrides = (),
) -> Path:
    """Forecast from the last step boundary at or before `as_of`, and return the forecast's folder.

    `as_of` defaults to the end of the readings. If no saved model suits, one is fitted on all the
    data before that time. A `scenario` such as ``"50mm tomorrow"`` assumes that rain, and is written
    under ``scenarios/``. See `wqgeo.build` for the other parameters.
    """
    folder, stale = _issue(Study.open(pipeline, out, overrides, cube), as_of, scenario)
    if stale:
        log.warning("%s", stale)
    return folder


def run(
    pipeline: Location = DEFAULT_FILE,
    *,
    as_of: Moment | None = None,
    cube: Location | None = None,
    out: Location | None = None,
    overrides: Overrides = (),
) -> Path:
    """The morning job: `forecast`, from now by default.

    If these settings have built before, an input that fails is left out, and the report says so.

    Raises
    ------
    StaleDataError
        If every station is stale. ``forecasts/latest`` then shows them all as ``no_data``.
    """
    folder, stale = _issue(Study.open(pipeline, out, overrides, cube), as_of or datetime.now(UTC), tolerant=True)
    if stale:
        raise StaleDataError(stale)
    return folder
