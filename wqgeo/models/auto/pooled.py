"""Training and running the pooled network."""

from typing import NamedTuple

import numpy as np
import torch

from wqgeo.core.quantiles import QUANTILES
from wqgeo.models.storage import Arrays
from wqgeo.models.training.devices import seeded
from wqgeo.models.training.losses import pinball
from wqgeo.models.training.schedules import warm_cosine
from wqgeo.networks.pooled import Inputs, PooledNetwork
from wqgeo.windows.features.table import Features, joined

WIDTH, WINDOWS_PER_STEP, LEADS_PER_WINDOW = 48, 144, 3
LEARNING_RATE, WEIGHT_DECAY = 6e-3, 0.3
ROWS_PER_PASS = 4000


class Lessons(NamedTuple):
    """How the windows are to be learned from."""

    importance: np.ndarray
    folds: np.ndarray  # consecutive stretches of time
    stations: int
    effort: float
    seed: int


def network_inputs(features: Features, forecasts: np.ndarray) -> Inputs:
    """`forecasts` are more paths, as ``(window, lead, path)``."""
    signals = joined(features.signals)
    parts = (
        joined(features.state),
        signals.clip(-100, 100),
        features.ranges,
        features.clock,
        joined(features.paths, forecasts),
    )
    return Inputs(torch.from_numpy(features.stations), *(torch.from_numpy(part).float() for part in parts))


def _network(inputs: Inputs, copies: int, stations: int) -> PooledNetwork:
    sizes = (part.shape[-1] for part in (inputs.state, inputs.signals, inputs.clock, inputs.paths))
    return PooledNetwork(copies, WIDTH, stations, *sizes)


def train_pooled(inputs: Inputs, outcomes: np.ndarray, lessons: Lessons) -> Arrays:
    """One copy for each fold, which never sees that fold. A longer record earns more steps."""
    importance, folds, stations, effort, seed = lessons
    steps = max(1, round(effort * np.clip(5 * len(outcomes) ** 0.5, 150, 1000)))
    goals, weights = torch.from_numpy(outcomes), torch.from_numpy(importance)
    random = np.random.default_rng(seed)
    draws = [random.choice(np.flatnonzero(folds != fold), (steps, WINDOWS_PER_STEP)) for fold in range(folds.max() + 1)]
    with seeded(seed, torch.device("cpu")):
        network = _network(inputs, len(draws), stations)
        optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
        for step, rows in enumerate(torch.from_numpy(np.stack(draws, 1))):
            cells = rows[..., None], torch.randint(goals.shape[1], (*rows.shape, min(LEADS_PER_WINDOW, goals.shape[1])))
            batch, goal = (
                Inputs(*(part[rows] for part in inputs[:4]), *(part[cells] for part in inputs[4:])),
                goals[cells],
            )
            quantiles = network(batch)
            loss = (pinball(goal.nan_to_num()[..., None] - quantiles) * ~goal.isnan() * weights[cells[0]]).mean()
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * warm_cosine(step, steps)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
            optimizer.step()
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def run_pooled(weights: Arrays, inputs: Inputs, folds: np.ndarray | None = None) -> np.ndarray:
    """``(window, lead, quantile)``: the copies' mean or, with `folds`, the copy that has not seen each window."""
    stations, copies, _ = weights["by_station"].shape
    with seeded(0, torch.device("cpu")):
        network = _network(inputs, copies, stations).eval()
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    count, horizon = inputs.clock.shape[:2]
    size, result = max(1, ROWS_PER_PASS // horizon), np.empty((count, horizon, len(QUANTILES)), np.float32)
    with torch.no_grad():
        for first in range(0, count, size):
            rows = slice(first, first + size)
            by_copy = network(Inputs._make(part[rows].expand(copies, *part[rows].shape) for part in inputs)).numpy()
            result[rows] = by_copy.mean(0) if folds is None else by_copy[folds[rows], np.arange(by_copy.shape[1])]
    return result
