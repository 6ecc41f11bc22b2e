"""A layer is a set of arrays that are computed together, one time block at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from math import lcm
from typing import Any

import numpy as np

from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import DAY, TimeAxis, format_duration

Axes = Mapping[str, TimeAxis]  # by step name; the first is the base step
BlockValues = dict[str, dict[str, np.ndarray]]  # by step name, then array name

VALUES_PER_BLOCK = 2_000_000
MAX_VALUES_PER_BLOCK = 1_000_000_000
BLOCK_SECONDS = 120 * DAY
MIN_BLOCK_STEPS = 512


@dataclass(frozen=True)
class Array:
    """A stored array. Time is its first dimension; `shape` gives the others."""

    name: str
    shape: dict[str, int]
    dtype: str = "float32"
    fill: float = np.nan
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Block:
    """A pure function of its inputs, and a fingerprint of them."""

    inputs: str
    compute: Callable[[], BlockValues]


@dataclass(frozen=True)
class Layer:
    name: str
    arrays: list[Array]
    coordinates: dict[str, Any]
    block: Callable[[Axes], Block]
    values_per_step: int

    def block_seconds(self, axes: Axes) -> int:
        """How long a block is: whole steps of every length. It does not depend on the length of the record."""
        steps = [axis.step for axis in axes.values()]
        common = lcm(*steps)
        if common // steps[0] * self.values_per_step > MAX_VALUES_PER_BLOCK:
            raise WqgeoError(
                f"{self.name} has {self.values_per_step:,} values a step, and the steps line up only every "
                f"{format_duration(common)}. Narrow cube.bounds, or choose steps that are closer in length."
            )
        wanted = min(
            max(BLOCK_SECONDS, MIN_BLOCK_STEPS * steps[0]),
            VALUES_PER_BLOCK // self.values_per_step * steps[0],
        )
        return max(1, wanted // common) * common

    def blocks(self, axes: Axes) -> Iterator[Axes]:
        """The rows of each block. Block ``n`` is chunk ``n`` of every array at every step."""
        rows = {name: self.block_seconds(axes) // axis.step for name, axis in axes.items()}
        for index in range(max(-(-axis.length // rows[name]) for name, axis in axes.items())):
            parts = {name: axis.part(index * rows[name], (index + 1) * rows[name]) for name, axis in axes.items()}
            yield {name: part for name, part in parts.items() if part.length}


def span(axes: Axes) -> tuple[int, int]:
    return min(axis.start for axis in axes.values()), max(axis.end for axis in axes.values())


def delay_array(name: str, shape: dict[str, int]) -> Array:
    description = f"seconds after the end of the step at which {name} is available"
    return Array(f"{name}_delay", shape, "int32", 0, {"long_name": description})
