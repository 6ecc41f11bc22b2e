"""The interface that every model has."""

import json
from abc import ABC, abstractmethod
from copy import copy
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import distributions
from itertools import chain, islice
from pathlib import Path
from platform import python_version
from time import perf_counter
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from wqgeo.config.fields import Section
from wqgeo.core.errors import WqgeoError
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.steps import Clock, format_duration, to_datetimes
from wqgeo.core.variables import describe
from wqgeo.models.calibration import check_rows, stretched, widenings
from wqgeo.models.newcomers import NEWCOMER_METHOD, fit_newcomer_spread, forecast_newcomers
from wqgeo.models.storage import Arrays, differences, read_arrays, read_record, write_model
from wqgeo.windows.panel import Panel, describe_rows
from wqgeo.windows.rain import RAIN_SERIES
from wqgeo.windows.splits import DEFAULT_LOOKBACK, MIN_WINDOWS
from wqgeo.windows.streams import Stream

if TYPE_CHECKING:
    import xarray as xr

# Options that say where and how a model runs. A saved model serves under any.
PLACEMENT = {"device", "cuda_graph", "memory", "checkpoint_every"}


@cache
def versions() -> dict[str, str]:
    libraries = ("wqgeo", "numpy", "scipy", "torch", "timm")
    found = {name: library.version for name in libraries for library in islice(distributions(name=name), 1)}
    return {"python": python_version()} | found


@dataclass(frozen=True)
class Task:
    """What is forecast, in steps of a clock."""

    clock: Clock
    targets: tuple[str, ...]
    horizon: int
    inputs: tuple[str, ...] = ()
    lookback: int | None = None
    seed: int = 0


