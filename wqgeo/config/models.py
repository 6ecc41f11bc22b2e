"""Naming models: the one that forecasts, and those that a benchmark compares."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveInt, model_validator

from wqgeo.config.fields import Section, Several, Span
from wqgeo.config.preparation import Cleaning
from wqgeo.core.errors import suggestion
from wqgeo.core.metrics import METRICS

Seed = Annotated[int, Field(ge=0, lt=2**32)]


class ModelChoice(Section):
    """A model's name. The model itself checks the other keys."""

    model_config = ConfigDict(extra="allow")

    name: str = "auto"

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {"name": text}

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Entrant(ModelChoice):
    label: str | None = None  # tells two entries of one model apart

    @property
    def title(self) -> str:
        return self.label or self.name


class Published(Section):
    """Figures from one table of a paper."""

    source: str
    target: str | None = None
    metrics: Several[str] = Field(["mse", "mae"])
    figures: dict[str, dict[PositiveInt, Several[float]]]  # by model, then by horizon in steps

    @model_validator(mode="after")
    def _one_for_each_metric(self) -> Self:
        _require_metrics(self.metrics)
        for model, by_horizon in self.figures.items():
            if any(len(values) != len(self.metrics) for values in by_horizon.values()):
                raise ValueError(f"give {model} one figure for each of the {len(self.metrics)} `metrics`.")
        return self


class PaperProtocol(Cleaning):
    """What `--protocol paper` does beyond the models' presets."""

    options: dict[str, Any] = Field(default_factory=dict)


class Benchmark(Section):
    """Whatever is left out is the `forecast` section's."""

    models: Several[Entrant] = Field(default_factory=list)
    options: dict[str, Any] = Field(default_factory=dict)  # for every network
    ablations: Several[str] = Field(default_factory=list)
    targets: Several[str] = Field(default_factory=list)
    together: bool = False  # one model for all the targets
    horizons: Several[Span] = Field(default_factory=list)
    seeds: Several[Seed] = Field(default_factory=list)
    every: Span = "1"
    metrics: Several[str] = Field(["crps", "mae", "mse", "coverage80"], min_length=1)
    scale: Literal["standardized", "physical"] = "standardized"
    paper: PaperProtocol = PaperProtocol()
    published: Several[Published] = Field(default_factory=list)
    note: str | None = None

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        _require_metrics(self.metrics)
        titles = [entrant.title for entrant in self.models]
        for title in titles:
            if titles.count(title) > 1:
                raise ValueError(f"models: '{title}' is listed twice. Give each entry its own `label`.")
        return self


def _require_metrics(names: list[str]) -> None:
    for name in names:
        if name not in METRICS:
            raise ValueError(f"metrics: unknown metric '{name}'. {suggestion(name, METRICS)}")
