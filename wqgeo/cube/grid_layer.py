"""Frames into steps, and their catchment means."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil, prod
from typing import Any

import numpy as np
from scipy import sparse

from wqgeo.config.grids import Grid
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.limits import MAX_GRID_VALUES
from wqgeo.core.steps import TimeAxis
from wqgeo.core.variables import describe
from wqgeo.cube.layers import (
    Array,
    Axes,
    Block,
    BlockValues,
    Layer,
    base_axis,
    delay_array,
    refuse_size,
    span,
    time_layer,
)
from wqgeo.cube.station_layer import CELL_METHODS
from wqgeo.geo.weights import Placement
from wqgeo.sources.grids.cells import Cells
from wqgeo.sources.grids.frames import Frames, stretches
from wqgeo.sources.grids.values import Quantity, read_frames

Batches = Iterator[tuple[Frames, np.ndarray]]


class StepTotals:
    """Accumulates frames into the steps of one axis, sharing each out by the time that it overlaps them."""

    def __init__(self, axis: TimeAxis, cells: int, method: str) -> None:
        self.axis, self.method = axis, method
        self.total = np.full((axis.length, cells), np.nan if method in ("min", "max") else 0.0)
        self.seconds = np.zeros((axis.length, cells), np.int32)
        self.overhang = np.zeros(axis.length, np.int64)  # how long after a step its last frame ends

    def add(self, frames: Frames, values: np.ndarray, valid: np.ndarray) -> None:
        """`values` is ``(frame, cell)``, with zero where `valid` is zero. `valid` has one column if all agree."""
        index, rows, shared = self.axis.overlaps(frames.starts, frames.ends)
        if not len(rows):
            return
        np.maximum.at(self.overhang, rows, frames.ends[index] - self.axis.instant(rows + 1))
        touched = slice(rows[0], rows[-1] + 1)

        def spread(weights: np.ndarray) -> sparse.csr_array:
            return sparse.csr_array((weights, (rows - rows[0], index)), shape=(rows[-1] + 1 - rows[0], len(frames)))

        self.seconds[touched] += spread(shared.astype(np.int32)) @ valid
        if self.method in ("min", "max"):
            extreme = np.fmin if self.method == "min" else np.fmax
            extreme.at(self.total, rows, np.where(valid, values, np.nan)[index])
        else:
            whole = (frames.ends - frames.starts)[index] if self.method == "sum" else self.axis.step
            self.total[touched] += spread(shared / whole) @ values

    def finish(self, min_coverage: float) -> np.ndarray:
        """NaN where too little of a step is covered. What a partly covered step lacks counts as its mean."""
        if min_coverage < 1 and self.method in ("sum", "mean"):
            self.total *= self.axis.step / np.maximum(self.seconds, 1)
        np.copyto(self.total, np.nan, where=self.seconds < ceil(min_coverage * self.axis.step - 1e-6))
        return self.total


def catchment_means(values: np.ndarray, weights: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The ``(time, station)`` area-weighted mean of the valid cells, and the share of the area that they are."""
    used = np.unique(weights.indices)
    part, weights = np.ascontiguousarray(values.take(used, axis=1).T, dtype=float), weights[:, used]
    missing = np.isnan(part)
    coverage = np.broadcast_to(weights.sum(axis=1)[:, None], (weights.shape[0], len(values)))
    if missing.any():
        np.copyto(part, 0, where=missing)
        coverage = weights @ (~missing).astype(float)
    with np.errstate(invalid="ignore"):
        return (weights @ part / coverage).T, coverage.T


