"""The `observations` section: station tables."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from wqgeo.config.fields import (
    Duration,
    Length,
    Name,
    Pattern,
    Section,
    Several,
    Zone,
)
from wqgeo.config.services import Erddap, Usgs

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
