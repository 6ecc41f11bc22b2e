"""Searching a model's options with Optuna, without reading the test rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
import yaml

from wqgeo.config.loading import DEFAULT_FILE, Overrides, override_pairs
from wqgeo.config.pipeline import count_steps
from wqgeo.config.tuning import Range
from wqgeo.core.errors import WqgeoError, located
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.progress import log
from wqgeo.core.publishing import publishing_file
from wqgeo.core.spreadsheets import write_csv
from wqgeo.core.tasks import as_finished, current_client, on_scheduler
from wqgeo.evaluation.scores import headline
from wqgeo.evaluation.trials import Trial
from wqgeo.models.base import Forecaster
from wqgeo.models.registry import create_model, is_network
from wqgeo.windows.panel import Panel
from wqgeo.windows.splits import Boundaries, scored_issues, split_rows, thinned, validation_start
from wqgeo.workflows.benchmark_plan import NAIVE, data_key, run_key
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.fitting import study_model, study_panel, study_task
from wqgeo.workflows.runs import read_run, run_once
from wqgeo.workflows.study import Location, Study
from wqgeo.workflows.workers import worker_environments

SCORED_ISSUES = 400
NETWORK_SPACE = {
    "learning_rate": Range(low=3e-4, high=2e-2, log=True),
    "weight_decay": Range(low=1e-3, high=0.5, log=True),
    "dropout": Range(low=0.0, high=0.3),
}


def _optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise WqgeoError('tune needs the `tune` extra: pip install ".[tune]" in a clone.') from None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna


def _space(study: Study) -> dict[str, Range]:
    if study.pipeline.tune.space:
        return study.pipeline.tune.space
    model = study_model(study)
    if model.name in NAIVE:
        raise WqgeoError(f"{study.file}: tune.space: {model.name} has no usual search. List the options to try.")
    lookbacks = Range(choices=sorted({max(1, model.lookback // 2), model.lookback, 2 * model.lookback}))
    known = type(model.options).model_fields if is_network(model.name) else ()
    return {"lookback": lookbacks} | {name: values for name, values in NETWORK_SPACE.items() if name in known}


def _draw(trial: Any, name: str, values: Range) -> Any:
    if values.choices:
        return trial.suggest_categorical(name, values.choices)
    whole = isinstance(values.low, int) and isinstance(values.high, int)
    return (trial.suggest_int if whole else trial.suggest_float)(name, values.low, values.high, log=values.log)


@dataclass(frozen=True)
class _Search:
    """Each trial is fitted on the training rows alone, and scored on the validation rows."""

    study: Study
    space: dict[str, Range]

    @cached_property
    def data(self) -> tuple[xr.Dataset, Panel, Boundaries, str]:
        study, split = self.study, self.study.forecast.split
        cube, panel = study_panel(study, study.cube, study_model(study), *map(self.model, self.corners))
        with located(study.file):
            outer = split_rows(split, panel.axis, study.pipeline.zone)
            inner = validation_start(split, panel.axis, study.pipeline.zone, outer.validation)
        panel, rows = panel.as_of(outer.test), Boundaries(inner, outer.validation, outer.test)
        return cube, panel, rows, data_key(panel, rows, f"a sample of {SCORED_ISSUES}")

    @property
    def corners(self) -> list[dict[str, Any]]:
        """Each choice and bound, with the other options as the pipeline has them."""
        return [{name: value} for name, x in self.space.items() for value in x.choices or (x.low, x.high)]

    def model(self, settings: dict[str, Any]) -> Forecaster:
        study, task, options = self.study, study_task(self.study), dict(settings)
        with located(study.file):
            if "lookback" in options:
                with located("tune.space.lookback"):
                    task = replace(task, lookback=count_steps(str(options.pop("lookback")), task.clock.step))
                    if not task.lookback:
                        raise WqgeoError("must be at least one step.")
            options, name = study.forecast.model.options | options, study.forecast.model.name
            return create_model(name, task, options, folder=study.file.parent, cache=study.cache, place="tune.space")

    def trial(self, settings: dict[str, Any]) -> Trial:
        (cube, panel, rows, data), model = self.data, self.model(settings)
        with located(self.study.file):
            issues = thinned(scored_issues(panel, rows.test, rows.end, model.task.horizon, 1), SCORED_ISSUES)
        calibrate = self.study.forecast.calibrate
        key = run_key(self.study, cube, model, panel, data, calibrate=calibrate)
        return Trial(model.name, model, panel, rows, issues, calibrate, key)

    def score(self, settings: dict[str, Any]) -> dict[str, float]:
        run_once(self.study, trial := self.trial(settings))
        scores = read_run(self.study, trial)
        return {"crps": float(headline(scores)["crps"].mean()), "seconds": scores.attrs["seconds"]}

    def journal(self) -> Any:
        """Other data, settings or ranges begin another search. A file, unlike SQLite, is safe on a shared disk."""
        optuna, ranges = _optuna(), {name: values.model_dump() for name, values in self.space.items()}
        file = self.study.out / "tune" / "journals" / f"{fingerprint(self.trial({}).key, ranges)}.log"
        file.parent.mkdir(parents=True, exist_ok=True)
        storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(file)))
        return optuna.create_study(storage=storage, study_name="wqgeo", direction="minimize", load_if_exists=True)


def _finished(journal: Any) -> list[Any]:
    return [trial for trial in journal.get_trials(deepcopy=False) if trial.state.is_finished()]


def _work(study: Study, space: dict[str, Range]) -> None:
    """Try settings until there are enough, counting those of every other worker."""
    optuna, search = _optuna(), _Search(study, space)
    journal = search.journal()
    while len(_finished(journal)) < study.pipeline.tune.trials:
        trial = journal.ask()
        # Seeded by the trial, so that neither a restart nor a second worker repeats the first draws.
        seed = np.random.default_rng([study.forecast.seed, trial.number]).integers(2**32)
        journal.sampler = optuna.samplers.TPESampler(seed=int(seed))
        settings = {name: _draw(trial, name, values) for name, values in space.items()}
        try:
            result = search.score(settings)
        except WqgeoError as error:
            trial.set_user_attr("error", str(error))
            journal.tell(trial, state=optuna.trial.TrialState.FAIL)
            log.warning("Trial %d failed: %s", trial.number + 1, error)
        else:
            trial.set_user_attr("seconds", result["seconds"])
            journal.tell(trial, result["crps"])
            log.info("Trial %d: validation CRPS %.4f with %s", trial.number + 1, result["crps"], settings)


def tune(
    pipeline: Location = DEFAULT_FILE,
    *,
    trials: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cube: Location | None = None,
    out: Location | None = None,
    overrides: Overrides = (),
) -> pd.DataFrame:
    """Search the options of the pipeline's model, and write ``tune/trials.csv`` and ``tune/best.yaml``.

    A search that was stopped, or is given more `trials`, goes on. The same call on other machines that
    see the output folder joins it. See `wqgeo.benchmark` for `workers` and `scheduler`.

    Returns
    -------
    pandas.DataFrame
        A row for each trial, the best first; trial 0 is the pipeline as it is. ``attrs["best"]`` holds
        the best settings, as `overrides` for the other functions.
    """
    count = {} if trials is None else {"tune.trials": trials}
    study = Study.open(pipeline, out, dict(override_pairs(overrides)) | count, cube)
    _optuna()
    search = _Search(study, space := _space(study))
    models = [search.model(settings) for settings in ({}, *search.corners)]
    with on_scheduler(scheduler):
        update_cube(study)
        rows = [{"trial": 0, **search.score({})}]
        journal, environments = search.journal(), worker_environments(workers, uses_gpus=models[0].may_use_gpu)
        wanted = study.pipeline.tune.trials - len(_finished(journal))
        offered = len(client.nthreads()) if (client := current_client()) else len(environments)
        tasks = [partial(_work, study, space)] * min(wanted, workers or offered or 1)
        for _, error in as_finished(tasks, environments):
            if error:
                raise error
    rows += [
        {"trial": trial.number + 1, "crps": trial.value, **trial.params, **trial.user_attrs}
        for trial in _finished(journal)
    ]
    table = pd.DataFrame(rows, dtype=object).reindex(columns=["trial", "crps", *space, "seconds", "error"])
    table = table.astype({"trial": int, "crps": float, "seconds": float}).sort_values("crps", kind="stable")
    if np.isnan(table["crps"]).sum() == len(table) - 1:
        raise WqgeoError(f"every trial failed. The first: {table['error'].iloc[1]}")
    best = table.iloc[0][list(space)].dropna().to_dict()
    choice, folder = study.forecast.model, study.out / "tune"
    section = {key: best.pop(key) for key in ("lookback",) if key in best}
    with publishing_file(folder / "trials.csv") as staging:
        write_csv(table, staging)
    with publishing_file(folder / "best.yaml") as staging:
        text = {"forecast": section | {"model": {"name": choice.name} | choice.options | best}}
        staging.write_text(yaml.safe_dump(text, sort_keys=False, allow_unicode=True), encoding="utf-8")
    settings = {f"forecast.{key}": value for key, value in section.items()}
    table = table.reset_index(drop=True)
    table.attrs = {"folder": folder, "best": settings | {f"forecast.model.{key}": value for key, value in best.items()}}
    return table
