"""A running average of the weights. At a high rate they jitter round a good point, which their average finds early."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

POWER = 3  # a step counts with this power of its number, so the average is mostly of the last quarter


class Average:
    """Of no weights, it does nothing."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self.weights = [weight.detach() for weight in weights]
        self.means = [weight.clone() for weight in self.weights]

    def update(self, step: int) -> None:
        """After the step of this number, from 0."""
        if self.weights:
            torch._foreach_lerp_(self.means, self.weights, (POWER + 1) / (POWER + 1 + step))

    def _swap(self) -> None:
        for weight, mean in zip(self.weights, self.means, strict=True):
            held = weight.clone()
            weight.copy_(mean)
            mean.copy_(held)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()
