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
from wqgeo.core.errors import listing, suggestion
from wqgeo.core.steps import DAY
from wqgeo.core.variables import VARIABLES

Aggregate = Literal["mean", "min", "max", "sum"]
Stamp = Literal["start", "end"]


class Measured(Section):
    """What a column holds."""

    name: Name
    """The variable's name in the cube. A bare word stands for this key."""
    units: str | None = None
    """What the values are in. Default: what the file states, or else the variable's own unit."""
    aggregate: Aggregate | None = None
    """How a step's readings combine. Default: `sum` for precipitation, else `mean`."""
    flag: str | None = None
    """A column of QARTOD codes: 3 is suspect, 4 failed and 9 missing."""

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
    """The column of ids, or several to join with `/`. A bare word or a list stands for this key."""
    id: str | None = None
    """The one station that the whole file is from."""


class TableOptions(Section):
    """How a table is written, where the file cannot say so itself."""

    format: str | None = None
    """A container, such as `csv` or `excel`, or a layout, such as `usgs`. Default: recognised."""
    encoding: str | None = None
    """The text encoding, such as `cp1252` or `gb18030`. Default: UTF-8. A byte-order mark overrides it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Default: what the numbers show."""
    sheet: str | None = None
    """The sheet of a workbook. Default: the only one with a table."""


class Service(Section):
    """A web service. Its replies are kept as files, and fetched again while they may still change."""

    server: str
    """The address, such as `https://example.org/erddap`. A user name and password belong in `~/.netrc`."""
    start: Time | None = None
    """The first time to fetch. Default: `cube.start`; for ERDDAP, else where the dataset begins."""
    refresh: Duration = 600
    """The least time between two fetches of a period that has not settled."""
    settles_after: Duration = 90 * DAY
    """A period is fetched again until a copy is made this long after it ended."""

    # Neither message repeats the address, which may hold a secret.
    @classmethod
    def from_text(cls, text: str) -> Any:
        raise ValueError(f"expected `key: value` lines. The keys are {listing(cls.model_fields)}.")

    @field_validator("server")
    @classmethod
    def _no_secrets(cls, address: str) -> str:
        if not re.fullmatch(r"https?://[^\s@?#;]+", address):
            raise ValueError(
                "give a plain http:// or https:// address, with no password, token or query: it is shown in messages "
                "and saved with models. Put a login in ~/.netrc, and a USGS key in API_USGS_PAT."
            )
        return address


class Erddap(Service):
    """A dataset on an ERDDAP server."""

    dataset: str = Field(pattern=r"^[\w.-]+$")
    """The dataset's id on the server."""
    constraints: dict[str, str] = Field(default_factory=dict)
    """Which rows to fetch, as in `{station: A, "depth<=": 2}`; for a grid, a value of each further dimension."""


class Usgs(Service):
    """Sites in the USGS Water Data API."""

    server: str = "https://api.waterdata.usgs.gov/ogcapi/v1"
    """The address of the API. A key is read from the environment variable `API_USGS_PAT`."""
    sites: Several[str] = Field(min_length=1)
    """Site numbers, such as `01646500`."""
    collection: Literal["continuous", "daily"] = "continuous"
    """Sensor readings, or daily statistics."""


