"""The processes that train one network together."""

import atexit
import gc
import os
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed

from wqgeo.core.errors import WqgeoError

LONGEST_WAIT = timedelta(days=1)  # the others wait while the first builds the cube


@cache
def _hosts() -> Any:
    """A group for CPU tensors, which leaves the GPUs running."""
    return distributed.new_group(backend="gloo", timeout=LONGEST_WAIT)


def _leave() -> None:
    """A group's threads end only when nothing refers to it. One that outlives Python aborts the process."""
    _hosts.cache_clear()
    gc.collect()
    if distributed.is_initialized():
        distributed.destroy_process_group()


@dataclass(frozen=True)
class Ranks:
    """By default, one process alone."""

    rank: int = 0
    size: int = 1

    def share(self, rows: np.ndarray) -> np.ndarray:
        """This rank's part, which may be empty."""
        return np.array_split(rows, self.size)[self.rank] if self.size > 1 else rows

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values, group=_hosts() if values.is_cpu else None)
        return values

    def gather(self, values: Tensor) -> list[Tensor]:
        """Each rank's CPU tensor."""
        if self.size == 1:
            return [values]
        parts = [torch.empty_like(values) for _ in range(self.size)]
        distributed.all_gather(parts, values, group=_hosts())
        return parts

    def highest(self, number: int = 0) -> int:
        """Wait for all the ranks, and agree on the highest of their numbers."""
        return max(map(int, self.gather(torch.tensor([number])))) if self.size > 1 else number


ALONE = Ranks()


@cache
def join_ranks(*, on_gpus: bool) -> Ranks:
    """Meet the other processes that torchrun started. Each takes one GPU of its node."""
    if on_gpus:
        if (local := int(os.environ.get("LOCAL_RANK", 0))) >= torch.cuda.device_count():
            raise WqgeoError(
                f"this node has more ranks than its {torch.cuda.device_count()} GPUs. Use --nproc-per-node gpu, or "
                "set forecast.model.device to cpu."
            )
        torch.cuda.set_device(local)
    if not distributed.is_initialized():
        import_module("torch.distributed.nn")  # imported later, it would hold on to the group in default arguments
        distributed.init_process_group("nccl" if on_gpus else "gloo", timeout=LONGEST_WAIT)
    atexit.register(_leave)
    _hosts()
    return Ranks(distributed.get_rank(), distributed.get_world_size())
