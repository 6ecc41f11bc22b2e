"""A record that is read a block of rows at a time, since it may not fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wqgeo.core.steps import TimeAxis
from wqgeo.windows.panel import Panel
from wqgeo.windows.splits import usable_issues


class Piece(NamedTuple):
    """A block, with the rows on either side that its windows reach."""

    panel: Panel
    offset: int  # the record's row at which the panel begins
    own: slice  # the block's rows in the panel


@dataclass(frozen=True)
class Stream:
    axis: TimeAxis
    read: Callable[[int, int], Panel]  # rows [first, stop), as a panel that counts from the first
    block: int
    before: int = 0
    after: int = 0

    @classmethod
    def of(cls, record: "Panel | Stream") -> "Stream":
        """A panel is a stream of one block."""
        return record if isinstance(record, Stream) else cls(record.axis, lambda *_: record, max(1, len(record)))

    def __len__(self) -> int:
        return self.axis.length

    @property
    def is_whole(self) -> bool:
        return self.block >= len(self)

    def whole(self) -> Panel:
        return self.read(0, len(self))

    def rows(self, number: int) -> np.ndarray:
        return np.arange(number * self.block, min((number + 1) * self.block, len(self)))

    def piece(self, number: int, first: int = 0, stop: int | None = None) -> Piece:
        """One block, whose own rows are cut to [first, stop)."""
        start, end = number * self.block, min((number + 1) * self.block, len(self))
        offset = max(0, start - self.before)
        own = slice(max(start, first) - offset, min(end, end if stop is None else stop) - offset)
        return Piece(self.read(offset, min(end + self.after, len(self))), offset, own)

    def pieces(self, first: int, stop: int) -> Iterator[Piece]:
        numbers = range(first // self.block, -(-min(stop, len(self)) // self.block))
        return (self.piece(number, first, stop) for number in numbers)

    def map(self, change: Callable[[Panel], Panel]) -> "Stream":
        if self.is_whole:
            return Stream.of(change(self.whole()))
        return replace(self, read=lambda first, stop: change(self.read(first, stop)))

    def as_of(self, issue: int) -> "Stream":
        """As `Panel.as_of`."""
        if self.is_whole:
            return Stream.of(self.whole().as_of(issue))

        def read(first: int, stop: int) -> Panel:
            panel = self.read(first, stop)
            late = panel.available > issue - first
            return replace(panel, values=np.where(late, np.nan, panel.values)) if late.any() else panel

        return replace(self, axis=self.axis.part(0, issue), read=read)

    def usable_issues(self, first: int, stop: int, lookback: int, horizon: int) -> Iterator[np.ndarray]:
        """As `usable_issues`, a block at a time."""
        for panel, offset, own in self.pieces(first, stop):
            end = min(own.stop + horizon - 1, stop - offset)
            yield offset + usable_issues(panel, own.start, end, lookback, horizon)

    def sample(self, stop: int, *, aligned: bool = False) -> np.ndarray:
        """Up to a block of each series' observed values before a row, at random; or, if `aligned`, of whole rows."""
        if self.is_whole:
            return self.whole().values[:stop]
        random = np.random.default_rng(0)
        kept: list[np.ndarray] = []
        for panel, _, own in self.pieces(0, stop):
            values = panel.values[own]
            draws = random.random(len(values), np.float32)[:, None, None]
            keys = draws if aligned else np.where(np.isnan(values), np.inf, draws)
            kept = [np.concatenate([kept[0], keys]), np.concatenate([kept[1], values])] if kept else [keys, values]
            if len(kept[0]) > self.block:
                lowest = np.argpartition(kept[0], self.block, axis=0)[: self.block]
                kept = [np.take_along_axis(part, lowest, 0) for part in kept]
        return kept[1]
