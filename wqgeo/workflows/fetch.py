"""Fetching pretrained weights for machines without internet."""

from pathlib import Path

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.core.errors import located
from wqgeo.workflows.benchmark_plan import choose_entrants, entrant_model
from wqgeo.workflows.fitting import study_model, study_task
from wqgeo.workflows.study import Items, Location, Study, listed


def fetch(pipeline: Location = DEFAULT_FILE, *, models: Items = None, overrides: Overrides = ()) -> list[Path]:
    """Download the pretrained weights of the pipeline's models, or of those named, and return where they are.

    Machines that share this one's ``HF_HOME`` then need no internet.
    """
    study = Study.open(pipeline, None, overrides)
    with located(study.file):
        entrants = choose_entrants(study, listed(models))
        chosen = [entrant_model(study, entrant, study_task(study), paper=False) for entrant in entrants]
    own = [] if models else [study_model(study)]
    return list(dict.fromkeys(path for model in (*own, *chosen) for path in model.fetch()))