class Forecaster(ABC):
    """A model that is fitted once and then forecasts from any later issue time.

    Subclasses implement `_fit` and `_predict`, and keep what they learn in `arrays` and `details`.
    They are handed only the stations that have training data, and reach the panel through its
    methods, which hide what an issue time may not see.
    """

    Options: ClassVar[type[Section]] = Section
    learns_from_validation: ClassVar[bool] = False  # so it also knows the stations that begin there
    looks_ahead: ClassVar[bool] = False  # it is given the future, and so cannot issue a real forecast

    def __init__(self, name: str, task: Task, options: Any, cache: Path | None = None) -> None:
        self.name, self.task, self.options, self.cache = name, task, options, cache
        self.stations: tuple[str, ...] = ()
        self.trained_until: int | None = None
        self.arrays: Arrays = {}
        self.details: dict[str, Any] = {}

    @abstractmethod
    def _fit(self, panel: Panel, validation: int) -> None: ...

    @abstractmethod
    def _predict(self, panel: Panel, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ``(issue, lead, station, target)`` point forecast, and the same with ``quantile`` last."""

    def _restore(self) -> None:  # noqa: B027
        """Rebuild whatever `arrays` and `details` stand for, after loading."""

    @property
    def lookback(self) -> int:
        return self.task.lookback or DEFAULT_LOOKBACK

    @property
    def method(self) -> str:
        """What forecasts the stations that the model has seen."""
        return self.name

    @property
    def needs_frames(self) -> bool:
        return False

    @property
    def variables(self) -> tuple[str, ...]:
        """The series that the model reads."""
        return self.task.targets

    @property
    def required(self) -> tuple[str, ...]:
        """Those of them that it cannot do without."""
        return self.variables

    @property
    def needs_links(self) -> bool:
        return False

    @property
    def may_use_gpu(self) -> bool:
        return getattr(self.options, "device", "cpu") in ("auto", "cuda")

    @property
    def reads_everything(self) -> bool:
        """Whether it chooses for itself among all the cube's series."""
        return False

    @property
    def reads_coming_rain(self) -> bool:
        return False

    @property
    def uses_rain(self) -> bool:
        """Whether, as it was fitted, rain reaches its forecasts."""
        return self.needs_frames or any(name in RAIN_SERIES for name in self.variables[len(self.task.targets) :])

    def rainless(self) -> "Forecaster":
        """The same model, unfitted, for a panel without rain."""
        twin = copy(self)
        twin.task = replace(self.task, inputs=tuple(name for name in self.task.inputs if name not in RAIN_SERIES))
        return twin

    @property
    def size(self) -> int:
        """The number of weights that training sets."""
        return 0

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that shapes the model, as JSON."""
        task = asdict(self.task) | {"step": format_duration(self.task.clock.step)}
        options = self.options.model_dump(mode="json", exclude=PLACEMENT)
        return json.loads(json.dumps({"model": self.name, **task, "options": options}))

    def changed_settings(self, stored: dict[str, Any]) -> list[str]:
        """The keys in which a saved model's settings differ. An option that they do not name had its default."""
        defaults = type(self.options).model_construct().model_dump(mode="json", exclude=PLACEMENT)
        return differences(stored | {"options": defaults | stored["options"]}, self.settings)

    def suits(self, details: dict[str, Any], panel: Panel) -> bool:
        """Whether a model that was saved with these details can still read the panel."""
        return True

    def block_rows(self, rows: int, series: int, cells: int) -> int:
        """How many of a record's rows to read at a time, given the numbers of series and of cells in a frame."""
        return rows

    def fetch(self) -> list[Path]:
        """Download the pretrained weights that it needs, and say where they are."""
        return []

    def require_inputs(self, record: Panel | Stream, first: int, stop: int, part: str) -> None:
        """Refuse a split from which an input is wholly absent."""
        absent, lacks_frames, rows = list(self.required), self.needs_frames, describe_rows(record.axis, first, stop)
        for panel, _, own in Stream.of(record).pieces(first, stop):
            absent = [name for name in absent if np.isnan(panel.values[own, :, panel.variables.index(name)]).all()]
            lacks_frames = lacks_frames and not panel.has_frames(own.start, own.stop)
            if not (absent or lacks_frames):
                return
        if lacks_frames:
            raise WqgeoError(
                f"{self.name} needs rain frames, and the {part} rows ({rows}) have none. Add or extend "
                "grids.precipitation, narrow cube.start and cube.end, or set forecast.model.imagery to none."
            )
        raise WqgeoError(
            f"too little data for {self.name}: the {part} rows ({rows}) have no {absent[0]}. Add readings, change "
            "forecast.split, or narrow cube.start and cube.end."
        )

    def require_data(self, record: Panel | Stream, validation: int) -> None:
        """Refuse a record that is too short or too empty to fit on."""
        stream, horizon = Stream.of(record), self.task.horizon
        for part, (first, stop) in {"training": (0, validation), "validation": (validation, len(stream))}.items():
            if stop - first > horizon:
                self.require_inputs(stream, first, stop, part)
            issues = chain.from_iterable(stream.usable_issues(first, stop, self.lookback, horizon))
            if (count := len(list(islice(issues, MIN_WINDOWS[part])))) < MIN_WINDOWS[part]:
                raise WqgeoError(
                    f"too little data for {self.name}: the {stop - first} {part} rows "
                    f"({describe_rows(stream.axis, first, stop)}) hold {count} usable windows for a horizon of "
                    f"{horizon} steps, and at least {MIN_WINDOWS[part]} are needed. Add readings, shorten "
                    "forecast.horizon, or change forecast.split."
                )

    def _survey(self, stream: Stream, validation: int) -> None:
        """Find the stations that it can learn, the spread for others, and the data's fingerprint."""
        known_until = len(stream) if self.learns_from_validation else validation
        seen, digest, most = np.array(False), fingerprint(stream.axis, validation), -1
        for panel, offset, own in stream.pieces(0, len(stream)):
            observed = ~np.isnan(panel.target_values)
            seen = seen | observed[: max(0, known_until - offset)].any(axis=0)
            frames = self.needs_frames and panel.imagery and panel.imagery.identity
            digest = fingerprint(digest, panel.stations, panel.values[own], panel.available[own], frames)
            if (count := int(observed.sum())) > most:
                fullest, most = panel, count
        known = np.flatnonzero(seen.any(axis=1))
        self.stations = tuple(fullest.stations[index] for index in known)
        self.arrays = fit_newcomer_spread(fullest.select(self.stations), self.task.horizon) | {"seen": seen[known]}
        self.details = {"run": {"data": digest, "versions": versions()}}

    def _fit_stream(self, stream: Stream, validation: int) -> None:
        """Only a model that can learn a block at a time replaces this."""
        self._fit(stream.whole(), validation)

    def fit(self, record: Panel | Stream, validation: int) -> None:
        """Fit on the rows before `validation`, and tune on the rest. `trained_until` is the record's end."""
        stream, began = Stream.of(record).as_of(len(record)), perf_counter()
        self.require_data(stream, validation)
        self._survey(stream, validation)
        self.trained_until = stream.axis.end
        self._fit_stream(stream.map(lambda panel: panel.select(self.stations)), validation)
        # A run that was resumed has trained for longer than this call took.
        trained = sum(epoch["seconds"] for epoch in self.details.get("losses", ()))
        self.details["run"]["seconds"] = max(perf_counter() - began, trained)

    def _columns(self, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
        """Each of the panel's stations among the model's, or -1; and the ``(station, target)`` that it has not seen."""
        position = {station: index for index, station in enumerate(self.stations)}
        columns = np.array([position.get(station, -1) for station in panel.stations])
        return columns, (columns < 0)[:, None] | ~self.arrays["seen"][columns]

    def uncalibrated(self, panel: Panel, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `_predict`, for all the panel's stations."""
        columns, unseen = self._columns(panel)
        mean, quantiles = (part.take(columns, 2) for part in self._predict(panel.select(self.stations), issues))
        if len(newcomers := np.flatnonzero(unseen.any(axis=1))):
            names = [panel.stations[index] for index in newcomers]
            level, spread = forecast_newcomers(panel.select(names), issues, self.arrays)
            mean[:, :, newcomers] = np.where(unseen[newcomers], level, mean[:, :, newcomers])
            quantiles[:, :, newcomers] = np.where(unseen[newcomers, :, None], spread, quantiles[:, :, newcomers])
        quantiles.sort()
        return mean, quantiles

    def explain(self, panel: Panel, issue: int, mean: np.ndarray) -> dict[str, np.ndarray]:
        """Parts that add up to the ``(lead, station, target)`` point forecast of its own stations, if it can tell."""
        return {}

    def predict(self, panel: Panel, issues: np.ndarray, *, calibrate: bool = False) -> "xr.Dataset":
        """Forecast from ascending issue rows, in physical units. `method` says what forecast each station."""
        from wqgeo.core.forecasts import forecast_dataset  # training a network needs no xarray

        if self.trained_until is None or panel.axis.instant(int(issues[0])) < self.trained_until:
            raise WqgeoError(f"{self.name} must be fitted on data that ends before the first issue time.")
        checks = check_rows(panel.axis.row(self.trained_until), issues, self.task.horizon) if calibrate else issues[:0]
        if len(checks):
            rows = np.union1d(issues, checks)
            mean, quantiles = self.uncalibrated(panel, rows)
            factors = widenings(panel, issues, checks, quantiles[np.searchsorted(rows, checks)])
            wanted = np.searchsorted(rows, issues)
            mean, quantiles = mean[wanted], stretched(quantiles[wanted], factors)
        else:
            mean, quantiles = self.uncalibrated(panel, issues)

        unseen = self._columns(panel)[1]
        limits = [(describe(name).lowest, describe(name).highest) for name in panel.targets]
        lowest, highest = np.array(limits, np.float32).T
        forecast = forecast_dataset(
            mean.clip(lowest, highest),
            quantiles.clip(lowest[:, None], highest[:, None]),
            issue_times=panel.axis.instant(issues),
            step=panel.axis.step,
            stations=panel.stations,
            units=dict(zip(panel.targets, panel.units, strict=False)),
        )
        partly = f"{self.method}, {NEWCOMER_METHOD}"
        methods = np.where(unseen.all(axis=1), NEWCOMER_METHOD, np.where(unseen.any(axis=1), partly, self.method))
        forecast = forecast.assign_coords(method=("station", methods.astype(object)))
        return forecast.assign_attrs(model=self.name, trained_until=self._until_text)

    @property
    def _until_text(self) -> str:
        return f"{np.datetime_as_string(to_datetimes(self.trained_until), 's')}Z"

    def save(self, folder: Path, context: dict[str, Any] | None = None) -> None:
        """Write safetensors and JSON. `context` is whatever else shaped the model, such as its data's settings."""
        record = {"trained_until": self._until_text, "stations": self.stations, "settings": self.settings}
        write_model(folder, record | {"context": context or {}, "details": self.details}, self.arrays)

    def load(self, folder: Path) -> None:
        """Take on a saved model's state. It must have been saved under the same settings."""
        record = read_record(folder)
        if changed := self.changed_settings(record["settings"]):
            raise WqgeoError(f"{folder} was trained with another {changed[0]}. Train it again.")
        self.stations, self.details = tuple(record["stations"]), record["details"]
        self.trained_until = record["trained_until"]
        self.arrays = read_arrays(folder)
        self._restore()
