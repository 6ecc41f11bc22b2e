"""The order in which training meets the issue rows. It follows from the seed, so a run can resume anywhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from math import ceil

import numpy as np

POOLED_BLOCKS = 4  # a streamed record's batches alternate between this many stretches of time


def by_block(issues: np.ndarray, block: int) -> list[np.ndarray]:
    """Ascending issue rows, cut where a block ends."""
    return np.split(issues, np.flatnonzero(np.diff(issues // block)) + 1)


def in_batches(issues: np.ndarray, size: int, block: int) -> list[np.ndarray]:
    """Ascending issue rows in order, as batches that each lie in one block."""
    return [part[first : first + size] for part in by_block(issues, block) for first in range(0, len(part), size)]


def pooled(batches: Sequence[np.ndarray], block: int) -> Iterator[tuple[set[int], list[np.ndarray]]]:
    """Consecutive batches that together need only a few blocks, after those blocks' numbers."""
    blocks: set[int] = set()
    members: list[np.ndarray] = []
    for rows in batches:
        if (number := int(rows[0]) // block) not in blocks and len(blocks) == POOLED_BLOCKS:
            yield blocks, members
            blocks, members = set(), []
        blocks.add(number)
        members.append(rows)
    yield blocks, members


@dataclass(frozen=True)
class Sampler:
    """Batches that go through all the issue rows before repeating any."""

    issues: np.ndarray
    size: int
    epochs: int
    most_steps: int | None  # in an epoch
    seed: int
    block: int  # rows; no batch spans two blocks
    run: int = 1  # neighbours that stay together

    @property
    def steps(self) -> int:
        whole = max(1, round(len(self.issues) / self.size))
        return min(whole, self.most_steps or whole)

    @property
    def total(self) -> int:
        return self.steps * self.epochs

    @property
    def rows(self) -> np.ndarray:
        """Those that it will draw, in ascending order."""
        return self.issues if self.total * self.size >= 2 * len(self.issues) else np.unique(np.concatenate(list(self)))

    def _shuffled(self, issues: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        rolled, runs = np.roll(issues, random.integers(self.run)), ceil(len(issues) / self.run)
        positions = (random.permutation(runs)[:, None] * self.run + np.arange(self.run)).ravel()
        return np.array_split(rolled[positions[positions < len(issues)]], max(1, round(len(issues) / self.size)))

    def _passes(self) -> Iterator[list[np.ndarray]]:
        random, blocks = np.random.default_rng(self.seed), by_block(self.issues, self.block)
        while len(blocks) == 1:
            yield self._shuffled(self.issues, random)
        # A run that is shorter than one pass takes a little from every block, and not all of a few.
        share = self.total * self.size / len(self.issues)
        while True:
            order = random.permutation(len(blocks))
            for pool in np.split(order, range(POOLED_BLOCKS, len(order), POOLED_BLOCKS)):
                drawn = [self._shuffled(blocks[number], random) for number in pool]
                batches = [rows for part in drawn for rows in part[: ceil(share * len(part))]]
                yield [batches[index] for index in random.permutation(len(batches))]

    def __iter__(self) -> Iterator[np.ndarray]:
        return islice(chain.from_iterable(self._passes()), self.total)
