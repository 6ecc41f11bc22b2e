"""The `quality` and `standard` sections: limits for readings, and for water classes."""

import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from wqgeo.config.fields import (
    File,
    Length,
    Section,
    Several,
)
from wqgeo.config.observations import TableOptions
from wqgeo.core.steps import DAY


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