class Observations(TableOptions):
    """Station tables that share one layout."""

    path: Several[Pattern] = Field(default_factory=list)
    """Files or patterns, which may capture `{station}` and may lead through an archive."""
    exclude: Several[Pattern] = Field(default_factory=list)
    """Files or patterns to leave out of those that `path` matches."""
    erddap: Erddap | None = None
    """An ERDDAP table, in place of `path`."""
    usgs: Usgs | None = None
    """USGS sites, in place of `path`."""
    timezone: Zone | None = None
    """The clock of the times: an offset or a zone name. Needed unless they carry offsets or are bare dates."""
    time: Several[str] = Field(default_factory=list)
    """The time column, or several to join. Default: found by its name."""
    time_format: Several[str] = Field(default_factory=list)
    """A strftime format, or a list in which the first that fits wins. Default: recognised."""
    repeated_hour: Literal["earlier", "later", "drop"] | None = None
    """What a lone reading means in the hour that the end of summer time repeats. Default: an error."""
    station: StationKey = StationKey()
    """The column of ids, several, or `{id: NAME}`. Default: `{station}` in the path, or found by its name."""
    variables: dict[str, Measured] = Field(default_factory=dict)
    """What each column, or each `parameter`, holds. Default: what a known format usually has."""
    variable: Measured | None = None
    """What a wide table holds, in which every other column is a station."""
    parameter: str | None = None
    """In a table with a row for each result: the column that says what was measured."""
    value: str | None = None
    """With `parameter`: the column of results."""
    unit: str | None = None
    """The column that gives each row's unit."""
    keep: str | None = Field(None, max_length=20_000)
    """A row filter, such as `quality < 150`. Other rows count as missing. It is parsed, never run."""
    missing: Several[str] = Field(default_factory=list)
    """More words or numbers that mean no value."""
    duplicates: Literal["error", "mean", "first", "last"] = "error"
    """What to do with different values at one station and time. Equal ones count once."""
    interval: Length | None = None
    """The time that one reading covers. Default: an instant, or a day for a bare date."""
    stamp: Stamp = "start"
    """Whether a reading's time is the start or the end of its interval."""
    latency: Duration = 0
    """How long after its step a value is really available."""
    depth: Several[float] = Field(default_factory=list, max_length=2)
    """The depth to take, in metres, or a range. Needed where a station has several."""
    censored: Literal["half", "limit", "zero", "drop"] = "half"
    """What `<0.02` becomes: half the limit, the limit, zero, or missing."""
    drop_interpolated: bool = False
    """Drop values that lie on a straight line between their neighbours, as filled gaps do."""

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
    """Files or patterns, which may capture `{time:%Y%m%d}` or `{issued:%Y%m%d%H}`."""
    erddap: Erddap | None = None
    """An ERDDAP grid, in place of `path`. It needs `variable`."""
    product: str | None = None
    """A preset for the other keys, such as `imerg` or `era5_land`."""
    format: str | None = None
    """`netcdf`, `zarr` or `raster`. Default: by the extension."""
    variable: Several[str] = Field(default_factory=list)
    """A name, `group/name` or a band; of a list, the first that a file has. Default: the only grid."""
    units: str | None = None
    """What the values are in; for rain, a rate or a depth. Default: what the file states."""
    usual_units: str | None = None
    """The units of files that state none. Presets set this, so a converted file is still read right."""
    interval: Interval | None = None
    """The time that one frame covers, or `month`. Default: the file's time bounds."""
    stamp: Literal["start", "end", "date"] | None = None
    """Whether a frame's time is the start or the end of its interval; `date` ignores the time of day."""
    day_start: SignedDuration = 0
    """Moves each frame's period, as in `-12h` for a day that begins at noon of the day before."""
    timezone: GridZone | None = None
    """The clock of the frames; `local` is the pipeline's. Default: UTC, but times in file names may need it."""
    name_time: Several[str] = Field(default_factory=list)
    """A strftime format to find in file names, for paths without `{time:...}`."""
    accumulated: bool = False
    """Values are running totals since midnight, or since a forecast's issue time."""
    issued: str | None = None
    """The variable that holds a weather forecast's issue time."""
    nodata: Several[float] = Field(default_factory=list)
    """More codes that mean no value."""
    crs: str | None = None
    """A coordinate system that replaces the file's, such as `EPSG:4326`."""
    start: Time | None = None
    """Earlier frames are left out."""
    end: Time | None = None
    """Frames from this time on are left out."""
    min_coverage: float = Field(1.0, gt=0, le=1)
    """The share of a step that must have values. What is missing counts as the mean of the rest."""
    aggregate: Aggregate | None = None
    """How a step's frames combine. Default: `sum` for rain, else `mean`."""
    latency: Duration = 0
    """How long after its interval a frame is really available."""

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
    """A table with an id, `lon` and `lat`, or any vector file. A bare path stands for this key."""
    id: str | None = None
    """The column of ids. Default: found by its name."""
    layer: str | None = None
    """The layer of a vector file that has several."""

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {"path": text}


class Catchments(Section):
    """The area that drains to each station. Stations without one get a circle."""

    path: File | None = None
    """A polygon file, or a raster of labels. A bare path stands for this key."""
    station: str | None = None
    """The polygons' column of station ids. Default: found by its name."""
    layer: str | None = None
    """The layer of a vector file that has several."""
    variable: str | None = None
    """The variable or band of a raster that holds the labels."""
    labels: dict[str, Several[int]] = Field(default_factory=dict)
    """Each station's labels, as in `{upper: 1, lower: [1, 2]}`. Default: the labels are the ids."""
    dem: File | None = None
    """A terrain model to trace the catchments on, in place of `path`."""
    flow_direction: File | None = None
    """A raster of ESRI D8 codes to trace the catchments on, in place of `path`."""
    snap_m: float = Field(500, gt=0)
    """In tracing: how far a station may be from its stream, in metres."""
    stream_km2: float = Field(1, gt=0)
    """In tracing: the least area that a stream drains."""
    radius_km: float = Field(25, gt=0, le=2000)
    """The circle round a station that has no other catchment."""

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
    """A built-in standard: China's GB 3838-2002."""
    path: File | None = None
    """A table with the columns `class`, `variable`, `min`, `max` and, optionally, `water`; best class first."""
    lakes: Several[str] = Field(default_factory=list)
    """The stations that take the limits for lakes: ids, or patterns with `*` for ids and names."""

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
    """Lower readings fail. Default: the least that is possible."""
    max: float | None = None
    """Higher readings fail. Default: the most that is possible."""
    spike: float | None = Field(None, gt=0)
    """A reading this far from the median of the three before it is suspect. Default: by variable."""
    rate: float | None = Field(None, gt=0)
    """A faster change for each hour is suspect. Default: no test."""
    flat_line: Length = Field(DAY, le=7 * DAY)
    """Five or more readings that are equal for this long are suspect."""
    reject: Several[Literal["spike", "rate", "flat_line", "interpolated", "suspect"]] = Field(default_factory=list)
    """The tests whose doubt is a failure. `suspect` covers them all, and the provider's flags."""
