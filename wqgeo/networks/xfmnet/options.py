"""XFMNet's settings. Sizes default to the paper's."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from wqgeo.networks.image_encoder import ImageOptions
from wqgeo.networks.options import Settings, TrainingOptions


class XFMNetOptions(TrainingOptions, ImageOptions):
    PAPER: ClassVar[Settings] = {"normalize": "none", "frame_dropout": 0, "learning_rate": 4e-4}
    PAPER_LOOKBACK = 48
    ABLATIONS: ClassVar[dict[str, Settings]] = {
        "no_imagery": {"imagery": "none"},
        "no_recursion": {"rounds": 1},
        "no_downsampling": {"levels": 0},
        "no_recursion_no_downsampling": {"rounds": 1, "levels": 0},
        "mlp_fusion": {"fusion": "mlp"},
        "no_fusion": {"fusion": "sum"},
        "moving_average": {"decomposition": "moving_average"},
        "mlp_fusion_moving_average": {"fusion": "mlp", "decomposition": "moving_average"},
    }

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
    fusion: Literal["xgate", "mlp", "sum", "cda", "mbt", "lmf", "tfn"] = "xgate"
    average: bool = True
    precision: Literal["float32"] = "float32"  # its products are too small to gain from less

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if self.width % self.cross_heads or self.bases > self.width:
            raise ValueError("`width` must be a multiple of `cross_heads`, and at least `bases`.")
        return self
