"""What training, backtests and forecasts share: the study's models, their data, and their saved state."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import xarray as xr

from wqgeo.config.fields import literal_pattern
from wqgeo.config.pipeline import count_steps
from wqgeo.core.errors import located
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.progress import log
from wqgeo.core.publishing import locked, publishing, recover
from wqgeo.core.steps import Clock, format_moment, parse_duration, standard_offset
from wqgeo.cube.store import open_cube, time_axis
from wqgeo.evaluation.alerts import Rule
from wqgeo.geo.stations import chosen_stations
from wqgeo.models.base import Forecaster, Task
from wqgeo.models.registry import create_model
from wqgeo.models.storage import differences, read_record
from wqgeo.windows.panel import Panel
from wqgeo.windows.streams import Stream
from wqgeo.workflows.panels import IMAGE_GRID, all_series, read_panel, read_weather_forecasts
from wqgeo.workflows.study import Location, Study


def study_task(study: Study) -> Task:
    section = study.forecast
    step = parse_duration(study.pipeline.forecast_step)
    return Task(
        Clock(step, standard_offset(study.pipeline.zone)),
        tuple(dict.fromkeys(section.targets)),
        count_steps(section.horizon, step),
        tuple(section.inputs),
        count_steps(section.lookback, step) if section.lookback else None,
        section.seed,
    )


def study_model(study: Study, name: str | None = None) -> Forecaster:
    """An unfitted model. The pipeline's model options apply only to the model that it names."""
    choice = study.forecast.model
    name = name or choice.name
    options = choice.options if name == choice.name else {}
    with located(study.file):
        return create_model(name, study_task(study), options, folder=study.file.parent, cache=study.cache)


def _panel_reader(
    study: Study, path: Location, cube: xr.Dataset, models: Sequence[Forecaster], targets: Sequence[str] = ()
) -> Callable[[int, int], Panel]:
    """A function that reads, of some rows, whatever these models need."""
    inputs = all_series(cube) if any(model.reads_everything for model in models) else study.forecast.inputs
    targets = list(dict.fromkeys(targets or study.forecast.targets))
    with located(study.file):
        links = study.links(cube) if any(model.needs_links for model in models) else {}

    def read(first: int, stop: int) -> Panel:
        part = cube.isel(time=slice(first, stop))
        with located(study.file):
            panel = read_panel(part, path, targets, [name for name in inputs if name in cube], links)
        forecasts = read_weather_forecasts(part) if any(model.reads_coming_rain for model in models) else None
        return replace(panel.narrow(list(dict.fromkeys([*targets, *inputs])), len(targets)), coming_rain=forecasts)

    return read


def study_panel(
    study: Study, path: Location, *models: Forecaster, targets: Sequence[str] = ()
) -> tuple[xr.Dataset, Panel]:
    """The cube, and whatever of it these models read."""
    cube = open_cube(path, study.pipeline.forecast_step, chunks=None)
    return cube, _panel_reader(study, path, cube, models, targets)(0, cube.sizes["time"])


def study_stream(study: Study, path: Location, model: Forecaster) -> tuple[xr.Dataset, Stream]:
    """As `study_panel`, but in blocks if the record is more than the model may hold."""
    cube = open_cube(path, study.pipeline.forecast_step, chunks=None)
    axis, read = time_axis(cube), _panel_reader(study, path, cube, [model])
    cells = prod(cube[IMAGE_GRID].shape[1:]) if IMAGE_GRID in cube else 0
    with located(study.file):
        block = model.block_rows(axis.length, cube.sizes["station"] * len(model.variables), cells)
    stream = Stream(axis, read, block, model.lookback, model.task.horizon)
    return cube, Stream.of(stream.whole()) if stream.is_whole else stream


def study_rules(study: Study, cube: xr.Dataset) -> list[Rule]:
    task, labels, rules = (
        study_task(study),
        [cube[name].to_numpy().tolist() for name in ("station", "station_name")],
        [],
    )
    for number, alert in enumerate(study.pipeline.alerts):
        with located(f"{study.file}: alerts.{number}.stations"):
            rules.append(
                Rule.of(alert, task.clock.step, task.horizon, chosen_stations(alert.stations or ["*"], *labels))
            )
    return rules


def data_settings(study: Study, model: Forecaster) -> dict[str, Any]:
    """The settings outside the model's own that shape what it learns. They survive moving the study's folder."""
    pipeline = study.pipeline
    grids = [
        name
        for name, grid in pipeline.grids.items()
        if (
            model.reads_coming_rain
            if grid.is_forecast
            else model.reads_everything or f"catchment_{name}" in model.variables
        )
    ]
    sources = [
        source
        for source in pipeline.observations
        if model.reads_everything or not source.measured or any(m.name in model.variables for m in source.measured)
    ]
    settings: dict[str, Any] = {
        "simulated": pipeline.simulated,
        "observations": [source.model_dump(mode="json", exclude_unset=True) for source in sources],
        "quality": pipeline.model_dump(mode="json", include={"quality"}, exclude_defaults=True).get("quality", {}),
        "split": study.forecast.split.model_dump(mode="json", exclude_defaults=True),
        "start": pipeline.cube.start,
        "catchments": pipeline.catchments.model_dump(mode="json", exclude_defaults=True)
        if grids or model.needs_links
        else None,
        "bounds": pipeline.cube.bounds if model.needs_frames else None,
        "links": pipeline.links if model.needs_links else None,
        "grids": {
            name: grid.model_dump(mode="json", exclude_defaults=True)
            for name, grid in pipeline.grids.items()
            if name in grids or (name == IMAGE_GRID and model.needs_frames)
        },
    }
    text = json.dumps(settings)
    for folder in (literal_pattern(str(study.file.parent)), str(study.file.parent)):
        text = text.replace(json.dumps(folder)[:-1], '".')
    return json.loads(text)


@dataclass(frozen=True)
class Fit:
    """The rows that a model is to be fitted on."""

    study: Study
    model: Forecaster
    panel: Panel | Stream
    validation: int
    generation: str

    def __post_init__(self) -> None:
        with located(self.study.file):
            self.model.require_data(self.panel, self.validation)

    @property
    def identity(self) -> str:
        return fingerprint(self.generation, self.validation, len(self.panel))

    def run(self) -> None:
        until = format_moment(self.panel.axis.end, self.study.pipeline.zone)
        log.info("Fitting %s on the data before %s", self.model.name, until)
        with located(self.study.file):
            self.model.fit(self.panel, self.validation)

    def save(self, folder: Path) -> None:
        with publishing(folder) as staging:
            self.model.save(staging, {"data": data_settings(self.study, self.model), "fit": self.identity})

    def is_saved(self, folder: Path) -> bool:
        """Whether exactly this fit is in the folder already."""
        record = saved_record(self.study, self.model, folder)
        return record is not None and record["context"]["fit"] == self.identity


def model_folder(study: Study, model: Forecaster) -> Path:
    return study.out / "models" / model.name


def saved_record(study: Study, model: Forecaster, folder: Path) -> dict[str, Any] | None:
    """The record of the model in a folder, if there is one and it has the study's present settings."""
    recover(folder)
    if not folder.exists():
        return None
    record = read_record(folder)
    changed = model.changed_settings(record["settings"])
    if changed := changed + differences(record["context"].get("data", {}), data_settings(study, model)):
        log.debug("%s was trained with another %s", folder, changed[0])
        return None
    return record


def load_saved(model: Forecaster, folder: Path) -> None:
    with locked(folder):
        model.load(folder)
    log.info("Using the model in %s", folder)
