"""The `stations` and `catchments` sections."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from wqgeo.config.fields import (
    File,
    Section,
    Several,
)
from wqgeo.config.observations import TableOptions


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
