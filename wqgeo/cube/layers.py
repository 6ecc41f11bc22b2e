"""A layer is a set of arrays that are computed together, one time block at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import lcm, prod
from typing import Any

import numpy as np

from wqgeo.core.errors import WqgeoError
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.limits import MAX_VALUES_PER_BLOCK
from wqgeo.core.steps import DAY, TimeAxis, format_duration

Axes = Mapping[str, TimeAxis]  # by step name; the first is the base step
BlockValues = dict[str, dict[str, np.ndarray]]  # by step name, then array name

VALUES_PER_BLOCK = 2_000_000
BLOCK_SECONDS = 120 * DAY
MIN_BLOCK_STEPS = 512


@dataclass(frozen=True)
class Array:
    """A stored array. Its group gives its first dimension, and `shape` the others."""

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
    serial_seconds: float = 0  # an estimate of the work that threads cannot share
    values: int = 0  # roughly how many of a grid's stored values are not gaps


@dataclass(frozen=True)
class Group:
    """A layer's arrays at one step. Block ``n`` is chunk ``n`` of each, along their first dimension."""

    dimension: str
    length: int
    chunk: int
    arrays: list[Array]
    coordinates: dict[str, Any]


@dataclass(frozen=True)
class Layer:
    name: str
    groups: dict[str, Group]  # by step name
    blocks: list[Block]


def _block_seconds(name: str, axes: Axes, values_per_step: int, history: int) -> int:
    """How long a block is: whole steps of every length. It does not depend on the length of the record."""
    steps = [axis.step for axis in axes.values()]
    common = lcm(*steps)
    if common // steps[0] * values_per_step > MAX_VALUES_PER_BLOCK:
        raise WqgeoError(
            f"{name} has {values_per_step:,} values a step, and the steps line up only every "
            f"{format_duration(common)}. Narrow cube.bounds, or choose steps that are closer in length."
        )
    wanted = min(max(BLOCK_SECONDS, MIN_BLOCK_STEPS * steps[0]), VALUES_PER_BLOCK // values_per_step * steps[0])
    # A block that is much shorter than the history that it reads would spend its time on that, and hold as much.
    wanted = max(wanted, min(history, MAX_VALUES_PER_BLOCK // 4 // values_per_step * steps[0]))
    return max(1, wanted // common) * common


def refuse_size(name: str, factors: Mapping[str, int], limit: int, remedy: str) -> None:
    if (values := prod(factors.values())) > limit:
        product = " × ".join(f"{count:,} {kind}" for kind, count in factors.items())
        raise WqgeoError(f"{name}: {product} is {values:,} values; the limit is {limit:,}. {remedy}")


def time_layer(
    name: str,
    arrays: list[Array],
    coordinates: dict[str, Any],
    axes: Axes,
    values_per_step: int,
    plan: Callable[[Axes], Block],
    history: int = 0,
) -> Layer:
    """A layer along time. `plan` gives the block for some rows at each step, which reads `history` before them."""
    seconds = _block_seconds(name, axes, values_per_step, history)
    groups = {
        step: Group("time", axis.length, seconds // axis.step, arrays, coordinates) for step, axis in axes.items()
    }
    blocks = []
    for index in range(max(-(-group.length // group.chunk) for group in groups.values())):
        parts = {
            step: axes[step].part(index * group.chunk, (index + 1) * group.chunk) for step, group in groups.items()
        }
        parts = {step: part for step, part in parts.items() if part.length}
        block = plan(parts)
        blocks.append(replace(block, inputs=fingerprint(block.inputs, parts)))
    return Layer(name, groups, blocks)


def base_axis(axes: Axes) -> TimeAxis:
    return next(iter(axes.values()))


def span(axes: Axes) -> tuple[int, int]:
    return min(axis.start for axis in axes.values()), max(axis.end for axis in axes.values())


def delay_array(name: str, shape: dict[str, int]) -> Array:
    description = f"seconds after the end of the step at which {name} is available"
    return Array(f"{name}_delay", shape, "int32", 0, {"long_name": description})
