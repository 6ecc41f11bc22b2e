"""How the papers prepare their data."""

from typing import Literal

from pydantic import Field, PositiveFloat

from wqgeo.config.fields import Length, Section


class Cleaning(Section):
    """What is done to the values. A network does it to each window; the paper protocol, to the whole record."""

    fill: Literal["previous", "linear", "lagrange", "mean"] = "previous"
    winsorize: PositiveFloat | None = None  # interquartile ranges beyond the training quartiles
    constant_run: Length | None = None  # a value that repeats for this long is a fill, not a reading


class Preparation(Cleaning):
    scaling: Literal["zscore", "minmax"] = "zscore"
    compress_skewed: bool = True
    max_missing: float | None = Field(None, ge=0, lt=1)  # an input with a larger share of gaps is left out
    min_correlation: float | None = Field(None, ge=0, le=1)  # so is one that follows no target this closely
