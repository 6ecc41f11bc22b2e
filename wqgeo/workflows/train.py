"""Fitting and saving the pipeline's model."""

from pathlib import Path

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.core.errors import located
from wqgeo.core.progress import log
from wqgeo.windows.splits import split_rows
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.fitting import Fit, model_folder, study_model, study_panel
from wqgeo.workflows.study import Location, Study


def train(
    pipeline: Location = DEFAULT_FILE,
    *,
    force: bool = False,
    cube: Location | None = None,
    out: Location | None = None,
    overrides: Overrides = (),
) -> Path:
    """Fit the model on the training and validation rows of ``forecast.split``, and return its folder.

    Nothing is done if that very fit is saved already, unless `force` is set. `cube` is the path or
    fsspec URL of a cube to use as it is, in place of building one. See `wqgeo.build` for the rest.
    """
    study = Study.open(pipeline, out, overrides, cube)
    model = study_model(study)

    def plan(path: Location) -> Fit:
        dataset, panel = study_panel(study, path, model)
        with located(study.file):
            rows = split_rows(study.forecast.split, panel.axis, study.pipeline.zone)
        return Fit(study, model, panel.as_of(rows.test), rows.validation, dataset.attrs["generation"])

    update_cube(study, plan)
    fit, folder = plan(study.cube), model_folder(study, model)
    if not force and fit.is_saved(folder):
        log.info("The model is up to date")
    else:
        fit.run()
        fit.save(folder)
    return folder
