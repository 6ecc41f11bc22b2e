"""Keeping a run's whole state, so that it goes on after a kill or a signal as if nothing had happened."""

import json
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from wqgeo.core.progress import log
from wqgeo.core.publishing import publishing_file
from wqgeo.models.storage import prefixed, unprefixed
from wqgeo.models.training.devices import generators
from wqgeo.models.training.ranks import Ranks

SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGUSR1")]
ONLY_SAVE = 1  # below every one of those


@dataclass
class Standing:
    """How far a run has come. The schedule and the order of batches follow from it."""

    step: int = 0
    stalls: int = 0
    seconds: float = 0  # of this epoch
    windows: int = 0
    best_epoch: int = 0
    finished: bool = False
    curves: list[dict[str, float]] = field(default_factory=list)


@dataclass
class State:
    modules: nn.ModuleDict
    optimizer: torch.optim.Optimizer
    loss: Tensor  # summed over this epoch's steps, and left on the device
    means: list[Tensor]  # of the weights, over the steps
    standing: Standing = field(default_factory=Standing)
    best: dict[str, Tensor] = field(default_factory=dict)


class Checkpoint:
    """One file, which only the first rank writes. Without a file, nothing is kept."""

    def __init__(self, file: Path | None, state: State, ranks: Ranks, seconds: float) -> None:
        self.file, self.state, self.ranks, self.seconds = file, state, ranks, seconds
        self.generators = generators(state.loss.device)
        self.saved_at = monotonic()
        self.received: list[int] = []

    def _save(self, file: Path) -> None:
        state, standing = self.state, bytearray(json.dumps(vars(self.state.standing)).encode())
        tensors = {"standing": torch.frombuffer(standing, dtype=torch.uint8), "loss": state.loss}
        for name, generator in self.generators.items():
            tensors[f"random.{name}"] = torch.stack(self.ranks.gather(generator.get_state()))
        if self.ranks.rank == 0:
            tensors |= prefixed("weights", state.modules.state_dict()) | prefixed("best", state.best)
            tensors |= {f"mean.{index}": mean for index, mean in enumerate(state.means)}
            for index, moments in state.optimizer.state_dict()["state"].items():
                tensors |= prefixed(f"optimizer.{index}", moments)
            copies = {name: part.cpu().clone(memory_format=torch.contiguous_format) for name, part in tensors.items()}
            with publishing_file(file) as staging:
                save_file(copies, staging)
        self.ranks.highest()  # torchrun kills the others as soon as one rank ends
        self.saved_at = monotonic()

    def _load(self, file: Path) -> None:
        try:
            tensors = load_file(file)
        except (FileNotFoundError, SafetensorError):  # there is none, or a power cut left it short
            tensors = {}
        if self.ranks.highest(not tensors):
            return
        state, optimizer = self.state, self.state.optimizer.state_dict()
        state.standing = Standing(**json.loads(tensors["standing"].numpy().tobytes()))
        state.loss.copy_(tensors["loss"])
        for number, mean in enumerate(state.means):
            mean.copy_(tensors[f"mean.{number}"])
        state.best = unprefixed("best", tensors)
        state.modules.load_state_dict(unprefixed("weights", tensors))
        parameters = [parameter for group in state.optimizer.param_groups for parameter in group["params"]]
        for name, saved in unprefixed("optimizer", tensors).items():
            index, key = name.split(".")
            # The fused optimiser needs each moment laid out in memory as its parameter is.
            moment = saved if key == "step" else torch.empty_like(parameters[int(index)]).copy_(saved)
            optimizer["state"].setdefault(int(index), {})[key] = moment
        state.optimizer.load_state_dict(optimizer)
        for name, generator in self.generators.items():
            generator.set_state(tensors[f"random.{name}"][self.ranks.rank].clone())
        log.info("Resuming after step %d", state.standing.step)

    def offer(self) -> None:
        """Between steps: save if it is time, and stop if any rank has had a signal."""
        if self.file is None:
            return
        reason = self.ranks.highest(max([ONLY_SAVE * (monotonic() - self.saved_at >= self.seconds), *self.received]))
        if reason:
            self._save(self.file)
        if reason > ONLY_SAVE:
            log.warning("Stopped after step %d. The same command goes on from there.", self.state.standing.step)
            self.received[:] = [reason]
            raise InterruptedError(f"training was stopped by {signal.Signals(reason).name}")

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Resume, hold signals back until the state is saved, and remove the file once the block succeeds."""
        if self.file is None:
            yield
            return
        self._load(self.file)
        on_main_thread = threading.current_thread() is threading.main_thread()
        handlers = {
            number: signal.signal(number, lambda number, _: self.received.append(number))
            for number in SIGNALS
            if on_main_thread and signal.getsignal(number) not in (signal.SIG_IGN, None)
        }
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            if self.received:
                signal.raise_signal(self.received[0])
        if self.ranks.rank == 0:
            self.file.unlink(missing_ok=True)
