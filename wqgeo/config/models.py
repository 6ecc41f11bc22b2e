"""Naming models: the one that forecasts, and those that a benchmark compares."""

import re
import unicodedata
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, PositiveInt, ValidationInfo, field_validator, model_validator

from wqgeo.config.fields import Section, SeriesName, Several, Span, Words, rekeyed
from wqgeo.config.preparation import Cleaning
from wqgeo.core.errors import suggestion
from wqgeo.core.metrics import METRICS
from wqgeo.core.spelling import respelled


def model_name(text: str) -> str:
    """The registry's spelling of a name as a paper prints it, such as ``TA-Bi-GRU`` or ``Chronos-2``."""
    name = unicodedata.normalize("NFKC", text).strip().lower()
    return re.sub(r"[\s_-]+", "_", re.sub(r"[\s-](?=\d)", "", name))


def _metric(text: str) -> str:
    if (name := respelled(text, METRICS)) not in METRICS:
        raise ValueError(f"unknown metric '{text}'. {suggestion(text, METRICS)}")
    return name


Seed = Annotated[int, Field(ge=0, lt=2**32)]
ModelName = Annotated[str, AfterValidator(model_name)]
Metric = Annotated[str, AfterValidator(_metric)]


class ModelChoice(Section):
    """A model's name. The model itself checks the other keys."""

    model_config = ConfigDict(extra="allow")

    name: ModelName = "auto"
    """One of [the models](models.md)."""

    @classmethod
    def from_text(cls, text: str) -> Any:
        return {"name": text}

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Entrant(ModelChoice):
    """A model to compare. The other keys are its options."""

    label: str | None = None
    """Tells two entries of one model apart. Default: the name."""

    @property
    def title(self) -> str:
        return self.label or self.name


class Published(Section):
    """Figures from one table of a paper."""

    source: str
    """The paper and the table."""
    target: SeriesName | None = None
    """The variable that the figures are for. Default: every target."""
    metrics: Words[Metric] = Field(["mse", "mae"])
    """What each list of figures holds."""
    figures: dict[str, dict[PositiveInt, Several[float]]]
    """By the model's label, then by the horizon in steps."""

    @model_validator(mode="after")
    def _one_for_each_metric(self) -> Self:
        for model, by_horizon in self.figures.items():
            if any(len(values) != len(self.metrics) for values in by_horizon.values()):
                raise ValueError(f"give {model} one figure for each of the {len(self.metrics)} `metrics`.")
        return self


class PaperProtocol(Cleaning):
    """What `--protocol paper` does beyond the models' presets."""

    options: dict[str, Any] = Field(default_factory=dict)
    """For every network."""


class Benchmark(Section):
    """What [`wqgeo benchmark`](benchmark.md) compares. Whatever is left out is the `forecast` section's."""

    models: Words[Entrant] = Field(default_factory=list)
    """Names, or entries with options and a label."""
    options: dict[str, Any] = Field(default_factory=dict)
    """For every network. An entry's own win."""
    ablations: Words[ModelName] = Field(default_factory=list)
    """Names, or `all`. Each is added for the models that have it."""
    targets: Words[SeriesName] = Field(default_factory=list)
    """The variables to forecast."""
    together: bool = False
    """One model for all the targets, with the mean of their scores."""
    horizons: Words[Span] = Field(default_factory=list)
    """Each model is fitted for each."""
    seeds: Words[Seed] = Field(default_factory=list)
    """Each model is fitted with each; a baseline, with the first."""
    every: Span = "1"
    """Between issue times."""
    metrics: Words[Metric] = Field(["crps", "mae", "mse", "coverage80"], min_length=1)
    """[Those](benchmark.md#metrics) of the Markdown and LaTeX tables. The first is tested and charted."""
    scale: Literal["standardized", "physical"] = "standardized"
    """Errors in the training rows' standard deviations, or in the variable's unit."""
    paper: PaperProtocol = PaperProtocol()
    """For `--protocol paper`."""
    published: Several[Published] = Field(default_factory=list)
    """Figures to show beside the measured ones."""
    note: str | None = None
    """Put on every table and chart, such as "a stand-in"."""

    @field_validator("published")
    @classmethod
    def _by_title(cls, tables: list[Published], info: ValidationInfo) -> list[Published]:
        labels = [entrant.title for entrant in info.data.get("models", [])]
        title = partial(respelled, known=labels)
        return [table.model_copy(update={"figures": rekeyed(table.figures, title)}) for table in tables]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        titles = [entrant.title for entrant in self.models]
        for title in titles:
            if titles.count(title) > 1:
                raise ValueError(f"models: '{title}' is listed twice. Give each entry its own `label`.")
        return self
