"""Scoring models on the past."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.config.pipeline import count_steps
from wqgeo.core.errors import WqgeoError, located
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.publishing import locked, publishing_file
from wqgeo.core.spreadsheets import write_csv
from wqgeo.core.steps import Moment, parse_moment
from wqgeo.evaluation.backtests import replay
from wqgeo.evaluation.scores import COLUMNS
from wqgeo.models.registry import BASELINES
from wqgeo.windows.panel import Panel
from wqgeo.windows.splits import scored_issues, split_rows, validation_start
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.fitting import Fit, load_saved, model_folder, study_model, study_panel
from wqgeo.workflows.study import Location, Study, listed, station_labels


def _test_rows(study: Study, panel: Panel, start: int | None) -> tuple[int, int, int]:
    """The rows at which validation begins, the test begins and the test ends."""
    split, zone = study.forecast.split, study.pipeline.zone
    if start is None:
        rows = split_rows(split, panel.axis, zone)
        return rows.validation, rows.test, rows.end
    if not 0 < (first := panel.axis.row(start)) < len(panel):
        raise WqgeoError(f"--from must lie within the cube, which runs from {panel.describe(0, len(panel))}.")
    return validation_start(split, panel.axis, zone, first), first, len(panel)


def _comparable_scores(folder: Path, setup: str, replaced: Sequence[str]) -> list[pd.DataFrame]:
    """Earlier scores of other models on the same cube and issue times."""
    if not (folder / "scores.csv").exists():
        return []
    earlier = pd.read_csv(folder / "scores.csv", dtype=dict.fromkeys(COLUMNS[:-2], str), keep_default_na=False)
    kept = []
    for name, rows in earlier.groupby("model", sort=False):
        if name not in replaced and (file := folder / f"{name}.nc").exists():
            with xr.open_dataset(file) as forecast:
                kept += [rows] if forecast.attrs.get("setup") == setup else []
    return kept


def backtest(
    pipeline: Location = DEFAULT_FILE,
    *,
    models: str | Sequence[str] | None = None,
    start: Moment | None = None,
    every: str | int = 1,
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

    Returns
    -------
    pandas.DataFrame
        The long table of these models' scores, which is also in ``backtest/scores.csv``.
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
        dataset, panel = study_panel(study, path)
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
    setup = fingerprint(fits[0].identity, issues, task.targets, task.horizon, task.clock.step)
    labels = {"coords": station_labels(dataset), "attrs": study.attributes | {"setup": setup}}
    folder = study.out / "backtest"
    tables = []
    with ExitStack() as pending:  # nothing is replaced unless every model succeeds
        for fit in fits:
            if fit.is_saved(saved := model_folder(study, fit.model)):
                load_saved(fit.model, saved)
            else:
                fit.run()
            file = pending.enter_context(publishing_file(folder / f"{fit.model.name}.nc"))
            tables.append(replay(fit.model, panel, issues, file, labels))
        with locked(folder):
            file = pending.enter_context(publishing_file(folder / "scores.csv"))
            write_csv(pd.concat([*_comparable_scores(folder, setup, names), *tables]), file)
            pending.close()
    return pd.concat(tables, ignore_index=True)
