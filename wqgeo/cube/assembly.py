"""Planning a cube from a pipeline's inputs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any

import numpy as np

from wqgeo.config.inputs import Grid
from wqgeo.core.errors import WqgeoError, listing, located
from wqgeo.core.fingerprints import fingerprint
from wqgeo.cube.grid_layer import PlacedGrid, grid_layer
from wqgeo.cube.layers import Layer
from wqgeo.geo.catchments import Catchment
from wqgeo.geo.stations import Station
from wqgeo.geo.weights import Box, place
from wqgeo.sources.grids.cells import Cells
from wqgeo.sources.grids.frames import Frames, list_frames, open_grid
from wqgeo.sources.grids.values import quantity_of

RESERVED_NAMES = (
    "time",
    "local_time",
    "station",
    "station_name",
    "lon",
    "lat",
    "x",
    "y",
    "spatial_ref",
    "quantile",
    "lead",
)


def list_grids(grids: Mapping[str, Grid], zone: tzinfo, cache: Path) -> dict[str, Frames]:
    """The frames of each grid; `precipitation` comes first, so that its dimensions are plain y and x."""
    frames = {}
    for name in sorted(grids, key=lambda name: name != "precipitation"):
        with located(f"grids.{name}"):
            frames[name] = list_frames(grids[name], zone, cache / f"{name}.json")
    return frames


def grid_layers(
    grids: Mapping[str, Grid],
    frames: Mapping[str, Frames],
    stations: Sequence[Station],
    catchments: Mapping[str, Catchment],
    bounds: Box | None,
) -> list[Layer]:
    layers: list[Layer] = []
    geometries: list[tuple[Cells, str]] = []
    placements = {}
    for name, found in frames.items():
        with located(f"grids.{name}"):
            with open_grid(found.paths[0], grids[name]) as file:
                cells, units = file.cells(), file.units()
            if (key := fingerprint(*cells.identity)) not in placements:
                placements[key] = place(cells, stations, catchments, bounds)
            grid = PlacedGrid(grids[name], quantity_of(name, grids[name], units), placements[key])
        stored = grid.placement.stored
        same = (suffix for other, suffix in geometries if other.shape == stored.shape and other.locate(stored))
        suffix = next(same, f"_{name}" if geometries else "")
        geometries.append((stored, suffix))
        layers.append(grid_layer(grid, found, suffix))
    return layers


def station_coordinates(stations: Sequence[Station]) -> dict[str, Any]:
    coordinates: dict[str, Any] = {
        "station": (
            "station",
            np.array([station.id for station in stations], object),
            {"cf_role": "timeseries_id"},
        ),
        "station_name": ("station", np.array([station.name for station in stations], object)),
    }
    for key, name, units in (("lon", "longitude", "degrees_east"), ("lat", "latitude", "degrees_north")):
        values = np.array([getattr(station, key) for station in stations])
        coordinates[key] = ("station", values, {"standard_name": name, "units": units})
    return coordinates


def refuse_name_clashes(layers: Sequence[Layer]) -> None:
    # Case is ignored because each array is a folder.
    names = Counter([*RESERVED_NAMES, *(array.name.casefold() for layer in layers for array in layer.arrays)])
    if clashes := [name for name, count in names.items() if count > 1]:
        raise WqgeoError(f"the name {listing(clashes, 1)} is taken twice in the cube. Rename the variable or the grid.")
