"""Publishing a forecast: its alerts, its files and its report."""

import re
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.core.progress import log
from wqgeo.core.publishing import publishing
from wqgeo.core.steps import DAY, format_moment
from wqgeo.evaluation.alerts import Rule
from wqgeo.evaluation.record import issued_record
from wqgeo.evaluation.scores import POOLED
from wqgeo.products.files import read_alerts, write_forecast_files
from wqgeo.products.outlook import list_alerts, with_status
from wqgeo.products.report import Bulletin, write_report
from wqgeo.products.situation import Situation
from wqgeo.products.tables import station_table
from wqgeo.windows.freshness import Freshness
from wqgeo.windows.panel import Panel
from wqgeo.workflows.fitting import study_rules, study_task
from wqgeo.workflows.panels import IMAGE_GRID
from wqgeo.workflows.situation import backtest_skill, read_situation
from wqgeo.workflows.study import Study, station_labels

HISTORY_HORIZONS = 3  # how much of the past the report shows
RECORDED_FORECASTS = 30


@dataclass(frozen=True)
class Issued:
    cube: xr.Dataset
    panel: Panel  # as it stood at the issue time, which is where it ends
    freshness: Freshness
    measured: np.ndarray  # (station, target)
    forecast: xr.Dataset
    explanation: pd.DataFrame | None
    degraded: list[str]
    findings: list[str]


def _late_rain(study: Study, situation: Situation, panel: Panel) -> list[str]:
    grid = study.pipeline.grids.get(IMAGE_GRID)
    if grid is None or grid.is_forecast:
        return []
    if situation.rain is None:
        return (
            []
            if panel.has_frames(len(panel) - 7 * DAY // panel.axis.step, len(panel))
            else ["No rain data has arrived for a week."]
        )
    interval = grid.interval if isinstance(grid.interval, int) else DAY
    if panel.axis.end - situation.rain.axis.end < grid.latency + max(interval, panel.axis.step) + panel.axis.step:
        return []
    return [f"The rain data are late: they end at {format_moment(situation.rain.axis.end, situation.zone)}."]


def _limits(rules: Sequence[Rule]) -> dict[str, tuple[tuple[str, str], np.ndarray]]:
    """For each variable that has a rule, each rule's limit at the stations to which it applies."""
    return {
        f"{name}_limit": (
            ("rule", "station"),
            np.array([np.where(rule.applies & (rule.section.variable == name), rule.limit, np.nan) for rule in rules]),
        )
        for name in dict.fromkeys(rule.section.variable for rule in rules)
    }


def _folder(study: Study, forecast: xr.Dataset, stamp: str) -> Path:
    if "scenario" not in forecast.attrs:
        return study.out / "forecasts" / stamp
    words = re.findall(r"\w+(?:\.\w+)?", forecast.attrs["scenario"].lower())
    return study.out / "scenarios" / "-".join([stamp, *words])[:120]


def publish(study: Study, issued: Issued) -> Path:
    panel, zone = issued.panel, study.pipeline.zone
    stamp = f"{datetime.fromtimestamp(panel.axis.end, UTC):%Y%m%dT%H%M%SZ}"
    # By issue time and not by `latest`, so that running a morning again gives the same states.
    earlier = sorted(path.parent for path in study.out.glob("forecasts/*T*Z/alerts.json") if path.parent.name < stamp)
    forecast = issued.forecast.assign_coords(station_labels(issued.cube)).assign_attrs(study.attributes)
    rules = study_rules(study, issued.cube)
    alerts = list_alerts(forecast, rules, issued.freshness, read_alerts(earlier[-1] if earlier else None))
    forecast = with_status(forecast, alerts, issued.freshness, issued.measured)

    situation = read_situation(
        study, issued.cube, len(panel), HISTORY_HORIZONS * forecast.sizes["lead"], issued.findings
    )
    situation = replace(
        situation,
        stations=situation.stations.assign(**station_table(forecast)[["status", "last_observed", "method"]]),
        recent=situation.recent.assign(_limits(rules)).assign_attrs(forecast.attrs),
    )
    degraded = [*issued.degraded, *_late_rain(study, situation, panel)]
    files = [path / "forecast.nc" for path in earlier[-RECORDED_FORECASTS:]]
    record = issued_record(list(filter(Path.exists, files)), panel, study_task(study))
    skill = backtest_skill(study)
    bulletin = Bulletin(forecast, alerts, rules, degraded, record, skill[skill["station"] == POOLED])

    folder, is_real = _folder(study, forecast, stamp), "scenario" not in forecast.attrs
    with publishing(folder.with_name("latest")) if is_real else nullcontext() as latest, publishing(folder) as staging:
        write_forecast_files(staging, situation, bulletin, issued.explanation)
        write_report(staging / "report.html", situation, bulletin)
        if latest:  # copies, not links: a GIS that saves a style into one GeoPackage must not change the other
            shutil.copytree(staging, latest, dirs_exist_ok=True)

    for note in degraded:
        log.warning("%s", note)
    summary = ", ".join(f"{count} {status}" for status, count in situation.stations["status"].value_counts().items())
    log.info("Forecast from %s; stations: %s", format_moment(panel.axis.end, zone), summary)
    return folder
