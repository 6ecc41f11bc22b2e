"""Replaying a whole training step as one CUDA graph, which spares the launch of each small kernel."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

from wqgeo.models.training.feeds import Example

PLAIN_STEPS = 3  # before a capture, so that libraries and the optimiser have made their buffers


class GraphedStep:
    """One graph for each size of batch."""

    def __init__(self, step: Callable[[Example], Tensor], device: torch.device) -> None:
        self.step, self.device, self.stream = step, device, torch.cuda.Stream(device)
        self.calls: Counter[int] = Counter()
        self.graphs: dict[int, tuple[torch.cuda.CUDAGraph, Example, Tensor]] = {}

    def _plain(self, example: Example) -> Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = self.step(example)
        torch.cuda.current_stream().wait_stream(self.stream)
        return loss

    def __call__(self, example: Example) -> Tensor:
        size = len(example.observed)
        self.calls[size] += 1
        with torch.cuda.device(self.device):
            if self.calls[size] <= PLAIN_STEPS:
                return self._plain(example)
            if size not in self.graphs:
                graph, held = torch.cuda.CUDAGraph(), example.map(torch.clone)
                with torch.cuda.graph(graph, stream=self.stream):
                    self.graphs[size] = graph, held, self.step(held)
            graph, held, loss = self.graphs[size]
            for target, source in zip(held.tensors, example.tensors, strict=True):
                target.copy_(source)
            graph.replay()
        return loss
