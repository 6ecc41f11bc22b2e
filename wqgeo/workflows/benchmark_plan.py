"""From a pipeline's `benchmark` section to its list of runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import xarray as xr

from wqgeo.config.models import Entrant
from wqgeo.config.pipeline import count_steps
from wqgeo.core.errors import WqgeoError, located, suggestion
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.version import VERSION
from wqgeo.evaluation.trials import Trial
from wqgeo.models.base import Forecaster, Task
from wqgeo.models.registry import BASELINES, MODELS, VARIANTS, create_model, is_network
from wqgeo.windows.cleaning import clean_record
from wqgeo.windows.panel import Panel
from wqgeo.windows.splits import Boundaries, scored_issues, split_rows
from wqgeo.workflows.fitting import data_settings, study_panel, study_task
from wqgeo.workflows.study import Location, Study

NAIVE = (*BASELINES, "seasonal_mean")


def _ablated(entrants: Sequence[Entrant], wanted: Sequence[str]) -> Iterator[Entrant]:
    """Each entrant, followed by those of the wanted ablations that it has."""
    offered = {
        entrant.title: MODELS.load(entrant.name).Options.ABLATIONS
        for entrant in entrants
        if is_network(entrant.name) and entrant.name not in VARIANTS and "ablation" not in entrant.options
    }
    known = [name for names in offered.values() for name in names]
    for name in wanted:
        if name not in known and not (name == "all" and known):
            advice = suggestion(name, ["all", *known]) if known else "These models have none."
            raise WqgeoError(f"benchmark.ablations: no model here has the ablation '{name}'. {advice}")
    for entrant in entrants:
        yield entrant
        for name in offered.get(entrant.title, ()):
            if name in wanted or "all" in wanted:
                yield entrant.model_copy(update={"label": f"{entrant.title} {name}", "ablation": name})


def choose_entrants(study: Study, names: Sequence[str]) -> list[Entrant]:
    """The named entries or models, or else the pipeline's; then their ablations, and always the naive models."""
    section, choice = study.pipeline.benchmark, study.forecast.model
    own = Entrant(name=choice.name, **choice.options)
    listed = {entrant.title: entrant for entrant in (own, *section.models)}
    chosen = [listed.get(name, Entrant(name=name)) for name in dict.fromkeys(names)] or section.models or [own]
    titles = [entrant.title for entrant in chosen]
    return [*_ablated(chosen, section.ablations), *(Entrant(name=name) for name in NAIVE if name not in titles)]


def given_options(study: Study, entrant: Entrant, *, paper: bool) -> dict[str, object]:
    section = study.pipeline.benchmark
    if not is_network(entrant.name):
        return entrant.options
    return ({"preset": "paper"} | section.paper.options if paper else {}) | section.options | entrant.options


def entrant_model(study: Study, entrant: Entrant, task: Task, *, paper: bool) -> Forecaster:
    options, place = given_options(study, entrant, paper=paper), f"benchmark.models.{entrant.title}"
    return create_model(entrant.name, task, options, folder=study.file.parent, cache=study.cache, place=place)


def data_key(panel: Panel, rows: Boundaries, stride: int | str) -> str:
    """From the values and not the files, so that every machine of a cluster finds the same."""
    return fingerprint(VERSION, panel.values, panel.available, panel.stations, panel.axis, rows, stride)


def run_key(study: Study, cube: xr.Dataset, model: Forecaster, panel: Panel, data: str, *, calibrate: bool) -> str:
    reads_grids = model.needs_frames or (model.reads_coming_rain and panel.coming_rain)
    grids = (cube.attrs["generation"], data_settings(study, model)) if reads_grids else None
    graph = (panel.links, panel.positions) if model.needs_links else None
    return fingerprint(data, model.settings, grids, graph, calibrate)


def plan_trials(study: Study, path: Location, entrants: Sequence[Entrant], *, paper: bool) -> list[Trial]:
    """Every run, checked against the data, so that a mistake shows before hours are spent."""
    section, usual = study.pipeline.benchmark, study_task(study)
    targets = tuple(dict.fromkeys(section.targets)) or usual.targets
    horizons = dict.fromkeys(count_steps(span, usual.clock.step) for span in section.horizons) or [usual.horizon]
    seeds, stride = list(dict.fromkeys(section.seeds)) or [usual.seed], count_steps(section.every, usual.clock.step)
    models = [entrant_model(study, entrant, usual, paper=paper) for entrant in entrants]
    cube, record = study_panel(study, path, *models, targets=targets)
    calibrate = study.forecast.calibrate and not paper
    trials = []
    with located(study.file):
        rows = split_rows(study.forecast.split, record.axis, study.pipeline.zone)
        record = clean_record(record, section.paper, rows.validation) if paper else record
        for group in [targets] if section.together else [(target,) for target in targets]:
            views = {}
            for everything in {model.reads_everything for model in models}:
                inputs = sorted(record.variables) if everything else usual.inputs
                panel = record.narrow(list(dict.fromkeys([*group, *inputs])), len(group))
                views[everything] = panel, panel.as_of(rows.test), data_key(panel, rows, stride)
            for horizon, entrant in product(horizons, entrants):
                issues = scored_issues(record, rows.test, rows.end, horizon, stride)
                for seed in seeds[:1] if entrant.name in NAIVE else seeds:
                    task = replace(usual, targets=group, horizon=horizon, seed=seed)
                    model = entrant_model(study, entrant, task, paper=paper)
                    panel, past, data = views[model.reads_everything]
                    if seed == seeds[0]:
                        model.require_data(past, rows.validation)
                        model.require_inputs(panel, rows.test, rows.end, "test")
                    key = run_key(study, cube, model, panel, data, calibrate=calibrate)
                    trials.append(Trial(entrant.title, model, panel, rows, issues, calibrate, key))
    return trials
