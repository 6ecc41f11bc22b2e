"""How strongly each station is tied to each other one."""

import numpy as np
import pandas as pd
from pyproj import Geod

from wqgeo.core.errors import WqgeoError, listing
from wqgeo.windows.panel import Panel

WEAKEST_TIE = 0.1


def _distances(positions: np.ndarray) -> np.ndarray:
    start, end = np.broadcast_arrays(positions[:, None], positions[None])
    return Geod(ellps="WGS84").inv(*start.reshape(-1, 2).T, *end.reshape(-1, 2).T)[2].reshape(len(positions), -1)


def station_graph(panel: Panel, validation: int, kind: str) -> tuple[str, np.ndarray]:
    """What the graph was made from, and its ``(station, station)`` weights, from the row's station to the column's.

    ``auto`` takes the river links, else the distances, else the first target's correlations in the training rows.
    """
    index = {station: position for position, station in enumerate(panel.stations)}
    links = [(index[upper], index[lower]) for upper, lower in panel.links if upper in index and lower in index]
    unplaced = [station for station in panel.stations if station not in panel.positions]
    if kind == "auto":
        kind = "links" if links else "correlation" if unplaced else "distance"
    if kind == "links":
        if not links:
            raise WqgeoError("forecast.model.graph: no two stations are linked. Add `links`, or use another graph.")
        weights = np.zeros((len(index), len(index)))
        weights[*zip(*links, strict=True)] = 1
    elif kind == "distance":
        if unplaced:
            raise WqgeoError(
                f"forecast.model.graph: no position is known for {listing(unplaced)}. Add them to the station "
                "catalogue, or use another graph."
            )
        distances = _distances(np.array([panel.positions[station] for station in panel.stations]))
        weights = np.exp(-((distances / (distances.mean() or 1)) ** 2))
    else:
        weights = np.nan_to_num(pd.DataFrame(panel.values[:validation, :, 0]).corr().to_numpy())
    return kind, np.where(weights >= WEAKEST_TIE, weights, 0) * (1 - np.eye(len(index)))
