"""Comparing many models on identical windows."""

import re
from collections.abc import Sequence

import pandas as pd

from wqgeo.config.loading import DEFAULT_FILE, Overrides, override_pairs
from wqgeo.config.models import Entrant
from wqgeo.core.errors import WqgeoError, listing, located, suggestion
from wqgeo.core.progress import log
from wqgeo.core.publishing import publishing
from wqgeo.core.steps import format_duration
from wqgeo.core.tasks import on_scheduler
from wqgeo.evaluation.trials import Trial
from wqgeo.workflows.benchmark_plan import NAIVE, choose_entrants, entrant_model, given_options, plan_trials
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.fitting import study_task
from wqgeo.workflows.runs import read_run, run_file, run_missing
from wqgeo.workflows.slurm import write_array
from wqgeo.workflows.study import Items, Location, Study, listed

PROTOCOLS = ("strict", "paper")


def _share(shard: str | None) -> slice:
    if shard is None:
        return slice(None)
    parts = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", shard)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise WqgeoError(f"--shard: '{shard}' is not a share. Write I/N with I from 1 to N, such as 2/8.")
    return slice(int(parts[1]) - 1, None, int(parts[2]))


def _protocol_note(study: Study, protocol: str) -> str:
    if protocol == "strict":
        return "Strict protocol: each forecast used only what was available then, and only observed values are scored."
    cleaning = study.pipeline.benchmark.paper
    steps = {
        f"runs of one value for {format_duration(cleaning.constant_run or 1)} were removed": cleaning.constant_run,
        f"gaps were filled by {cleaning.fill} interpolation": cleaning.fill in ("linear", "lagrange"),
        f"values were clipped at {cleaning.winsorize} interquartile ranges": cleaning.winsorize,
    }
    note = "Paper protocol: networks have their paper presets, and latency is ignored."
    if done := [step for step, wanted in steps.items() if wanted]:
        note += f" In the whole record, {listing(done)}. That looks ahead, and the cleaned values are scored."
    return note


def _notes(study: Study, protocol: str, entrants: Sequence[Entrant], trials: Sequence[Trial]) -> list[str]:
    section, panel, rows = study.pipeline.benchmark, trials[0].panel, trials[0].rows
    units = "standard deviations of the training rows" if section.scale == "standardized" else "physical units"
    notes = [
        *filter(None, [study.attributes.get("simulated"), section.note]),
        _protocol_note(study, protocol),
        f"Training, validation and test have {rows.validation}, {rows.test - rows.validation} and "
        f"{rows.end - rows.test} rows of {format_duration(panel.axis.step)}; the test runs from "
        f"{panel.describe(rows.test, rows.end)}. Errors are in {units}.",
    ]
    for label in dict.fromkeys(trial.label for trial in trials if trial.model.looks_ahead):
        notes.append(f"{label} is an upper bound, not a forecast: it was given the rain that then fell.")
    by_settings: dict[str, list[str]] = {}
    for entrant in entrants:
        options = given_options(study, entrant, paper=protocol == "paper").items()
        settings = [f"{key} {value}" for key, value in options if key != "ablation" and value != protocol]
        by_settings.setdefault(", ".join(settings), []).append(entrant.title)
    return notes + [f"Set for {', '.join(titles)}: {text}." for text, titles in by_settings.items() if text]


def _collect(study: Study, protocol: str, entrants: Sequence[Entrant], trials: Sequence[Trial]) -> pd.DataFrame:
    from wqgeo.evaluation.comparison import compare
    from wqgeo.products.benchmark_charts import benchmark_charts
    from wqgeo.products.benchmark_tables import write_tables
    from wqgeo.products.drawing import plain_text, svg

    section, notes = study.pipeline.benchmark, _notes(study, protocol, entrants, trials)
    if not (finished := [trial for trial in trials if run_file(study, trial).exists()]):
        raise WqgeoError("no run of this benchmark has finished. Run it without --collect, with the same settings.")
    if len(finished) < len(trials):
        notes.insert(0, f"Incomplete: {len(trials) - len(finished)} of the {len(trials)} runs are missing.")
        log.warning("%s", notes[0])
    naive = [entrant.title for entrant in entrants if entrant.name in NAIVE]
    comparison = compare(((trial, read_run(study, trial)) for trial in finished), section, naive)
    remark = " ".join(filter(None, [study.attributes.get("simulated"), section.note]))
    labels = {"scale": section.scale, "protocol": protocol} | ({"note": remark} if remark else {})
    folder = study.out / "benchmark" / protocol
    with publishing(folder) as staging, plain_text():
        write_tables(staging, study.pipeline.name, comparison, section.metrics, notes, labels)
        for name, figure in benchmark_charts(comparison, section.metrics[0]):
            figure.suptitle(f"{study.pipeline.name}, {protocol} protocol. {remark}", fontsize=9, wrap=True)
            (staging / f"{name}.svg").write_bytes(svg(figure))
    summary = comparison.summary
    summary.attrs = {"folder": folder, "notes": notes}
    return summary


