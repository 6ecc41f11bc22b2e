"""The whole pipeline file, and its cube, forecast and alert sections."""

import re
from datetime import tzinfo
from math import isclose
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from wqgeo.config.fields import (
    FolderName,
    Length,
    LengthText,
    Name,
    Section,
    SeriesName,
    Several,
    Span,
    Time,
    Words,
    Zone,
    rekeyed,
    series_name,
)
from wqgeo.config.grids import Grid
from wqgeo.config.models import Benchmark, ModelChoice, Seed
from wqgeo.config.observations import Observations
from wqgeo.config.places import Catchments, Stations
from wqgeo.config.thresholds import Limits, Standard
from wqgeo.config.tuning import Tuning
from wqgeo.core.errors import WqgeoError, listing, suggestion
from wqgeo.core.limits import MAX_HORIZON, MAX_LATENCY_YEARS, MAX_LOOKBACK, MAX_STEP_LENGTHS, MIN_STEP_SECONDS
from wqgeo.core.steps import YEAR, format_duration, parse_duration, parse_moment, parse_zone
from wqgeo.core.variables import VARIABLES


def count_steps(span: str, step: int) -> int:
    """The number of steps in a span, which is a duration or that number itself."""
    if span.isdecimal():
        return int(span)
    count, rest = divmod(parse_duration(span), step)
    if rest or not count:
        raise WqgeoError(f"{span} is not a whole number of {format_duration(step)} steps. Use a multiple of the step.")
    return count


class Cube(Section):
    """The steps, time and area that are stored."""

    steps: Words[LengthText] = Field(min_length=1, max_length=MAX_STEP_LENGTHS)
    """The first is the base step, and the others are whole multiples of it. Each names a group of the cube."""
    start: Time | None = None
    """Default: the first reading."""
    end: Time | None = None
    """Exclusive. Default: the end of the last reading."""
    bounds: tuple[float, float, float, float] | None = None
    """`[west, south, east, north]` in degrees: the part of each grid to store. Default: the catchments and 25 km."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        lengths = [parse_duration(step) for step in self.steps]
        if lengths[0] < MIN_STEP_SECONDS:
            shortest = format_duration(MIN_STEP_SECONDS)
            raise ValueError(f"steps: {self.steps[0]} is too short; the limit is {shortest}. Use a longer step.")
        if any(length % lengths[0] for length in lengths) or len(set(lengths)) < len(lengths):
            raise ValueError(f"steps must be distinct whole multiples of the first, {self.steps[0]}.")
        if self.bounds and not (-90 <= self.bounds[1] < self.bounds[3] <= 90 and self.bounds[0] < self.bounds[2]):
            raise ValueError("bounds must be [west, south, east, north] in degrees.")
        return self


class Split(Section):
    """Training, validation and test rows, in one of three spellings."""

    shares: tuple[float, float, float] | None = None
    rows: tuple[int, int, int] | None = None
    dates: tuple[Time, Time] | None = None


USUAL_SPLIT = Split(shares=(0.7, 0.1, 0.2))


class Forecast(Section):
    """What is forecast, and by which model."""

    targets: Words[SeriesName] = Field(min_length=1)
    """The variables to forecast."""
    horizon: Span
    """How far ahead."""
    model: ModelChoice = ModelChoice()
    """A name, or `{name: xfmnet, ...}` with [its options](models.md). Default: `auto`."""
    split: Split = USUAL_SPLIT
    """Three shares, three row counts, or the two dates on which validation and test begin. Default: 0.7, 0.1, 0.2."""
    step: LengthText | None = None
    """One of `cube.steps`. Default: the base step."""
    inputs: Words[SeriesName] = Field(default_factory=list)
    """Other series to read: variables, or `catchment_<grid>`. `auto` reads all by itself."""
    lookback: Span | None = None
    """How much of the past a model reads. Default: the model's."""
    seed: Seed = 0
    """Decides everything random in training."""
    calibrate: bool = True
    """[Adjusts the band](models.md#calibration) to recent misses."""
    max_age: Length | None = None
    """A station is stale when its newest value arrived longer ago than this. Default: 2 days, or 3 steps if longer."""
    retrain_after: Length | None = None
    """`forecast` and `run` fit again when the model's data ends longer ago than this. Default: never."""

    @field_validator("split", mode="before")
    @classmethod
    def _split_spelling(cls, value: Any) -> Any:
        parts = [str(part) for part in value] if isinstance(value, list | tuple) else []
        if len(parts) == 2 and not any(re.fullmatch(r"\d?\.?\d\d?", part) for part in parts):
            return {"dates": parts}
        if len(parts) == 3 and all(part.replace(".", "", 1).isdecimal() for part in parts):
            numbers = [float(part) for part in parts]
            if min(numbers[:2]) > 0 and isclose(sum(numbers), 1, abs_tol=1e-6):
                return {"shares": numbers}
            # 70, 10, 20 and 7, 1, 2 are meant as shares, and would silently train on a few rows.
            if min(numbers[:2]) > 0 and sum(numbers) not in (10, 100) and all(part.isdecimal() for part in parts):
                return {"rows": parts}
        raise ValueError(
            "give three shares that add up to 1, such as [0.7, 0.1, 0.2], three row counts, or the two dates on "
            "which validation and test begin. Only the test part may be empty."
        )


class Alert(Section):
    """A rule for [the morning bulletin](bulletin.md#alerts)."""

    variable: SeriesName
    """One of the targets."""
    below: float | None = None
    """The lower limit, in the variable's unit."""
    above: float | None = None
    """The upper limit. A rule has one of the two."""
    within: Span | None = None
    """The period after the issue time. Default: the horizon."""
    probability: float = Field(0.5, gt=0, le=1)
    """The rule is raised when the highest probability of any step in its period reaches this."""
    stations: Several[str] = Field(default_factory=list)
    """Ids, or patterns with `*` for ids and names. Default: all."""

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if (self.below is None) == (self.above is None):
            raise ValueError("give either `below` or `above`; write two rules for both.")
        return self