@dataclass(frozen=True)
class PlacedGrid:
    section: Grid
    quantity: Quantity
    placement: Placement
    suffix: str  # tells its y and x from those of grids with other cells

    @property
    def read_cells(self) -> int:
        return prod(self.placement.window.shape)

    @property
    def stored_cells(self) -> int:
        return prod(self.placement.stored.shape)

    def refuse_size(self, steps: int) -> None:
        remedy = "Narrow cube.bounds, use a longer step, or set cube.start and cube.end."
        refuse_size(
            f"grids.{self.quantity.name}", {"steps": steps, "cells": self.stored_cells}, MAX_GRID_VALUES, remedy
        )

    def read(self, frames: Frames) -> Batches:
        return read_frames(frames, self.section, self.quantity, self.placement.window)

    def steps(self, batches: Batches, axes: Axes) -> dict[str, tuple[dict[str, np.ndarray], np.ndarray]]:
        """At each step: the grid and its catchment means, and how long after each row its last frame ends."""
        window, name = self.placement.window, self.quantity.name
        totals = {step: StepTotals(axis, self.read_cells, self.quantity.method) for step, axis in axes.items()}
        for batch, values in batches:
            values = values.reshape(len(batch), -1)
            valid = np.ones((len(batch), 1), np.int32)
            if (missing := np.isnan(values)).any():
                np.copyto(values, 0, where=missing)
                valid = (~missing).astype(np.int32)
            for total in totals.values():
                total.add(batch, values, valid)

        place = window.locate(self.placement.stored)
        assert place is not None
        rows, columns = (slice(indices[0], indices[-1] + 1) for indices in place)
        results = {}
        for step, total in totals.items():
            values = total.finish(self.section.min_coverage)
            means, coverage = catchment_means(values, self.placement.weights)
            stored = values.reshape(-1, *window.shape)[:, rows, columns]
            arrays = {name: stored, f"catchment_{name}": means, f"catchment_{name}_coverage": coverage}
            results[step] = arrays, total.overhang
        return results

    def seconds(self, frames: Frames) -> float:
        """Roughly how long reading takes: a part for each file, and a part for each cell."""
        files = len(stretches(frames.signatures))
        return 5e-4 * files + 1e-8 * len(frames) * self.read_cells

    def arrays(self, inner: dict[str, int]) -> list[Array]:
        """What is stored. `inner` are the dimensions between the first and those of space."""
        quantity, name, suffix = self.quantity, self.quantity.name, self.suffix
        stations = inner | {"station": self.placement.weights.shape[0]}
        cells = inner | dict(zip((f"y{suffix}", f"x{suffix}"), self.placement.stored.shape, strict=True))
        attributes = {"cell_methods": f"time: {CELL_METHODS[quantity.method]}"}
        attributes |= {"units": quantity.units} if quantity.units else {}
        label = describe(name).label
        return [
            Array(name, cells, attributes=attributes | {"long_name": label, "grid_mapping": f"spatial_ref{suffix}"}),
            delay_array(name, {}),
            Array(f"catchment_{name}", stations, attributes=attributes | {"long_name": f"{label}, catchment mean"}),
            Array(f"catchment_{name}_coverage", stations, fill=0, attributes={"long_name": "share of area with data"}),
        ]

    @property
    def coordinates(self) -> dict[str, Any]:
        return _coordinates(self.placement.stored, self.suffix)

    @property
    def settings(self) -> str:
        return fingerprint(
            self.section.model_dump(exclude={"path", "start", "end"}),
            vars(self.quantity),
            self.placement.window.identity,
            self.placement.stored.identity,
            *(getattr(self.placement.weights, part) for part in ("data", "indices", "indptr")),
        )


def _coordinates(cells: Cells, suffix: str) -> dict[str, Any]:
    stated = {axis["axis"]: axis for axis in cells.crs.cs_to_cf() if "axis" in axis}
    mapping = cells.crs.to_cf() | {"spatial_ref": cells.crs.to_wkt()}
    west, _, _, north = cells.bounds
    mapping["GeoTransform"] = f"{west} {cells.width} 0 {north} 0 {-cells.height}"
    return {
        f"y{suffix}": (f"y{suffix}", cells.y, stated.get("Y", {})),
        f"x{suffix}": (f"x{suffix}", cells.x, stated.get("X", {})),
        f"spatial_ref{suffix}": ((), 0, mapping),
    }


def _compute(grid: PlacedGrid, frames: Frames, axes: Axes) -> BlockValues:
    delay = f"{grid.quantity.name}_delay"
    results = grid.steps(grid.read(frames), axes).items()
    return {step: arrays | {delay: overhang + grid.section.latency} for step, (arrays, overhang) in results}


def grid_layer(grid: PlacedGrid, frames: Frames, axes: Axes) -> Layer:
    settings, base = grid.settings, base_axis(axes)
    grid.refuse_size(base.length)

    def plan(parts: Axes) -> Block:
        used = frames.overlapping(*span(parts))
        rows = min(int((used.ends - used.starts).sum()) // base.step, base_axis(parts).length)
        compute = partial(_compute, grid, used, parts)
        return Block(fingerprint(settings, used.identity), compute, grid.seconds(used), rows * grid.stored_cells)

    return time_layer(grid.quantity.name, grid.arrays({}), grid.coordinates, axes, grid.read_cells, plan)
