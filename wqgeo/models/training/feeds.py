"""Bringing windows to a network: kept on its device if they fit, and otherwise cut ahead of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from wqgeo.models.training.frames import FrameSource, FrameSupply, look_up
from wqgeo.networks.options import TrainingOptions
from wqgeo.windows.batches import Batch, cut_batch
from wqgeo.windows.sampling import pooled
from wqgeo.windows.streams import Stream

Item = TypeVar("Item")

VALUES_PER_CUT = 500_000
HOST_SHARE, GPU_SHARE = 1 / 16, 1 / 4  # for kept windows: of the `memory` option, and of what a GPU has free


class Example(NamedTuple):
    batch: Batch[Tensor]
    observed: Tensor  # (window, lead, station, target)

    @property
    def tensors(self) -> list[Tensor]:
        return [part for part in (*self.batch, self.observed) if part is not None]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Example":
        *inputs, observed = map(change, self.tensors)
        return Example(Batch(*inputs), observed)

    def with_images(self, stored: Tensor | None) -> "Example":
        if stored is None:
            return self
        frames, images = look_up(self.batch.frames, stored)
        return Example(self.batch._replace(frames=frames, images=images), self.observed)


Feed = Callable[[Sequence[np.ndarray]], Iterator[Example]]  # an example for each batch of issue rows


def prefetched(items: Iterable[Item]) -> Iterator[Item]:
    """Each item is made in another thread while the one before it is in use."""
    remaining = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, remaining, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, remaining, None)
            yield item


@dataclass(frozen=True)
class Feeder:
    """The windows of a scaled record, whose training mean is `typical`."""

    stream: Stream
    lookback: int
    horizon: int
    options: TrainingOptions
    device: torch.device
    typical: np.ndarray | float = 0
    frames: FrameSource | None = None

    def _cutter(self, number: int, issues: np.ndarray) -> tuple[Callable[[np.ndarray], Example], Tensor | None]:
        """A function that cuts some of one block's issue rows, and the frames that its windows point to."""
        panel, offset, _ = self.stream.piece(number)
        supply = FrameSupply(self.frames, panel, issues - offset, self.lookback) if self.frames else None

        def cut(rows: np.ndarray) -> Example:
            batch = cut_batch(panel, rows - offset, self.lookback, self.options.calendar, self.options, self.typical)
            slots = supply.slots(batch.frames) if supply else np.full_like(batch.frames, -1)
            parts = (*batch[:4], slots, panel.future(rows - offset, self.horizon))
            *inputs, observed = map(torch.from_numpy, parts)
            return Example(Batch(*inputs), observed)

        return cut, supply.stored if supply else None

    def _delivered(self, examples: Iterator[Example]) -> Iterator[Example]:
        if self.device.type != "cuda":
            return examples
        pinned = prefetched(example.map(Tensor.pin_memory) for example in examples)
        return (example.map(lambda part: part.to(self.device, non_blocking=True)) for example in pinned)

    def _streamed(self, batches: Sequence[np.ndarray]) -> Iterator[Example]:
        """Each batch lies in one block. A few blocks are in use while the next few are read."""
        pools = list(pooled(batches, self.stream.block))
        loads = ({number: self._cutter(number, self.stream.rows(number)) for number in blocks} for blocks, _ in pools)
        for (_, members), cutters in zip(pools, prefetched(loads), strict=True):
            for rows in members:
                cut, stored = cutters[rows[0] // self.stream.block]
                yield cut(rows).with_images(stored)

    def _resident(self, cut: Callable[[np.ndarray], Example], stored: Tensor | None, issues: np.ndarray) -> Feed | None:
        """Cut each window once and keep it on the device, if there is room."""
        model = cut(issues[:1])
        size = sum(part.nbytes for part in model.tensors)
        on_gpu = self.device.type == "cuda"
        room = GPU_SHARE * torch.cuda.mem_get_info(self.device)[0] if on_gpu else HOST_SHARE * self.options.memory
        # Finding a batch's distinct frames on a GPU would make the host wait for it.
        if on_gpu and self.frames and self.frames.learning:
            return None
        if size * len(issues) + (stored.nbytes if on_gpu and stored is not None else 0) > room:
            return None
        kept = model.map(lambda part: part.new_empty((len(issues), *part.shape[1:]), device=self.device))
        count = max(1, VALUES_PER_CUT // model.batch.values.numel())
        for first in range(0, len(issues), count):
            for whole, part in zip(kept.tensors, cut(issues[first : first + count]).tensors, strict=True):
                whole[first : first + count] = part
        images = stored if stored is None else stored.to(self.device)

        def feed(batches: Sequence[np.ndarray]) -> Iterator[Example]:
            positions = torch.from_numpy(np.searchsorted(issues, np.concatenate([issues[:0], *batches])))
            for chosen in positions.to(self.device).split([len(rows) for rows in batches]):
                yield kept.map(partial(torch.index_select, dim=0, index=chosen)).with_images(images)

        return feed

    def feed(self, issues: np.ndarray, kept: np.ndarray | None = None) -> tuple[Feed, Feed | None]:
        """A feed for any of these issue rows; and one for the ascending `kept` among them, if the device has room."""
        if not self.stream.is_whole:
            return lambda batches: self._delivered(self._streamed(batches)), None
        cut, stored = self._cutter(0, issues)
        resident = None if kept is None else self._resident(cut, stored, kept)
        return lambda batches: self._delivered(cut(rows).with_images(stored) for rows in batches), resident