class Pipeline(Section):
    """The top level of the file."""

    name: FolderName
    """Names the output folder. Default: the file's name."""
    simulated: bool = False
    """Labels every output as simulated."""
    timezone: Zone = "UTC"
    """Where days begin, and how times are shown."""
    stations: Stations | None = None
    """The stations' names and positions: a file, or these keys."""
    catchments: Catchments = Catchments()
    """The area that drains to each station: a file, or these keys."""
    links: dict[str, Several[str]] = Field(default_factory=dict)
    """Which station flows to which, as `{upper: lower}` or `{upper: [left, right]}`. Default: from the catchments."""
    observations: Several[Observations] = Field(min_length=1)
    """The station readings, with an entry for each layout."""
    grids: dict[Name, Grid] = Field(default_factory=dict)
    """Rain and other grids, by name. The image encoder sees `precipitation`."""
    quality: dict[SeriesName, Limits] | None = Field(default_factory=dict)  # None when it is off
    """Tests and limits by variable, or `off`. By default only the impossible is rejected."""
    cube: Cube
    """What is stored."""
    forecast: Forecast | None = None
    """Needed by every command that fits a model."""
    benchmark: Benchmark = Benchmark()
    """For `wqgeo benchmark`."""
    tune: Tuning = Tuning()
    """For `wqgeo tune`."""
    standard: Standard | None = None
    """Water classes: `gb3838`, a file, or these keys."""
    alerts: Several[Alert] = Field(default_factory=list)
    """The alert rules."""

    @field_validator("quality", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        if (word := str(value).lower()) in ("off", "false", "no"):
            return None
        return {} if word in ("on", "true", "yes") else value

    @field_validator("grids", "quality", mode="before")
    @classmethod
    def _each_name_once(cls, value: Any) -> Any:
        return rekeyed(value, series_name)

    @property
    def zone(self) -> tzinfo:
        return parse_zone(self.timezone)

    @property
    def _possible_variables(self) -> list[str]:
        """A source that names no variables gets them from its format, which may give any canonical one."""
        lists = ([measured.name for measured in source.measured] or list(VARIABLES) for source in self.observations)
        return list(dict.fromkeys(name for names in lists for name in names))

    @property
    def forecast_step(self) -> str:
        """The cube's name for the step that is forecast."""
        wanted = (self.forecast and self.forecast.step) or self.cube.steps[0]
        for step in self.cube.steps:
            if parse_duration(step) == parse_duration(wanted):
                return step
        raise ValueError(f"forecast.step: {wanted} is not in cube.steps ({listing(self.cube.steps)}). Add it there.")

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        series = [
            *self._possible_variables,
            *(f"catchment_{grid}" for grid in self.grids if not self.grids[grid].is_forecast),
        ]
        targets = self.forecast.targets if self.forecast else []
        references = [
            *(("quality", name, self._possible_variables) for name in self.quality or {}),
            *(("forecast.targets", name, self._possible_variables) for name in targets),
            *(("benchmark.targets", name, self._possible_variables) for name in self.benchmark.targets),
            *(("forecast.inputs", name, series) for name in (self.forecast.inputs if self.forecast else [])),
            *(("alerts", alert.variable, targets) for alert in self.alerts if self.forecast),
        ]
        for place, name, known in references:
            if name not in known:
                kind = "forecast targets" if place == "alerts" else "variables"
                raise ValueError(f"{place}: '{name}' is not among the {kind}. {suggestion(name, known)}")
        for names in (targets, self.benchmark.targets):
            for name in {f"{target}_{part}" for target in names for part in ("mean", "limit")}.intersection(names):
                raise ValueError(f"targets: the name {name} is taken twice in a forecast. Rename the variable.")
        start, end = self.cube.start, self.cube.end
        if start and end and parse_moment(start, self.zone) >= parse_moment(end, self.zone):
            raise ValueError("cube: `end` must be later than `start`.")
        sources: list[Observations | Grid] = [*self.observations, *self.grids.values()]
        if (latency := max(source.latency for source in sources)) > MAX_LATENCY_YEARS * YEAR:
            raise ValueError(f"latency: {format_duration(latency)} is over {MAX_LATENCY_YEARS} years. Shorten it.")
        if self.forecast:
            self._check_spans(self.forecast)
        return self

    def _check_spans(self, forecast: Forecast) -> None:
        step = parse_duration(self.forecast_step)
        spans = {"forecast.horizon": forecast.horizon, "forecast.lookback": forecast.lookback}
        spans |= {f"benchmark.horizons.{index}": span for index, span in enumerate(self.benchmark.horizons)}
        spans |= {"benchmark.every": self.benchmark.every}
        spans |= {f"alerts.{index}.within": alert.within for index, alert in enumerate(self.alerts)}
        for place, span in spans.items():
            try:
                count = count_steps(span, step) if span else 0
            except WqgeoError as error:
                raise ValueError(f"{place}: {error}") from None
            if count > (limit := MAX_HORIZON if "horizon" in place else MAX_LOOKBACK):
                raise ValueError(
                    f"{place}: {span} is {count:,} steps of {self.forecast_step}; the limit is {limit:,}. Shorten it, "
                    "or forecast at a longer step."
                )
            if place.startswith("alerts") and count > count_steps(forecast.horizon, step):
                raise ValueError(f"{place}: {span} is beyond the horizon. Shorten it, or lengthen forecast.horizon.")
