"""The `grids` section."""

import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from wqgeo.config.fields import (
    Duration,
    GridZone,
    Interval,
    Pattern,
    Section,
    Several,
    SignedDuration,
    Time,
)
from wqgeo.config.observations import Aggregate
from wqgeo.config.products import PRODUCTS
from wqgeo.config.services import Erddap
from wqgeo.core.errors import suggestion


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
