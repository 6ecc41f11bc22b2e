"""The one training loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from math import cos, isfinite, pi
from time import perf_counter

import numpy as np
import torch
from torch import Tensor, nn

from wqgeo.core.errors import WqgeoError
from wqgeo.core.forecasts import QUANTILES
from wqgeo.core.progress import log, progress
from wqgeo.networks.options import TrainingOptions

# Issue rows to the network's output and what was observed.
Forward = Callable[[np.ndarray], tuple[Tensor, Tensor]]
Loss = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]

CRITICAL_WEIGHT = 1.2
WARM_UP_SHARE = 0.05
ENCODER_RATE_SHARE = 0.03  # pretrained weights are only nudged


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name == "cpu" or (kind == "cuda" and (index or "0") in map(str, range(torch.cuda.device_count()))):
        return torch.device(name)
    raise WqgeoError(f"forecast.model.device: this machine has no device '{name}'. Use auto, cpu or cuda:N.")


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def pinball(error: Tensor) -> Tensor:
    """Twice the mean pinball loss of the observation less each quantile."""
    levels = torch.as_tensor(QUANTILES, dtype=error.dtype).to(error.device, non_blocking=True)
    return 2 * (error * (levels - (error < 0).to(error.dtype))).mean(-1)


def masked_loss(
    output: Tensor, observed: Tensor, *, huber: bool = False, critical: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The summed loss over the observed values, and their number.

    One output is scored by squared error or Huber's loss; one for each quantile, by twice the mean
    pinball loss. Values outside the two `critical` bounds weigh more.
    """
    known = ~observed.isnan()
    error = observed.nan_to_num()[..., None] - output
    if output.shape[-1] > 1:
        loss = pinball(error)
    elif huber:
        loss = nn.functional.huber_loss(error, torch.zeros_like(error), reduction="none")[..., 0]
    else:
        loss = error[..., 0].square()
    if critical is not None:
        loss = loss * torch.where((observed < critical[0]) | (observed > critical[1]), CRITICAL_WEIGHT, 1)
    return (loss * known).sum(), known.sum()


def mean_loss(forward: Forward, issues: np.ndarray, batch_size: int, loss: Loss = masked_loss) -> float:
    """The loss for each observed value, whatever the batch size."""
    with torch.no_grad():
        parts = [loss(*forward(issues[first : first + batch_size])) for first in range(0, len(issues), batch_size)]
    totals, counts = (torch.stack(column).sum() for column in zip(*parts, strict=True))
    return float(totals / counts)


def _shuffled_batches(issues: np.ndarray, size: int, seed: int, run: int) -> Iterator[np.ndarray]:
    """Endless batches that go through all the issue rows before repeating any, in runs of neighbours."""
    random = np.random.default_rng(seed)
    while True:
        rolled = np.roll(issues, random.integers(run))
        runs = np.split(rolled, range(run, len(issues), run))
        order = np.concatenate([runs[index] for index in random.permutation(len(runs))])
        yield from np.array_split(order, max(1, round(len(order) / size)))


def _optimizer(modules: nn.ModuleDict, options: TrainingOptions) -> torch.optim.Optimizer:
    groups = [
        {
            "params": [p for p in module.parameters() if p.requires_grad and (p.ndim > 1) == is_matrix],
            "lr": options.learning_rate * (ENCODER_RATE_SHARE if name == "encoder" else 1),
            "weight_decay": options.weight_decay * is_matrix,
        }
        for name, module in modules.items()
        for is_matrix in (True, False)
    ]
    kind = torch.optim.AdamW if options.optimizer == "adamw" else torch.optim.Adam
    fusable = not any(parameter.is_complex() for parameter in modules.parameters())
    return kind([group for group in groups if group["params"]], fused=fusable)


def warm_cosine(step: int, total: int) -> float:
    return min(1, (step + 1) / (WARM_UP_SHARE * total)) * (1 + cos(pi * step / total)) / 2


def rate_share(options: TrainingOptions, step: int, steps_per_epoch: int, stalls: int) -> float:
    """The share of the learning rate at a step, after `stalls` epochs that did not improve on the best."""
    if options.schedule == "cosine":
        return warm_cosine(step, steps_per_epoch * options.epochs)
    decays = {"constant": 0, "plateau": stalls, "decay": max(0, step // steps_per_epoch + 1 - options.decay_after)}
    return options.decay ** decays[options.schedule]


def train_network(
    modules: nn.ModuleDict,
    forward: Forward,
    training: np.ndarray,
    validation: np.ndarray,
    *,
    batch_size: int,
    options: TrainingOptions,
    seed: int,
    run: int = 1,
    critical: Tensor | None = None,
) -> list[dict[str, float]]:
    """Train on some issue rows, keep the epoch that is best on others, and return the loss curves."""
    steps = max(1, round(len(training) / batch_size))
    steps = steps if options.batches_per_epoch == "all" else min(steps, options.batches_per_epoch)
    total, stalls = steps * options.epochs, 0
    optimizer = _optimizer(modules, options)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: rate_share(options, step, steps, stalls))
    measure = partial(masked_loss, huber=options.loss == "huber", critical=critical)
    learning = [parameter for parameter in modules.parameters() if parameter.requires_grad]
    batches = _shuffled_batches(training, batch_size, seed, run)
    curves: list[dict[str, float]] = []
    best_loss, best_epoch, best_state = float("inf"), 0, None

    with progress("Training", total) as advance:
        for epoch in range(1, options.epochs + 1):
            modules.train()
            losses, began = [], perf_counter()
            for _ in range(steps):
                summed, count = measure(*forward(next(batches)))
                loss = summed / count.clamp_min(1)
                optimizer.zero_grad()
                loss.backward()
                if options.clip:
                    nn.utils.clip_grad_norm_(learning, options.clip, foreach=True)
                optimizer.step()
                schedule.step()
                losses.append(loss.detach())
                advance()
            modules.eval()
            training_loss = float(torch.stack(losses).mean())
            validation_loss = mean_loss(forward, validation, 2 * batch_size, measure)
            if not isfinite(training_loss + validation_loss):
                break
            curves.append(
                {
                    "epoch": epoch,
                    "training": training_loss,
                    "validation": validation_loss,
                    "seconds": perf_counter() - began,
                }
            )
            log.info("Epoch %d: training loss %.4f, validation loss %.4f", epoch, training_loss, validation_loss)
            if validation_loss < best_loss:
                best_loss, best_epoch, best_state = validation_loss, epoch, deepcopy(modules.state_dict())
            elif epoch - best_epoch >= options.patience:
                break
            else:
                stalls += 1
    if best_state is None:
        raise WqgeoError("training diverged in its first epoch. Lower forecast.model.learning_rate.")
    modules.load_state_dict(best_state)
    return curves
