"""Reading a window of frames, in the unit that the cube stores."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wqgeo.config.inputs import Aggregate, Grid
from wqgeo.core.errors import WqgeoError
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.steps import HOUR
from wqgeo.core.units import conversion, convertible
from wqgeo.core.variables import SENTINELS, describe
from wqgeo.sources.grids.cells import Cells
from wqgeo.sources.grids.formats import GridFile
from wqgeo.sources.grids.frames import Frames, open_grid

CELLS_PER_BATCH = 2_000_000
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


def quantity_of(name: str, grid: Grid, file_units: str | None) -> Quantity:
    """Rain becomes mm per step. Any other grid takes its canonical unit, or keeps its own."""
    units = grid.units or file_units
    if name == "precipitation" and grid.aggregate not in (None, "sum"):
        raise WqgeoError("precipitation is always summed. Remove `aggregate`, or give this grid another name.")
    watery = grid.product or re.search("(?<![a-z])rain|precip", name.lower())
    if (grid.aggregate is None and watery) or name == "precipitation":
        return Quantity(name, "mm", "sum", is_rain=True)
    if grid.aggregate == "sum" and units and (convertible(units, "mm") or convertible(units, "mm/s")):
        return Quantity(name, "mm", "sum", is_rain=True)
    return Quantity(name, describe(name).units or units, grid.aggregate or "mean", is_rain=False)


def _runs(indices: np.ndarray) -> list[slice]:
    """Sorted indices as slices of neighbours."""
    edges = [0, *(np.flatnonzero(np.diff(indices) != 1) + 1), len(indices)]
    return [slice(int(indices[first]), int(indices[stop - 1]) + 1) for first, stop in pairwise(edges)]


def _selection(indices: np.ndarray) -> Runs:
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
    values = np.block([[[file.read(f, r, c) for c in columns] for r in rows] for f in frames])
    for axis, (_, order) in enumerate(selections):
        values = values if order is None else values.take(order, axis)
    return values


def _converted(
    stored: np.ndarray, seconds: np.ndarray, units: str | None, grid: Grid, quantity: Quantity
) -> np.ndarray:
    values = stored.astype(np.float64)
    if codes := [*grid.nodata, *(() if quantity.is_rain else SENTINELS)]:
        values[np.isin(stored.astype(np.float32), np.array(codes, np.float32))] = np.nan
    if not quantity.is_rain:
        scale, offset = conversion(units, quantity.units) if units and quantity.units else (1, 0)
        return values * scale + offset
    if not units:
        raise WqgeoError(
            "does not state its units. Add `product`, or `units`: a rate such as mm/h, or a depth such as mm."
        )
    if convertible(units, "mm/s"):
        return values * (conversion(units, "mm/s")[0] * seconds)
    return values * conversion(units, "mm")[0]


def _without_impossible(values: np.ndarray, seconds: np.ndarray, quantity: Quantity) -> np.ndarray:
    """No-data codes that a file does not declare are negative rain, or beyond twice the world's record."""
    variable = describe(quantity.name)
    if quantity.is_rain:
        values[(values < -PACKING_ERROR_MM) | (values > 2 * 422 * (seconds / HOUR) ** 0.475)] = np.nan
        return np.maximum(values, 0, out=values)
    values[(values < max(variable.lowest, -1e19)) | (values > min(variable.highest, 1e19))] = np.nan
    return values


def read_frames(frames: Frames, grid: Grid, quantity: Quantity, window: Cells) -> Iterator[tuple[Frames, np.ndarray]]:
    """Yield frames in batches of bounded size, with their ``(frame, y, x)`` values; NaN where there are none."""
    size = max(1, CELLS_PER_BATCH // (window.shape[0] * window.shape[1]))
    previous = np.full((1, *window.shape), np.nan)
    places: dict[str, Place] = {}
    for first in range(0, len(frames), size):
        batch = frames[first : first + size]
        values = np.empty((len(batch), *window.shape))
        seconds = (batch.ends - batch.starts)[:, None, None]
        edges = [0, *(np.flatnonzero(batch.signatures[1:] != batch.signatures[:-1]) + 1), len(batch)]
        for part in (slice(begin, stop) for begin, stop in pairwise(edges)):
            with open_grid(batch.paths[part][0], grid) as file:
                cells = file.cells()
                if (key := fingerprint(*cells.identity)) not in places:
                    places[key] = _place(cells, window)
                stored = _read_window(file, batch.positions[part], places[key])
                values[part] = _converted(stored, seconds[part], grid.units or file.units(), grid, quantity)
        if grid.accumulated:
            totals = np.where(values < -PACKING_ERROR_MM, np.nan, values)
            values = np.where(batch.continues[:, None, None], np.diff(totals, axis=0, prepend=previous), totals)
            previous = totals[-1:]
        yield batch, _without_impossible(values, seconds, quantity)
