"""The one training loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from math import isfinite, nan
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from wqgeo.core.errors import WqgeoError
from wqgeo.core.progress import log, progress
from wqgeo.models.training.averaging import Average
from wqgeo.models.training.checkpoints import Checkpoint, State
from wqgeo.models.training.feeds import Example, Feed
from wqgeo.models.training.frames import ROWS_PER_BLOCK
from wqgeo.models.training.graphs import GraphedStep
from wqgeo.models.training.losses import masked_loss
from wqgeo.models.training.ranks import ALONE, Ranks
from wqgeo.models.training.schedules import create_optimizer, rate_share, set_rate
from wqgeo.networks.options import TrainingOptions
from wqgeo.windows.batches import Batch
from wqgeo.windows.sampling import Sampler


class Model(nn.ModuleDict):
    """A `network` and, if it reads frames, their `encoder`."""

    def encoded(self, batch: Batch[Tensor]) -> Batch[Tensor]:
        """A learning encoder is given pixels, where a frozen one's features come ready."""
        if batch.images is None or batch.images.ndim == 2:
            return batch
        return batch._replace(images=torch.cat([self["encoder"](part) for part in batch.images.split(ROWS_PER_BLOCK)]))

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        return self["network"](self.encoded(batch))


@dataclass
class Trainer:
    """Each rank takes a part of every batch, so that any number of ranks take the steps of one process."""

    model: Model
    options: TrainingOptions
    critical: Tensor | None = None
    ranks: Ranks = ALONE
    graphed: bool = False

    def __post_init__(self) -> None:
        self.learning = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self.device = self.learning[0].device
        self.optimizer = create_optimizer(self.model, self.options, graphed=self.graphed)
        self.shared: nn.Module = self.model
        if self.ranks.size > 1:  # a part of a batch may have no frame, and so leave weights unused
            self.shared = DistributedDataParallel(self.model, find_unused_parameters=True)

    def _loss(self, model: nn.Module, example: Example) -> tuple[Tensor, Tensor]:
        if self.options.precision == "bfloat16":
            with torch.autocast(self.device.type, torch.bfloat16, cache_enabled=not self.graphed):
                output = model(example.batch)
        else:
            output = model(example.batch)
        return masked_loss(output, example.observed, huber=self.options.loss == "huber", critical=self.critical)

    def step(self, example: Example) -> Tensor:
        """Learn from one batch, and return its loss. Nothing here waits for the device."""
        for parameter in self.learning:
            parameter.grad = None
        summed, count = self._loss(self.shared, example)
        total = summed.detach()
        if self.ranks.size > 1:
            total, count = self.ranks.total(torch.stack([total, count]))
            summed = summed * self.ranks.size  # DistributedDataParallel averages the ranks' gradients
        count = count.clamp_min(1)
        (summed / count).backward()
        if self.options.clip:
            nn.utils.clip_grad_norm_(self.learning, self.options.clip, foreach=True)
        self.optimizer.step()
        return total / count

    def mean_loss(self, feed: Feed, batches: Sequence[np.ndarray]) -> float:
        """The loss for each observed value, whatever the batches and the ranks."""
        sums = torch.zeros(2, dtype=torch.float64, device=self.device)
        self.model.eval()
        with torch.no_grad():
            for example in feed(batches[self.ranks.rank :: self.ranks.size]):
                sums += torch.stack(self._loss(self.model, example))
        total, count = self.ranks.total(sums)
        return float(total / count)

    def _close_epoch(self, state: State, training: float, validation: float) -> None:
        standing = state.standing
        epoch = len(standing.curves) + 1
        if not isfinite(training + validation):
            standing.finished = True
            return
        speed = {"seconds": standing.seconds, "windows": standing.windows}
        standing.curves.append({"epoch": epoch, "training": training, "validation": validation} | speed)
        standing.seconds, standing.windows = 0, 0
        state.loss.zero_()
        log.info("Epoch %d: training loss %.4f, validation loss %.4f", epoch, training, validation)
        if not standing.best_epoch or validation < standing.curves[standing.best_epoch - 1]["validation"]:
            standing.best_epoch = epoch
            state.best = {name: part.clone() for name, part in self.model.state_dict().items()}
        else:
            standing.stalls += 1
        standing.finished = epoch == self.options.epochs or epoch - standing.best_epoch >= self.options.patience

    def train(
        self, feed: Feed, sampler: Sampler, validation: Sequence[np.ndarray], file: Path | None = None
    ) -> list[dict[str, float]]:
        """Keep the epoch that is best on the validation batches, and return the loss curves.

        An unfinished run's state is kept in `file`, and taken up from there.
        """
        ranks, steps = self.ranks, sampler.steps
        if ranks.rank:  # each drops out units of its own
            torch.manual_seed(torch.initial_seed() + (ranks.rank << 32) + ranks.rank)
        step: Callable[[Example], Tensor] = GraphedStep(self.step, self.device) if self.graphed else self.step
        average = Average(self.learning if self.options.average else [])
        state = State(self.model, self.optimizer, torch.zeros((), device=self.device), average.means)
        checkpoint = Checkpoint(file, state, ranks, self.options.checkpoint_every)
        with checkpoint.guarding(), progress("Training", sampler.total - state.standing.step) as advance:
            standing = state.standing
            plan = islice(sampler, standing.step, None)
            while not standing.finished:
                self.model.train()
                began = perf_counter() - standing.seconds
                batches = list(islice(plan, steps - standing.step % steps))
                # A rank with no window of its own must still take the step, and does so on one that counts for nothing.
                parts = [part if len(part := ranks.share(rows)) else rows[:1] for rows in batches]
                for rows, example in zip(batches, feed(parts), strict=True):
                    if len(rows) <= ranks.rank:
                        example = example._replace(observed=torch.full_like(example.observed, nan))
                    set_rate(self.optimizer, rate_share(self.options, standing.step, steps, standing.stalls))
                    state.loss += step(example)
                    average.update(standing.step)
                    standing.step, standing.windows = standing.step + 1, standing.windows + len(rows)
                    standing.seconds = perf_counter() - began
                    advance()
                    if standing.step % steps:
                        checkpoint.offer()
                training = float(state.loss) / steps
                standing.seconds = perf_counter() - began
                with average.in_use():
                    self._close_epoch(state, training, self.mean_loss(feed, validation))
                checkpoint.offer()
        if not state.best:
            raise WqgeoError("training diverged in its first epoch. Lower forecast.model.learning_rate.")
        self.model.load_state_dict(state.best)
        return standing.curves
