"""Catchments traced on a terrain model or a raster of flow directions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyproj
import rasterio
import shapely
from rasterio.features import shapes as outlines
from scipy.ndimage import binary_erosion

from wqgeo.config.places import Catchments
from wqgeo.core.errors import WqgeoError, listing, located, reading
from wqgeo.geo.stations import Station
from wqgeo.geo.vectors import LONGITUDE_LATITUDE, reprojected

D8_CODES, D8_NO_DATA = (0, 1, 2, 4, 8, 16, 32, 64, 128, 255), 247


@dataclass(frozen=True)
class Terrain:
    flow: Any  # pyflwdir's FlwdirRaster
    crs: pyproj.CRS
    valid: np.ndarray


def _read_terrain(section: Catchments) -> Terrain:
    try:
        import pyflwdir
    except ImportError as error:
        raise WqgeoError("tracing catchments needs pyflwdir. Install the extra: pip install '.[terrain]'.") from error
    path = section.dem or section.flow_direction
    with reading(path, "a raster"), rasterio.open(path) as file:
        if file.crs is None:
            raise WqgeoError("does not state its coordinate system. Assign one in a GIS and save it again.")
        values, crs = np.ma.masked_invalid(file.read(1, masked=True)), pyproj.CRS(file.crs)
        if file.transform.e > 0 or file.transform.b:
            raise WqgeoError("is not stored with north at the top. Warp it in a GIS.")
        placing = {"transform": file.transform, "latlon": crs.is_geographic}
        if section.dem:
            flow = pyflwdir.from_dem(np.ma.filled(values.astype(np.float32), -9999), -9999, **placing)
        elif len(strangers := np.setdiff1d(values.compressed(), [*D8_CODES, D8_NO_DATA])):
            raise WqgeoError(
                f"holds {listing(strangers, 4)}, which are not D8 codes (1 for east, doubling clockwise to 128). "
                "Convert it, or give the terrain as `dem`."
            )
        else:
            flow = pyflwdir.from_array(
                np.ma.filled(values.astype(np.int32), D8_NO_DATA).astype(np.uint8), "d8", **placing
            )
    return Terrain(flow, crs, flow.mask.reshape(flow.shape))


def _outlets(terrain: Terrain, stations: Sequence[Station], section: Catchments) -> dict[str, int]:
    """The nearest stream cell to each station that has one within reach."""
    flow, to_degrees = terrain.flow, pyproj.Transformer.from_crs(terrain.crs, LONGITUDE_LATITUDE, always_xy=True)
    metres = 1 if terrain.crs.is_geographic else terrain.crs.axis_info[0].unit_conversion_factor
    streams = np.flatnonzero(flow.upstream_area("km2").ravel() * metres**2 >= section.stream_km2)
    lon, lat = to_degrees.transform(*flow.xy(streams)) if len(streams) else (np.empty(0),) * 2
    outlets = {}
    for station in stations:
        east = (lon - station.lon + 180) % 360 - 180
        distances = 111_195 * np.hypot(east * np.cos(np.radians(station.lat)), lat - station.lat)
        if distances.min(initial=np.inf) <= section.snap_m:
            outlets[station.id] = int(streams[distances.argmin()])
    return outlets


def delineate(section: Catchments, stations: Sequence[Station]) -> tuple[dict[str, shapely.Geometry], list[str]]:
    """Each station's whole catchment, in longitude and latitude; and the stations whose catchment meets the edge."""
    terrain = _read_terrain(section)
    flow, outlets = terrain.flow, _outlets(terrain, [station for station in stations if station.is_placed], section)
    if not outlets:
        with located(section.dem or section.flow_direction):
            raise WqgeoError(
                f"no station lies within {section.snap_m:g} m of a stream that drains {section.stream_km2:g} km². "
                "Check the positions, or change `snap_m` or `stream_km2`."
            )
    cells = np.unique(list(outlets.values()))
    labels = flow.basins(idxs=cells).astype(np.int32)  # each outlet's own part, from 1
    parts: dict[int, list[shapely.Geometry]] = {}
    for outline, label in outlines(labels, labels > 0, transform=flow.transform):
        parts.setdefault(int(label), []).append(shapely.geometry.shape(outline))
    # Row and column are outlets; the first drains through the second.
    drains = np.eye(len(cells), dtype=bool)
    below = labels.ravel()[flow.idxs_ds[cells]] - 1
    for index in np.argsort(-flow.upstream_area().ravel()[cells]):
        drains[index] |= drains[below[index]] & (below[index] >= 0)
    at_edge = np.isin(np.arange(1, len(cells) + 1), labels[~binary_erosion(terrain.valid, np.ones((3, 3)))])

    shapes, cut = {}, []
    for station, cell in outlets.items():
        above = np.flatnonzero(drains[:, np.searchsorted(cells, cell)])
        whole = shapely.union_all([part for index in above for part in parts[int(index) + 1]])
        shapes[station] = reprojected(shapely.segmentize(whole, 20 * flow.transform.a), terrain.crs, LONGITUDE_LATITUDE)
        cut += [station] * bool(at_edge[above].any())
    return shapes, cut
