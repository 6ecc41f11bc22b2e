"""Doing the runs of benchmarks and searches. Each result is a file, which any worker may write."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from wqgeo.config.models import Entrant
from wqgeo.core.errors import WqgeoError, reading
from wqgeo.core.progress import log
from wqgeo.core.publishing import publishing_file
from wqgeo.core.tasks import as_finished, current_client
from wqgeo.evaluation.trials import Trial
from wqgeo.workflows.benchmark_plan import plan_trials
from wqgeo.workflows.study import Study
from wqgeo.workflows.workers import ONE_RUN, worker_environments


def run_file(study: Study, trial: Trial) -> Path:
    return study.out / "benchmark" / "runs" / f"{trial.key}.parquet"


def read_run(study: Study, trial: Trial) -> pd.DataFrame:
    with reading(file := run_file(study, trial), "a run's result; delete it to do the run again"):
        return pd.read_parquet(file)


def run_once(study: Study, trial: Trial) -> None:
    """Do the run, unless its result is there."""
    with ONE_RUN:
        if not (file := run_file(study, trial)).exists():
            result = trial.run()
            with publishing_file(file) as staging:
                result.to_parquet(staging)


def _title(trial: Trial) -> str:
    return "{model} on {target} at horizon {horizon}, seed {seed}".format(**trial.names)


def _attempt(study: Study, trial: Trial) -> WqgeoError | None:
    log.info("Running %s", _title(trial))
    try:
        run_once(study, trial)
    except WqgeoError as error:
        return error
    return None


_planned: dict[str, Trial] = {}  # in a worker, by key


def _attempt_elsewhere(study: Study, entrants: Sequence[Entrant], paper: bool, key: str) -> WqgeoError | None:
    """A worker is sent no data: it reads the cube, once for all its runs."""
    with ONE_RUN:
        if key not in _planned:
            _planned.clear()
            _planned.update({trial.key: trial for trial in plan_trials(study, study.cube, entrants, paper=paper)})
        trial = _planned.get(key)
    if trial is None:
        return WqgeoError("a worker sees another cube or version of wqgeo. Give all of them the same, and run again.")
    return _attempt(study, trial)


def run_missing(
    study: Study, entrants: Sequence[Entrant], trials: Sequence[Trial], workers: int | None, *, paper: bool
) -> list[str]:
    """Do the runs that have no result yet, and say which failed. One failure does not stop the others."""
    missing = list({trial.key: trial for trial in trials if not run_file(study, trial).exists()}.values())
    environments = worker_environments(workers, uses_gpus=any(trial.model.may_use_gpu for trial in missing))
    tasks = [
        partial(_attempt_elsewhere, study, entrants, paper, trial.key)
        if environments or current_client()
        else partial(_attempt, study, trial)
        for trial in missing
    ]
    failures = []
    for done, (index, error) in enumerate(as_finished(tasks, environments), 1):
        if error:
            failures.append(f"{_title(missing[index])}: {error}")
            log.warning("%s", failures[-1])
        else:
            log.info("Finished %d of %d: %s", done, len(missing), _title(missing[index]))
    return failures
