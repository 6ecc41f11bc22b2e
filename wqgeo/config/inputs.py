"""The sections that describe input files."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from wqgeo.config.fields import (
    Duration,
    File,
    GridZone,
    Interval,
    Length,
    Name,
    Pattern,
    Section,
    Several,
    SignedDuration,
    Time,
    Zone,
)
from wqgeo.config.products import PRODUCTS
from wqgeo.core.errors import suggestion
from wqgeo.core.steps import DAY
from wqgeo.core.variables import VARIABLES

Aggregate = Literal["mean", "min", "max", "sum"]
Stamp = Literal["start", "end"]


class Measured(Section):
    """What a column holds."""

    name: Name
    units: str | None = None
    aggregate: Aggregate | None = None
    flag: str | None = None  # a column of QARTOD codes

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


class TableOptions(Section):
    """How a table is written, where the file cannot say so itself."""

    format: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None


class Service(Section):
    """A web service. Its replies are kept as files, and fetched again while they may still change."""

    server: str = Field(pattern=r"^https?://\S+$")
    start: Time | None = None
    refresh: Duration = 600
    settles_after: Duration = 90 * DAY


class Erddap(Service):
    dataset: str = Field(pattern=r"^[\w.-]+$")
    constraints: dict[str, str] = Field(default_factory=dict)


class Usgs(Service):
    server: str = Field("https://api.waterdata.usgs.gov/ogcapi/v1", pattern=r"^https?://\S+$")
    sites: Several[str] = Field(min_length=1)
    collection: Literal["continuous", "daily"] = "continuous"


class Observations(TableOptions):
    """Station tables that share one layout."""

    path: Several[Pattern] = Field(default_factory=list)
    erddap: Erddap | None = None
    usgs: Usgs | None = None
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
    depth: Several[float] = Field(default_factory=list, max_length=2)
    censored: Literal["half", "limit", "zero", "drop"] = "half"
    drop_interpolated: bool = False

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
        if sum(map(bool, (self.path, self.erddap, self.usgs))) != 1:
            raise ValueError("give one of `path`, `erddap` and `usgs`.")
        if self.variables and self.variable:
            raise ValueError("give `variables: {column: name}`, or `variable: name` for a wide table, not both.")
        if bool(self.parameter) != bool(self.value) or (self.parameter and self.variable):
            raise ValueError("`parameter` and `value` go together, with `variables: {parameter: name}`.")
        return self

    @property
    def measured(self) -> list[Measured]:
        return [self.variable] if self.variable else list(self.variables.values())


class Grid(Section):
    """Raster files of one quantity."""

    path: Several[Pattern] = Field(default_factory=list)
    erddap: Erddap | None = None
    product: str | None = None
    format: str | None = None
    variable: Several[str] = Field(default_factory=list)  # the first that a file has
    units: str | None = None
    usual_units: str | None = None  # for files that state none; a preset must not overrule a converted file
    interval: Interval | None = None
    stamp: Literal["start", "end", "date"] | None = None
    day_start: SignedDuration = 0  # with `stamp: date`: where the date's period begins, from its midnight
    timezone: GridZone | None = None
    name_time: Several[str] = Field(default_factory=list)
    accumulated: bool = False
    issued: str | None = None
    nodata: Several[float] = Field(default_factory=list)
    crs: str | None = None
    start: Time | None = None
    end: Time | None = None
    min_coverage: float = Field(1.0, gt=0, le=1)
    aggregate: Aggregate | None = None
    latency: Duration = 0

    @model_validator(mode="before")
    @classmethod
    def _preset(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not data.get("product"):
            return data
        name = re.sub(r"[\W_]", "", str(data["product"]).lower())
        for product, preset in PRODUCTS.items():
            if product.replace("_", "") == name:
                return preset | {key: value for key, value in data.items() if value is not None} | {"product": product}
        raise ValueError(f"unknown product '{data['product']}'. {suggestion(name, PRODUCTS)}")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.path) == bool(self.erddap) or (self.erddap and not self.variable):
            raise ValueError("give `path`, or `erddap` and `variable`.")
        return self

    @property
    def is_forecast(self) -> bool:
        return self.issued is not None or any("{issued:" in pattern for pattern in self.path)


class Stations(TableOptions):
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
    dem: File | None = None
    flow_direction: File | None = None
    snap_m: float = Field(500, gt=0)  # how far a station may be from its stream
    stream_km2: float = Field(1, gt=0)  # the least that a stream drains
    radius_km: float = Field(25, gt=0, le=2000)

    @model_validator(mode="after")
    def _one_file(self) -> Self:
        if sum(map(bool, (self.path, self.dem, self.flow_direction))) > 1:
            raise ValueError("give only one of `path`, `dem` and `flow_direction`.")
        return self

    @property
    def file(self) -> Path | None:
        return self.path or self.dem or self.flow_direction

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {"path": text}


class Standard(TableOptions):
    """The limits of the water classes: China's, or a table of the user's."""

    name: Literal["gb3838"] | None = None
    path: File | None = None
    lakes: Several[str] = Field(default_factory=list)  # ids, or patterns for ids and names

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {"name": "gb3838"} if re.fullmatch(r"gb\W?3838(\W?2002)?", text, re.IGNORECASE) else {"path": text}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.name) == bool(self.path):
            raise ValueError("give `name: gb3838`, or the `path` of a table.")
        return self


class Limits(Section):
    """One variable's quality tests, in the cube's units."""

    min: float | None = None
    max: float | None = None
    spike: float | None = Field(None, gt=0)
    rate: float | None = Field(None, gt=0)  # for each hour
    flat_line: Length = Field(DAY, le=7 * DAY)
    reject: Several[Literal["spike", "rate", "flat_line", "interpolated", "suspect"]] = Field(default_factory=list)
