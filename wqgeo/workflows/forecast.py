"""Issuing a forecast, by hand or as the morning job."""

from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from functools import partial
from pathlib import Path

import numpy as np

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.core.errors import StaleDataError, WqgeoError, located
from wqgeo.core.progress import log
from wqgeo.core.steps import (
    Moment,
    format_duration,
    format_moment,
    parse_moment,
    to_instants,
)
from wqgeo.windows.rain import Scenario
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.bulletin import Issued, publish
from wqgeo.workflows.degraded import update_what_works
from wqgeo.workflows.fitting import study_model
from wqgeo.workflows.issuing import explain, measured_series, plan_forecast, predict
from wqgeo.workflows.scenarios import SCENARIO_MODEL, rain_by_lead, scenario_notes
from wqgeo.workflows.study import Location, Study

DAYS_AGO = {"today": 0, "yesterday": 1}


def _instant(as_of: Moment, zone: tzinfo) -> int:
    word = str(as_of).strip().lower()
    if word in DAYS_AGO:
        as_of = datetime.now(zone).date() - timedelta(DAYS_AGO[word])
    with located("--as-of"):
        return parse_moment(datetime.now(zone) if word == "now" else as_of, zone)


def _issue(
    study: Study, as_of: Moment | None, scenario: str | None = None, *, tolerant: bool = False
) -> tuple[Path, str | None]:
    """The forecast's folder, and a message if every station was stale. A `tolerant` job outlives a failed input."""
    model, zone = study_model(study, SCENARIO_MODEL if scenario else None), study.pipeline.zone
    if model.looks_ahead and not scenario:
        raise WqgeoError(f"{study.file}: {model.name} must be told the coming rain. Use auto, or give --scenario.")
    instant = model.task.clock.floor(_instant(as_of, zone)) if as_of else None
    verify = partial(plan_forecast, study, model, instant)
    findings, notes = (
        update_what_works(study, verify, instant) if tolerant else (update_cube(study, verify, instant), [])
    )
    plan = verify(study.cube, is_degraded=bool(notes))
    if scenario:
        with located("--scenario"):
            by_lead = rain_by_lead(scenario, model.task.clock, plan.panel.axis.end, model.task.horizon)
        plan = replace(plan, panel=replace(plan.panel, coming_rain=Scenario(len(plan.panel), by_lead)))
        notes = scenario_notes(by_lead, plan.panel, zone)
    forecast, weaknesses = predict(model, plan, calibrate=study.forecast.calibrate)
    forecast = forecast.assign_attrs({"scenario": scenario} if scenario else {})
    explanation, measured = explain(model, plan, forecast), measured_series(model, plan)
    folder = publish(
        study,
        Issued(plan.cube, plan.panel, plan.freshness, measured, forecast, explanation, notes + weaknesses, findings),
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

    `as_of` is an ISO time, ``now``, ``today`` or ``yesterday``; by default, the end of the readings. If
    no saved model suits, one is fitted on all the data before that time. A `scenario` such as
    ``"50mm tomorrow"`` assumes that rain, and is written under ``scenarios/``. See `wqgeo.build`
    for the other parameters.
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
    folder, stale = _issue(Study.open(pipeline, out, overrides, cube), as_of or "now", tolerant=True)
    if stale:
        raise StaleDataError(stale)
    return folder