def benchmark(
    pipeline: Location = DEFAULT_FILE,
    *,
    models: Items = None,
    targets: Items = None,
    horizons: Items = None,
    seeds: Items = None,
    ablations: Items = None,
    protocol: str = "strict",
    dry_run: bool = False,
    shard: str | None = None,
    collect: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    slurm: int | None = None,
    cube: Location | None = None,
    out: Location | None = None,
    overrides: Overrides = (),
) -> pd.DataFrame:
    """Fit and score every model, target, horizon, seed and ablation, with the naive models, and write tables.

    Each finished run is kept, so a benchmark that was stopped or extended does only what is missing.

    Parameters
    ----------
    models, targets, horizons, seeds, ablations
        Lists, or text with commas. Default: those of the pipeline's ``benchmark`` section.
    protocol
        ``strict``, or ``paper`` to clean the whole record and train as the study's paper did.
    dry_run
        List the runs, and do none.
    shard
        ``"2/8"`` does the second of eight shares of the runs, and writes no tables.
    collect
        Write the tables from the runs that have finished, and do none.
    workers
        Processes that share this machine's GPUs and cores. Default: one for each GPU.
    scheduler
        The address of a dask.distributed scheduler whose workers see the same files. Default: the current client.
    slurm
        Build the cube, write a SLURM array of this many jobs, and do no run.

    Returns
    -------
    pandas.DataFrame
        A row for each target, horizon and model, as in ``summary.csv``; its ``attrs["folder"]`` holds
        the tables. With `dry_run`, `shard` or `slurm`, a row for each run, and whether it is done; with
        `slurm`, ``attrs["submit"]`` is the script to run.
    """
    if protocol not in PROTOCOLS:
        raise WqgeoError(f"unknown protocol '{protocol}'. {suggestion(protocol, PROTOCOLS)}")
    if collect and (shard or dry_run):
        raise WqgeoError("--collect writes the tables of all runs. Use it without --shard and --dry-run.")
    if slurm is not None and (slurm < 1 or collect or shard or scheduler or workers):
        raise WqgeoError("--slurm takes a number of jobs, and no --collect, --shard, --scheduler or --workers.")
    share, paper = _share(shard), protocol == "paper"
    lists = {"targets": targets, "horizons": horizons, "seeds": seeds, "ablations": ablations}
    given = {f"benchmark.{key}": listed(items) for key, items in lists.items() if items is not None}
    study = Study.open(pipeline, out, settings := dict(override_pairs(overrides)) | given, cube)
    with located(study.file):
        entrants = choose_entrants(study, listed(models))
        for entrant in entrants:
            entrant_model(study, entrant, study_task(study), paper=paper)

    with on_scheduler(scheduler):
        update_cube(study)
        trials = plan_trials(study, study.cube, entrants, paper=paper)[share]
        failures = [] if dry_run or collect or slurm else run_missing(study, entrants, trials, workers, paper=paper)
    if dry_run or shard or slurm:
        runs = [(*trial.names.values(), len(trial.issues), run_file(study, trial).exists()) for trial in trials]
        table = pd.DataFrame(runs, columns=["target", "horizon", "model", "seed", "windows", "done"])
    else:
        table = _collect(study, protocol, entrants, trials)
    if slurm and not dry_run:
        for trial in trials:
            trial.model.fetch()
        table.attrs["submit"] = write_array(study, listed(models), protocol, settings, min(slurm, len(trials)))
    if failures:
        raise WqgeoError(f"{len(failures)} of {len(trials)} runs failed, and the others are kept. {failures[0]}")
    return table
