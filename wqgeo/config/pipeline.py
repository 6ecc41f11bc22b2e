"""The whole pipeline file, and its cube, forecast and alert sections."""

from datetime import tzinfo
from math import isclose
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from wqgeo.config.fields import Length, LengthText, Name, Section, Several, Span, Time, Zone
from wqgeo.config.inputs import Catchments, Grid, Limits, Observations, Standard, Stations
from wqgeo.config.models import Benchmark, ModelChoice, Seed
from wqgeo.config.tuning import Tuning
from wqgeo.core.errors import WqgeoError, listing, suggestion
from wqgeo.core.steps import format_duration, parse_duration, parse_moment, parse_zone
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
    steps: Several[LengthText] = Field(min_length=1)
    start: Time | None = None
    end: Time | None = None
    bounds: tuple[float, float, float, float] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        lengths = [parse_duration(step) for step in self.steps]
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
    targets: Several[str] = Field(min_length=1)
    horizon: Span
    model: ModelChoice = ModelChoice()
    split: Split = USUAL_SPLIT
    step: LengthText | None = None
    inputs: Several[str] = Field(default_factory=list)
    lookback: Span | None = None
    seed: Seed = 0
    calibrate: bool = True
    max_age: Length | None = None
    retrain_after: Length | None = None

    @field_validator("split", mode="before")
    @classmethod
    def _split_spelling(cls, value: Any) -> Any:
        parts = [str(part) for part in value] if isinstance(value, list | tuple) else []
        if len(parts) == 2:
            return {"dates": parts}
        if len(parts) == 3 and all(part.replace(".", "", 1).isdecimal() for part in parts):
            numbers = [float(part) for part in parts]
            if min(numbers[:2]) > 0 and isclose(sum(numbers), 1, abs_tol=1e-6):
                return {"shares": numbers}
            if min(numbers[:2]) > 0 and all(part.isdecimal() for part in parts):
                return {"rows": parts}
        raise ValueError(
            "give three shares that add up to 1, three row counts, or the two dates on which validation "
            "and test begin. Only the test part may be empty."
        )


class Alert(Section):
    variable: str
    below: float | None = None
    above: float | None = None
    within: Span | None = None
    probability: float = Field(0.5, gt=0, le=1)
    stations: Several[str] = Field(default_factory=list)  # ids, or patterns for ids and names; by default all

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if (self.below is None) == (self.above is None):
            raise ValueError("give either `below` or `above`; write two rules for both.")
        return self


class Pipeline(Section):
    name: Name
    simulated: bool = False
    timezone: Zone = "UTC"
    stations: Stations | None = None
    catchments: Catchments = Catchments()
    links: dict[str, Several[str]] = Field(default_factory=dict)  # from a station to those that it flows to
    observations: Several[Observations] = Field(min_length=1)
    grids: dict[Name, Grid] = Field(default_factory=dict)
    quality: dict[str, Limits] | None = Field(default_factory=dict)  # None when it is off
    cube: Cube
    forecast: Forecast | None = None
    benchmark: Benchmark = Benchmark()
    tune: Tuning = Tuning()
    standard: Standard | None = None
    alerts: Several[Alert] = Field(default_factory=list)

    @field_validator("quality", mode="before")
    @classmethod
    def _switched_off(cls, value: Any) -> Any:
        return None if str(value).lower() in ("off", "false") else value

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
        start, end = self.cube.start, self.cube.end
        if start and end and parse_moment(start, self.zone) >= parse_moment(end, self.zone):
            raise ValueError("cube: `end` must be later than `start`.")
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
            if place.startswith("alerts") and count > count_steps(forecast.horizon, step):
                raise ValueError(f"{place}: {span} is beyond the horizon. Shorten it, or lengthen forecast.horizon.")
