"""Reading a window of frames, in the unit that the cube stores."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wqgeo.config.inputs import Aggregate, Grid
from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import HOUR
from wqgeo.core.units import conversion, convertible
from wqgeo.core.variables import SENTINELS, describe
from wqgeo.sources.grids.cells import Cells
from wqgeo.sources.grids.formats import GridFile
from wqgeo.sources.grids.frames import Frames, open_grid

CELLS_PER_BATCH = 2_000_000
PACKING_ERROR_MM = 0.01


@dataclass(frozen=True)
class Quantity:
    """What a grid means in the cube."""

    name: str
    units: str | None
    method: Aggregate
    is_rain: bool


def quantity_of(name: str, grid: Grid, file_units: str | None) -> Quantity:
    """Rain becomes mm per step. Any other grid takes its canonical unit, or keeps its own."""
    units = grid.units or file_units
    if name == "precipitation" and grid.aggregate not in (None, "sum"):
        raise WqgeoError("precipitation is always summed. Remove `aggregate`, or give this grid another name.")
    watery = any(word in name.lower() for word in ("rain", "precip")) and "terrain" not in name.lower()
    if (grid.aggregate is None and watery) or name == "precipitation":
        return Quantity(name, "mm", "sum", is_rain=True)
    if grid.aggregate == "sum" and units and (convertible(units, "mm") or convertible(units, "mm/s")):
        return Quantity(name, "mm", "sum", is_rain=True)
    return Quantity(name, describe(name).units or units, grid.aggregate or "mean", is_rain=False)


def _runs(indices: np.ndarray) -> list[slice]:
    """Sorted indices as slices of neighbours."""
    edges = [0, *(np.flatnonzero(np.diff(indices) != 1) + 1), len(indices)]
    return [slice(int(indices[first]), int(indices[stop - 1]) + 1) for first, stop in pairwise(edges)]


def _read_window(file: GridFile, positions: np.ndarray, window: Cells) -> np.ndarray:
    if (place := file.cells().locate(window)) is None:
        raise WqgeoError(
            "its cells or coordinate system differ from those of the first frame. "
            "Leave it out with `path`, `start` or `end`, or resample it to the same grid."
        )
    (frames, frame_order), (rows, row_order), (columns, column_order) = (
        np.unique(indices, return_inverse=True) for indices in (positions, *place)
    )
    # A window that crosses the seam of a global grid is two runs of columns.
    values = np.block([[[file.read(f, r, c) for c in _runs(columns)] for r in _runs(rows)] for f in _runs(frames)])
    for axis, order in enumerate((frame_order, row_order, column_order)):
        if (np.diff(order) != 1).any():
            values = values.take(order, axis)
    return values


def _in_cube_units(
    stored: np.ndarray, seconds: np.ndarray, units: str | None, grid: Grid, quantity: Quantity
) -> np.ndarray:
    values = stored.astype(np.float64)
    codes = [*grid.nodata, *(() if quantity.is_rain else SENTINELS)]
    if codes:
        values[np.isin(stored.astype(np.float32), np.array(codes, np.float32))] = np.nan
    if not quantity.is_rain:
        if units and quantity.units:
            scale, offset = conversion(units, quantity.units)
            values = values * scale + offset
        variable = describe(quantity.name)
        values[(values < max(variable.lowest, -1e19)) | (values > min(variable.highest, 1e19))] = np.nan
        return values

    if not units:
        raise WqgeoError("does not state its units. Add `units`: a rate such as mm/h, or a depth such as mm.")
    seconds = seconds[:, None, None]
    is_rate = convertible(units, "mm/s")
    values *= conversion(units, "mm/s")[0] * seconds if is_rate else conversion(units, "mm")[0]
    # Undeclared no-data codes are negative, or beyond twice the world's record rain for the duration.
    values[(values < -PACKING_ERROR_MM) | (values > 2 * 422 * (seconds / HOUR) ** 0.475)] = np.nan
    return np.maximum(values, 0, out=values)


def read_frames(frames: Frames, grid: Grid, quantity: Quantity, window: Cells) -> Iterator[tuple[Frames, np.ndarray]]:
    """Yield frames in batches of bounded size, with their ``(frame, y, x)`` values; NaN where there are none."""
    size = max(1, CELLS_PER_BATCH // (window.shape[0] * window.shape[1]))
    for first in range(0, len(frames), size):
        batch = frames[first : first + size]
        values = np.empty((len(batch), *window.shape))
        edges = [0, *(np.flatnonzero(batch.signatures[1:] != batch.signatures[:-1]) + 1), len(batch)]
        for begin, stop in pairwise(edges):
            with open_grid(batch.paths[begin], grid) as file:
                stored = _read_window(file, batch.positions[begin:stop], window)
                seconds = batch.ends[begin:stop] - batch.starts[begin:stop]
                values[begin:stop] = _in_cube_units(stored, seconds, grid.units or file.units(), grid, quantity)
        yield batch, values
