"""Reading a window of frames, in the unit that the cube stores."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wqgeo.config.grids import Grid
from wqgeo.config.observations import Aggregate
from wqgeo.core.errors import WqgeoError, located
from wqgeo.core.steps import HOUR
from wqgeo.core.units import conversion, convertible
from wqgeo.core.variables import SENTINELS, describe
from wqgeo.sources.grids.cells import Cells
from wqgeo.sources.grids.formats import GridFile, grid_format
from wqgeo.sources.grids.frames import Frames, open_grid, require_stamp, stretches
from wqgeo.sources.grids.periods import NO_TIME

CELLS_PER_BATCH = 500_000
PACKING_ERROR_MM = 0.01

Runs = tuple[list[slice], np.ndarray | None]  # what to read along an axis, and how to reorder it afterwards
Place = tuple[Runs, Runs]


@dataclass(frozen=True)
class Quantity:
    """What a grid means in the cube."""

    name: str
    units: str | None
    method: Aggregate
    is_rain: bool


def _is_rain_unit(units: str | None) -> bool:
    return units is not None and (convertible(units, "mm") or convertible(units, "mm/s"))


def units_of(file: GridFile, grid: Grid) -> str | None:
    stated = grid.units or file.units()
    return stated if grid.units or not grid.usual_units or _is_rain_unit(stated) else grid.usual_units


def quantity_of(name: str, grid: Grid, units: str | None) -> Quantity:
    """Rain becomes mm per step. Any other grid takes its canonical unit, or keeps its own."""
    if name == "precipitation" and grid.aggregate not in (None, "sum"):
        raise WqgeoError("precipitation is always summed. Remove `aggregate`, or give this grid another name.")
    watery = grid.product or re.search("(?<![a-z])rain|precip", name.lower())
    if (grid.aggregate is None and watery) or name == "precipitation":
        return Quantity(name, "mm", "sum", is_rain=True)
    if grid.aggregate == "sum" and _is_rain_unit(units):
        return Quantity(name, "mm", "sum", is_rain=True)
    return Quantity(name, describe(name).units or units, grid.aggregate or "mean", is_rain=False)


def _runs(indices: np.ndarray) -> list[slice]:
    """Sorted indices as slices of neighbours."""
    parts = stretches(indices - np.arange(len(indices)))
    return [slice(int(indices[part.start]), int(indices[part.stop - 1]) + 1) for part in parts]


def _selection(indices: np.ndarray) -> Runs:
    if len(indices) == 1:
        return [slice(int(indices[0]), int(indices[0]) + 1)], None
    distinct, order = np.unique(indices, return_inverse=True)
    return _runs(distinct), order if (np.diff(order) != 1).any() else None


def _place(cells: Cells, window: Cells) -> Place:
    if (found := cells.locate(window)) is None:
        raise WqgeoError(
            "its cells or coordinate system differ from those of the first frame. "
            "Leave it out with `path`, `start` or `end`, or resample it to the same grid.",
            "frames_disagree",
        )
    return _selection(found[0]), _selection(found[1])


def _read_window(file: GridFile, positions: np.ndarray, place: Place) -> np.ndarray:
    selections = (_selection(positions), *place)
    frames, rows, columns = (runs for runs, _ in selections)
    # A window that crosses the seam of a global grid is two runs of columns.
    parts = [[[file.read(f, r, c) for c in columns] for r in rows] for f in frames]
    values = parts[0][0][0] if len(frames) == len(rows) == len(columns) == 1 else np.block(parts)
    for axis, (_, order) in enumerate(selections):
        values = values if order is None else values.take(order, axis)
    return values


def _convert(values: np.ndarray, seconds: np.ndarray, units: str | None, grid: Grid, quantity: Quantity) -> None:
    if codes := [*grid.nodata, *(() if quantity.is_rain else SENTINELS)]:
        values[np.isin(values.astype(np.float32), np.array(codes, np.float32))] = np.nan
    if not quantity.is_rain:
        scale, offset = conversion(units, quantity.units) if units and quantity.units else (1, 0)
        values *= scale
        values += offset
    elif not units:
        raise WqgeoError(
            "does not state its units. Add `product`, or `units`: a rate such as mm/h, or a depth such as mm."
        )
    else:
        values *= conversion(units, "mm/s")[0] * seconds if convertible(units, "mm/s") else conversion(units, "mm")[0]


def _without_impossible(values: np.ndarray, seconds: np.ndarray, quantity: Quantity) -> np.ndarray:
    """No-data codes that a file does not declare are negative rain, or beyond twice the world's record."""
    variable = describe(quantity.name)
    if quantity.is_rain:
        values[(values < -PACKING_ERROR_MM) | (values > 2 * 422 * (seconds / HOUR) ** 0.475)] = np.nan
        return np.maximum(values, 0, out=values)
    values[(values < max(variable.lowest, -1e19)) | (values > min(variable.highest, 1e19))] = np.nan
    return values


def _read_batch(batch: Frames, grid: Grid, window: Cells, values: np.ndarray, places: dict[str, Place]) -> np.ndarray:
    """Fill `values` as stored, and return each frame's units."""
    units = np.empty(len(batch), object)
    with grid_format(batch.paths[0], grid.format).batch(batch.paths[0]):
        for part in stretches(batch.signatures):
            with open_grid(batch.paths[part.start], grid) as file:
                cells = file.cells()
                if cells.identity not in places:
                    places[cells.identity] = _place(cells, window)
                if batch.promised[part.start] != NO_TIME:
                    require_stamp(file, batch.promised[part.start])
                values[part] = _read_window(file, batch.positions[part], places[cells.identity])
                units[part] = units_of(file, grid)
    return units


def read_frames(frames: Frames, grid: Grid, quantity: Quantity, window: Cells) -> Iterator[tuple[Frames, np.ndarray]]:
    """Yield frames in batches of bounded size, with their ``(frame, y, x)`` values; NaN where there are none.

    Each batch overwrites the last one's array.
    """
    size = max(1, CELLS_PER_BATCH // (window.shape[0] * window.shape[1]))
    buffer = np.empty((min(size, len(frames)), *window.shape))
    previous = np.full((1, *window.shape), np.nan)
    places: dict[str, Place] = {}
    for first in range(0, len(frames), size):
        batch = frames[first : first + size]
        values, seconds = buffer[: len(batch)], (batch.ends - batch.starts)[:, None, None]
        units = _read_batch(batch, grid, window, values, places)
        for part in stretches(units):
            with located(batch.paths[part.start]):
                _convert(values[part], seconds[part], units[part.start], grid, quantity)
        if grid.accumulated:
            totals = np.where(values < -PACKING_ERROR_MM, np.nan, values)
            values = np.where(batch.continues[:, None, None], np.diff(totals, axis=0, prepend=previous), totals)
            previous = totals[-1:]
        yield batch, _without_impossible(values, seconds, quantity)
