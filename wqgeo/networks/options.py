"""Settings that every network has."""

from typing import Literal

from pydantic import Field

from wqgeo.config.fields import Section


class TrainingOptions(Section):
    epochs: int = Field(8, ge=1)
    batches_per_epoch: int = Field(80, ge=1)  # neighbouring windows are alike, so an epoch samples them
    batch_size: int | None = Field(None, ge=1)  # in issue times; by default about 128 station windows
    learning_rate: float = Field(3e-3, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    patience: int = Field(3, ge=1)
    loss: Literal["quantile", "mse"] = "quantile"
    compress_skewed: bool = True
    calendar: Literal["harmonic", "linear"] = "harmonic"
    device: str = "auto"
