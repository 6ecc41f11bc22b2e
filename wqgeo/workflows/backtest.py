"""Scoring models on the past."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.config.pipeline import count_steps
from wqgeo.core.errors import WqgeoError, located
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.progress import log
from wqgeo.core.publishing import locked, publishing_file
from wqgeo.core.spreadsheets import write_csv
from wqgeo.core.steps import Moment, parse_moment
from wqgeo.evaluation.alerts import Verification, describe_records
from wqgeo.evaluation.backtests import Replay
from wqgeo.evaluation.skill import WITHOUT_RAIN, WITHOUT_RAIN_FORECAST, skill_table, statements
from wqgeo.models.base import Forecaster
from wqgeo.models.registry import BASELINES, create_model
from wqgeo.windows.panel import Panel
from wqgeo.windows.splits import scored_issues, split_rows, validation_start
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.fitting import Fit, load_saved, model_folder, study_model, study_panel, study_rules
from wqgeo.workflows.study import Location, Study, listed, station_labels

LABELS = ("model", "target", "variable", "station", "lead")  # text, though they may look like numbers


def _test_rows(study: Study, panel: Panel, start: int | None) -> tuple[int, int, int]:
    """The rows at which validation begins, the test begins and the test ends."""
    split, zone = study.forecast.split, study.pipeline.zone
    if start is None:
        rows = split_rows(split, panel.axis, zone)
        return rows.validation, rows.test, rows.end
    if not 0 < (first := panel.axis.row(start)) < len(panel):
        raise WqgeoError(f"--from must lie within the cube, which runs from {panel.describe(0, len(panel))}.")
    return validation_start(split, panel.axis, zone, first), first, len(panel)


def _comparable_rows(file: Path, setup: str, replaced: Sequence[str]) -> list[pd.DataFrame]:
    """A table's earlier rows, of other models on the same cube and issue times."""
    if not file.exists():
        return []
    earlier = pd.read_csv(file, dtype=dict.fromkeys(LABELS, str), keep_default_na=False, na_values=[""])
    kept = []
    for name, rows in earlier.groupby("model", sort=False):
        if name not in replaced and (forecasts := file.with_name(f"{name}.nc")).exists():
            with xr.open_dataset(forecasts) as forecast:
                kept += [rows] if forecast.attrs.get("setup") == setup else []
    return kept


def _controls(fit: Fit, panel: Panel) -> Iterator[tuple[str, Forecaster, Panel]]:
    """The same model, to be fitted again without the rain that it uses."""
    model = fit.model
    if model.looks_ahead:  # without rain it is plain `auto`
        model = create_model("auto", model.task, {"effort": model.options.effort})
    if fit.model.uses_rain:
        yield WITHOUT_RAIN, model.rainless(), panel.without_rain()
    if model.reads_coming_rain and panel.coming_rain and model is fit.model:
        yield WITHOUT_RAIN_FORECAST, study_model(fit.study, model.name), replace(panel, coming_rain=None)


def _reference_errors(fit: Fit, model: Forecaster, panel: Panel, replay: Replay) -> np.ndarray:
    with located(fit.study.file):
        model.fit(panel.as_of(len(fit.panel)), fit.validation)
    return replay(model, panel)[1]


def backtest(
    pipeline: Location = DEFAULT_FILE,
    *,
    models: str | Sequence[str] | None = None,
    start: Moment | None = None,
    every: str | int = 1,
    controls: bool = True,
    cube: Location | None = None,
    out: Location | None = None,
    overrides: Overrides = (),
) -> pd.DataFrame:
    """Fit models on what precedes `start`, forecast from then on, and score the observed values.

    Parameters
    ----------
    models
        Names, as a list or joined by commas. Default: the pipeline's model and the baselines.
    start
        The first issue time (``--from`` on the command line). Default: the start of the test split.
    every
        The time, or the number of steps, between issue times.
    controls
        Fit each model that uses rain again without it, to tell whether rain helped.

    Returns
    -------
    pandas.DataFrame
        The long table of these models' scores, which is also in ``backtest/scores.csv``.
        ``attrs["statements"]`` sums up ``skill.csv`` and ``alerts.csv`` in words.
    """
    study = Study.open(pipeline, out, overrides, cube)
    names = list(dict.fromkeys(listed(models) or [study.forecast.model.name, *BASELINES]))
    forecasters = [study_model(study, name) for name in names]
    task = forecasters[0].task
    with located("--from"):
        instant = parse_moment(start, study.pipeline.zone) if start else None
    with located("--every"):
        if not (stride := count_steps(str(every), task.clock.step)):
            raise WqgeoError("must be at least one step.")

    def plan(path: Location) -> tuple[xr.Dataset, Panel, np.ndarray, list[Fit]]:
        dataset, panel = study_panel(study, path, *forecasters)
        with located(study.file):
            validation, first, end = _test_rows(study, panel, instant)
            issues = scored_issues(panel, first, end, task.horizon, stride)
            for model in forecasters:
                model.require_inputs(panel, first, end, "test")
        past = panel.as_of(first)
        fits = [Fit(study, model, past, validation, dataset.attrs["generation"]) for model in forecasters]
        return dataset, panel, issues, fits

    update_cube(study, plan)
    dataset, panel, issues, fits = plan(study.cube)
    calibrate, folder = study.forecast.calibrate, study.out / "backtest"
    setup = fingerprint(
        fits[0].identity, issues, task.targets, task.horizon, task.clock.step, calibrate, study.pipeline.alerts
    )
    replay = Replay(
        issues, calibrate, {"coords": station_labels(dataset), "attrs": study.attributes | {"setup": setup}}
    )
    tables, errors, skills, records, rules = [], {}, [], [], study_rules(study, dataset)
    with ExitStack() as pending:  # nothing is replaced unless every model succeeds
        for fit in fits:
            if fit.is_saved(saved := model_folder(study, fit.model)):
                load_saved(fit.model, saved)
            else:
                fit.run()
            file = pending.enter_context(publishing_file(folder / f"{fit.model.name}.nc"))
            alerts = Verification(rules, panel, study.max_age)
            sheet, errors[fit.model.name] = replay(fit.model, panel, file, alerts)
            records.append(alerts.table(fit.model.name))
            tables.append(sheet.table())
        naive = {
            name: errors[name]
            if name in errors
            else _reference_errors(fits[0], study_model(study, name), panel, replay)
            for name in BASELINES
        }
        for fit in fits:
            references = {name: sums for name, sums in naive.items() if name != fit.model.name}
            for label, twin, reduced in _controls(fit, panel) if controls else ():
                log.info("Fitting %s %s", fit.model.name, label)
                references[label] = _reference_errors(fit, twin, reduced, replay)
            for reference, sums in references.items():
                table = skill_table(errors[fit.model.name], sums, panel.targets, panel.stations)
                skills.append(table.assign(model=fit.model.name, reference=reference)[["model", "reference", *table]])
        with locked(folder):
            for name, parts in (("scores.csv", tables), ("skill.csv", skills), ("alerts.csv", records)):
                rows = pd.concat([*_comparable_rows(folder / name, setup, names), *parts])
                write_csv(rows, pending.enter_context(publishing_file(folder / name)))
            pending.close()
    scores, skill = pd.concat(tables, ignore_index=True), pd.concat(skills)
    told = [name for name in names if name not in BASELINES] or names
    scores.attrs["statements"] = statements(skill[skill["model"].isin(told)]) + describe_records(
        pd.concat(records), told
    )
    return scores
