"""The data and models that are checked and timed. Nothing here needs more than torch, timm and NumPy."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch

from wqgeo.core.steps import HOUR, Clock, TimeAxis
from wqgeo.models.base import Task
from wqgeo.models.neural import NeuralForecaster
from wqgeo.models.registry import create_model
from wqgeo.models.training.feeds import Feed
from wqgeo.models.training.loop import Trainer
from wqgeo.windows.panel import Imagery, Panel
from wqgeo.windows.sampling import Sampler

ARRAYS, ENCODER = "beijing.npz", "encoder.safetensors"
CLOCK = Clock(4 * HOUR, 8 * HOUR)
START = 1_546_272_000  # 2019 begins in Beijing


def panel_of(values: np.ndarray, frames: np.ndarray | None = None) -> Panel:
    """Four-hourly ``(time, station)`` values, each known when its step ends."""
    values, known = values[..., None].astype(np.float32), np.arange(len(values)) + 1
    imagery = None if frames is None else Imagery(frames.__getitem__, known, *map(np.arange, frames.shape[1:]))
    stations, available = tuple(map(str, range(values.shape[1]))), np.broadcast_to(known[:, None, None], values.shape)
    return Panel(TimeAxis(CLOCK, START, len(values)), stations, ("x",), (None,), 1, values, available, imagery)


def beijing(folder: Path) -> Panel:
    with np.load(folder / ARRAYS) as arrays:
        return panel_of(arrays["oxygen"], arrays["rain"])


def simulated(rows: int, stations: int, *, frames: bool = False) -> Panel:
    """A daily cycle on a slow drift. At 14,081 × 37 it has the size of HarmonicFormer's data, which are not public."""
    random = np.random.default_rng(0)
    shocks, memory = random.normal(size=(rows, stations)), 0.98 ** np.arange(200)
    drift = np.apply_along_axis(lambda series: np.convolve(series, memory)[:rows], 0, shocks)
    cycle = np.sin(2 * np.pi * np.arange(rows)[:, None] / 6 + random.random(stations))
    rain = random.exponential(1, (rows, 8, 8)) if frames else None
    return panel_of(8 + 0.2 * drift + cycle + 0.2 * random.normal(size=shocks.shape), rain)


def create(name: str, lookback: int, horizon: int, cache: Path | None = None, **options: Any) -> NeuralForecaster:
    return create_model(name, Task(CLOCK, ("x",), horizon, (), lookback), options, cache=cache)


def fit(model: NeuralForecaster, panel: Panel) -> NeuralForecaster:
    """On the first seven tenths, with the next for validation."""
    model.fit(panel.as_of(len(panel) * 8 // 10), len(panel) * 7 // 10)
    return model


class Training(NamedTuple):
    trainer: Trainer
    feed: Feed
    sampler: Sampler
    validation: list[np.ndarray]


def ready(model: NeuralForecaster, panel: Panel) -> Training:
    """Fit as far as the first step, and hand over what the loop would have been given."""
    with patch.object(Trainer, "train", autospec=True, side_effect=InterruptedError) as train:  # noqa: SIM117
        with suppress(InterruptedError):
            fit(model, panel)
    model.modules.train()
    return Training(*train.call_args.args[:4])


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return perf_counter()


def seconds_per_step(step: Callable[[Any], Any], examples: Iterable[Any], warm_up: int) -> float:
    """The mean after some steps that are not counted, with the time that the examples take to arrive."""
    count = 0
    for count, example in enumerate(examples, 1):
        step(example)
        if count == warm_up:
            began = now()
    return (now() - began) / (count - warm_up)
