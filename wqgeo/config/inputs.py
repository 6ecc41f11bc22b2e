"""The sections that describe input files."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from wqgeo.config.fields import Duration, File, Length, Name, Pattern, Section, Several, Time, Zone
from wqgeo.core.variables import VARIABLES

Aggregate = Literal["mean", "min", "max", "sum"]
Stamp = Literal["start", "end"]


class Measured(Section):
    """What a column holds."""

    name: Name
    units: str | None = None
    aggregate: Aggregate | None = None

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {"name": text}

    @field_validator("name")
    @classmethod
    def _canonical_spelling(cls, name: str) -> str:
        folded = name.casefold().replace(" ", "_")
        return folded if folded in VARIABLES else name

    @property
    def method(self) -> Aggregate:
        return self.aggregate or ("sum" if self.name == "precipitation" else "mean")


class StationKey(Section):
    """Where a table says which station a row is from."""

    columns: list[str] = Field(default_factory=list)
    id: str | None = None


class TextOptions(Section):
    """How a delimited text file is written, where the file cannot say so itself."""

    encoding: str = "utf-8-sig"
    decimal: Literal[".", ","] | None = None


class Observations(TextOptions):
    """Station tables that share one layout."""

    path: Several[Pattern] = Field(min_length=1)
    format: str | None = None
    timezone: Zone | None = None
    time: Several[str] = Field(default_factory=list)
    time_format: Several[str] = Field(default_factory=list)
    repeated_hour: Literal["earlier", "later", "drop"] | None = None
    station: StationKey = StationKey()
    variables: dict[str, Measured] = Field(default_factory=dict)
    variable: Measured | None = None
    parameter: str | None = None
    value: str | None = None
    unit: str | None = None
    keep: str | None = None
    missing: Several[str] = Field(default_factory=list)
    duplicates: Literal["error", "mean", "first", "last"] = "error"
    interval: Length | None = None
    stamp: Stamp = "start"
    latency: Duration = 0

    @field_validator("station", mode="before")
    @classmethod
    def _station_columns(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"columns": value if isinstance(value, list) else [value]}

    @field_validator("variables", mode="before")
    @classmethod
    def _same_names(cls, value: Any) -> Any:
        return {name: name for name in value} if isinstance(value, list) else value

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if bool(self.variables) == bool(self.variable):
            raise ValueError(
                "give either `variables: {column: name}`, or `variable: name` for a table with a column per station."
            )
        if bool(self.parameter) != bool(self.value) or (self.parameter and self.variable):
            raise ValueError("`parameter` and `value` go together, with `variables: {parameter: name}`.")
        return self

    @property
    def measured(self) -> list[Measured]:
        return [self.variable] if self.variable else list(self.variables.values())


class Grid(Section):
    """Raster files of one quantity."""

    path: Several[Pattern] = Field(min_length=1)
    format: str | None = None
    variable: str | None = None
    units: str | None = None
    interval: Length | None = None
    stamp: Stamp | None = None
    timezone: Zone | None = None
    nodata: Several[float] = Field(default_factory=list)
    crs: str | None = None
    start: Time | None = None
    end: Time | None = None
    min_coverage: float = Field(1.0, gt=0, le=1)
    aggregate: Aggregate | None = None
    latency: Duration = 0


class Stations(TextOptions):
    """The station catalogue."""

    path: File
    id: str | None = None
    layer: str | None = None

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {"path": text}


class Catchments(Section):
    """The area that drains to each station. Stations without one get a circle."""

    path: File | None = None
    station: str | None = None
    layer: str | None = None
    variable: str | None = None
    labels: dict[str, Several[int]] = Field(default_factory=dict)
    radius_km: float = Field(25, gt=0, le=2000)

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {"path": text}


class Limits(Section):
    """Readings outside these, in the cube's units, are rejected."""

    min: float | None = None
    max: float | None = None
