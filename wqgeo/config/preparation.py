"""How the papers prepare their data."""

from typing import Literal

from pydantic import Field, PositiveFloat

from wqgeo.config.fields import Length, Section


class Cleaning(Section):
    """What is done to the values. A network does it to each window; the paper protocol, to the whole record."""

    fill: Literal["previous", "linear", "lagrange", "mean"] = "previous"
    """How gaps are filled."""
    winsorize: PositiveFloat | None = None
    """Clips values this many interquartile ranges beyond the training quartiles."""
    constant_run: Length | None = None
    """A value that repeats for this long is taken for a fill, not a reading."""


class Preparation(Cleaning):
    """A network's options for its inputs."""

    scaling: Literal["zscore", "minmax"] = "zscore"
    """Fitted on the training rows."""
    compress_skewed: bool = True
    """Takes the logarithm of variables that span orders of magnitude."""
    max_missing: float | None = Field(None, ge=0, lt=1)
    """An input with a larger share of gaps is left out."""
    min_correlation: float | None = Field(None, ge=0, le=1)
    """An input that follows no target this closely is left out."""
