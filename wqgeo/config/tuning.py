"""The `tune` section: what to search, and for how long."""

from typing import Any, Self

from pydantic import Field, PositiveInt, model_validator

from wqgeo.config.fields import Section


class Range(Section):
    """The values that one option may take: a list of choices, or two bounds."""

    choices: list[bool | int | float | str] = Field(default_factory=list)
    """Written as a plain list, such as `[16, 32, 64]`."""
    low: int | float | None = None
    """The lower bound. If both bounds are whole numbers, so are the values tried."""
    high: int | float | None = None
    """The upper bound."""
    log: bool = False
    """Search on a logarithmic scale."""

    @model_validator(mode="before")
    @classmethod
    def _plain_list(cls, data: Any) -> Any:
        return {"choices": data} if isinstance(data, list | tuple) else data

    @model_validator(mode="after")
    def _one_spelling(self) -> Self:
        if self.choices and self.low is None and self.high is None:
            return self
        if self.choices or self.low is None or self.high is None or self.low >= self.high:
            raise ValueError("give a list of choices, or `low` and a larger `high`.")
        if self.log and self.low <= 0:
            raise ValueError("with `log`, `low` must be above zero.")
        return self


class Tuning(Section):
    """The search of `wqgeo tune`."""

    trials: PositiveInt = 20
    """How many settings to try, over all workers and restarts."""
    space: dict[str, Range] = Field(default_factory=dict)
    """By option of `forecast.model`, or `lookback`. Default: the look-back and a network's rate, decay and dropout."""
