"""Fitting and saving the pipeline's model."""

import os
from collections.abc import Callable
from pathlib import Path

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.core.errors import WqgeoError, located
from wqgeo.core.progress import log
from wqgeo.models.base import Forecaster
from wqgeo.models.registry import is_network
from wqgeo.windows.splits import split_rows
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.fitting import Fit, model_folder, study_model, study_stream
from wqgeo.workflows.study import Location, Study


def _meet(model: Forecaster) -> tuple[int, Callable[[int], int]]:
    """This process's rank under torchrun, and a function that waits for all ranks and gives their highest number."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return 0, int
    from wqgeo.models.neural import NeuralForecaster
    from wqgeo.models.training.devices import choose_device
    from wqgeo.models.training.ranks import join_ranks

    if not isinstance(model, NeuralForecaster):
        ranks = join_ranks(on_gpus=False)
    elif ":" in model.options.device:
        raise WqgeoError("forecast.model.device: under torchrun each rank has a GPU of its own. Use auto, cpu or cuda.")
    else:
        ranks = model.ranks = join_ranks(on_gpus=choose_device(model.options.device).type == "cuda")
    return ranks.rank, ranks.highest


def train(
    pipeline: Location = DEFAULT_FILE,
    *,
    force: bool = False,
    cube: Location | None = None,
    out: Location | None = None,
    overrides: Overrides = (),
) -> Path:
    """Fit the model on the training and validation rows of ``forecast.split``, and return its folder.

    Nothing is done if that very fit is saved already, unless `force` is set. A network that was stopped
    goes on where it was. Under torchrun every process must make this call: the first builds the cube
    and saves the model, and all of them train a network. `cube` is the path or fsspec URL of a cube to
    use as it is, in place of building one. See `wqgeo.build` for the rest.
    """
    study = Study.open(pipeline, out, overrides, cube)
    model = study_model(study)
    rank, agree = _meet(model)

    def plan(path: Location) -> Fit:
        dataset, stream = study_stream(study, path, model)
        with located(study.file):
            rows = split_rows(study.forecast.split, stream.axis, study.pipeline.zone)
        return Fit(study, model, stream.as_of(rows.test), rows.validation, dataset.attrs["generation"])

    folder, fit = model_folder(study, model), None
    if rank == 0:
        update_cube(study, plan)
        fit = plan(study.cube)
    if agree(fit is not None and not force and fit.is_saved(folder)):
        log.info("The model is up to date")
        return folder
    if fit or is_network(model.name):
        (fit or plan(study.cube)).run()
    if fit:
        fit.save(folder)
    agree(0)
    return folder
