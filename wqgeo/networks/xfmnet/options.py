"""XFMNet's settings. Sizes default to the paper's."""

from typing import Literal, Self

from pydantic import Field, model_validator

from wqgeo.networks.image_encoder import ImageOptions
from wqgeo.networks.options import TrainingOptions


class XFMNetOptions(TrainingOptions, ImageOptions):
    width: int = Field(16, ge=2)
    levels: int = Field(3, ge=0, le=8)  # halvings of the time axis
    rounds: int = Field(2, ge=1)
    trend_window: int = Field(27, ge=2)
    bases: int = Field(4, ge=1)
    cross_heads: int = Field(2, ge=1)
    heads: int = Field(4, ge=1)
    hidden: int = Field(32, ge=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    frame_dropout: float = Field(0.1, ge=0, lt=1)
    normalize: Literal["mean", "revin", "none"] = "mean"
    decomposition: Literal["loctrend", "moving_average"] = "loctrend"
    fusion: Literal["xgate", "mlp", "sum"] = "xgate"

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if self.width % self.heads or self.width % self.cross_heads or self.bases > self.width:
            raise ValueError("`width` must be a multiple of `heads` and of `cross_heads`, and at least `bases`.")
        return self
