"""Settings that every network has, and the papers' presets and ablations."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, model_validator

from wqgeo.config.fields import Duration
from wqgeo.config.preparation import Preparation
from wqgeo.core.errors import suggestion
from wqgeo.windows.splits import DEFAULT_LOOKBACK

Share = Annotated[float, Field(ge=0, lt=1)]
Settings = dict[str, Any]

# What the papers have in common: whole epochs of Adam on the squared error of z-scores.
USUAL_RECIPE: Settings = {
    "epochs": 10,
    "batches_per_epoch": "all",
    "batch_size": 32,
    "partial_windows": False,
    "learning_rate": 1e-4,
    "schedule": "decay",
    "optimizer": "adam",
    "weight_decay": 0,
    "clip": 0,
    "average": False,
    "loss": "mse",
    "compress_skewed": False,
    "calendar": "linear",
}


class TrainingOptions(Preparation):
    """A subclass names its paper's settings, which `preset: paper` makes the defaults, and its ablations."""

    PAPER: ClassVar[Settings] = {}
    PAPER_LOOKBACK: ClassVar[int] = 96
    ABLATIONS: ClassVar[dict[str, Settings]] = {}

    preset: Literal["default", "paper"] = "default"
    ablation: str | None = None
    epochs: PositiveInt = 8
    batches_per_epoch: PositiveInt | Literal["all"] = 80  # neighbouring windows are alike, so an epoch samples them
    batch_size: PositiveInt | None = None  # in issue times; by default about 128 station windows
    partial_windows: bool = True  # train on windows that begin before the record does
    learning_rate: PositiveFloat = 3e-3
    schedule: Literal["cosine", "constant", "decay", "plateau"] = "cosine"
    decay: float = Field(0.5, gt=0, le=1)
    decay_after: PositiveInt = 1  # epochs at the full rate
    optimizer: Literal["adamw", "adam"] = "adamw"
    weight_decay: float = Field(0.05, ge=0)
    clip: float = Field(1, ge=0)  # the gradient's greatest length; 0 for no limit
    average: bool = False  # validate and keep a running average of the weights
    patience: PositiveInt = 3
    loss: Literal["quantile", "mse", "huber"] = "quantile"
    critical_below: dict[str, float] = Field(default_factory=dict)  # by target: where errors weigh more
    critical_above: dict[str, float] = Field(default_factory=dict)
    calendar: Literal["harmonic", "linear", "none"] = "harmonic"
    precision: Literal["float32", "bfloat16"] = "float32"  # of matrix products in training
    device: str = "auto"
    cuda_graph: bool = False
    memory: ByteSize = Field(ByteSize(8 * 10**9), ge=10**6)  # for the data; `train` streams a larger record
    checkpoint_every: Duration = 60

    @model_validator(mode="before")
    @classmethod
    def _named_settings(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in data.items() if value is not None}
        if (name := str(given.get("ablation", ""))) and name not in cls.ABLATIONS:
            advice = suggestion(name, cls.ABLATIONS) if cls.ABLATIONS else "This model has none."
            raise ValueError(f"unknown ablation '{name}'. {advice}")
        preset = USUAL_RECIPE | cls.PAPER if given.get("preset") == "paper" else {}
        return preset | data | cls.ABLATIONS.get(name, {})

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if getattr(self, "width", 0) % getattr(self, "heads", 1):
            raise ValueError("`width` must be a multiple of `heads`.")
        return self

    @property
    def reads_inputs(self) -> bool:
        return True

    def usual_lookback(self, step: int) -> int:
        return DEFAULT_LOOKBACK

    def lookback(self, step: int) -> int:
        """The look-back, in steps of this length, when the pipeline gives none."""
        return self.PAPER_LOOKBACK if self.preset == "paper" else self.usual_lookback(step)
