"""Placing stations and catchments on a grid: the window to read, and each cell's weight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyproj
import shapely
from scipy import sparse

from wqgeo.core.errors import WqgeoError, listing
from wqgeo.geo.catchments import Catchment
from wqgeo.geo.stations import Station
from wqgeo.geo.vectors import LONGITUDE_LATITUDE, reprojected
from wqgeo.sources.grids.cells import Box, Cells, near

MARGIN_KM = 25  # of context around the catchments, for the image encoder
KM_PER_DEGREE = 111.2
SEGMENT_DEGREES = 0.01  # edges are cut this short before projecting, since straight lines bend


@dataclass(frozen=True)
class Placement:
    window: Cells  # what is read: the stored cells and all that catchments touch
    stored: Cells
    weights: sparse.csr_array  # (station, window cell): the share of the catchment's area in each cell


def _on_grid(shapes: np.ndarray, cells: Cells, centre: float) -> np.ndarray:
    if not cells.is_geographic:
        return reprojected(shapely.segmentize(shapes, SEGMENT_DEGREES), LONGITUDE_LATITUDE, cells.crs)
    if not cells.crs.equals(LONGITUDE_LATITUDE, ignore_axis_order=True):
        shapes = reprojected(shapes, LONGITUDE_LATITUDE, cells.crs)
    return shapely.transform(shapes, lambda x, y: (near(x, centre), y), interleaved=False)


def _true_areas(cells: Cells) -> np.ndarray:
    """Each cell's area on the ground, up to a common factor."""
    x, y = np.meshgrid(cells.x, cells.y)
    if cells.is_geographic:
        return np.cos(np.radians(y)).ravel()
    projection = pyproj.Proj(cells.crs)
    return 1 / np.asarray(projection.get_factors(*projection(x.ravel(), y.ravel(), inverse=True)).areal_scale)


def cell_weights(shapes: np.ndarray, cells: Cells) -> sparse.csr_array:
    """The exact share of each shape's area that lies in each cell of a north-up grid."""
    from exactextract import exact_extract
    from exactextract.feature import JSONFeatureSource
    from exactextract.raster import NumPyRasterSource

    present = np.flatnonzero(~shapely.is_missing(shapes))
    weights = sparse.lil_array((len(shapes), cells.shape[0] * cells.shape[1]))
    if len(present):
        features = [{"type": "Feature", "geometry": shapely.geometry.mapping(shapes[row])} for row in present]
        # A grid of ones, because exactextract leaves out cells that have no data.
        ones = NumPyRasterSource(np.ones(cells.shape, np.uint8), *cells.bounds)
        areas = _true_areas(cells)
        results = exact_extract(ones, JSONFeatureSource(features), ["cell_id", "coverage"])
        for row, result in zip(present, results, strict=True):
            touched, coverage = (np.asarray(result["properties"][key]) for key in ("cell_id", "coverage"))
            if len(touched):
                on_grid = min(1.0, coverage.sum(dtype=float) * cells.width * cells.height / shapes[row].area)
                ground = coverage * areas[touched]
                weights[row, touched] = ground / ground.sum() * on_grid
    return weights.tocsr()


def _with_margin(box: Box, cells: Cells) -> Box:
    west, south, east, north = box
    if cells.is_geographic:
        down = MARGIN_KM / KM_PER_DEGREE
        across = down / max(np.cos(np.radians((south + north) / 2)), 0.1)
    else:
        across = down = MARGIN_KM * 1000 / cells.crs.axis_info[0].unit_conversion_factor
    across, down = max(across, cells.width), max(down, cells.height)
    return west - across, south - down, east + across, north + down


def area_of_interest(catchments: Mapping[str, Catchment], bounds: Box | None) -> Box | None:
    """In degrees: all that `place` may want from a grid."""
    boxes = [bounds] if bounds else []
    if catchments:
        box = tuple(shapely.total_bounds([catchment.shape for catchment in catchments.values()]))
        boxes.append(box if bounds else _with_margin(box, Cells(np.zeros(1), np.zeros(1), 0, 0, LONGITUDE_LATITUDE)))
    return _enclosing(boxes) if boxes else None


def _enclosing(boxes: Sequence[Box]) -> Box:
    west, south, east, north = zip(*boxes, strict=True)
    return min(west), min(south), max(east), max(north)


def _refuse_outside(stations: Sequence[Station], probes: np.ndarray, cells: Cells) -> None:
    def is_outside(probe: shapely.Geometry) -> bool:
        west, south, east, north = probe.bounds
        if not np.isfinite(probe.bounds).all():
            return True
        slack = 0.01 * cells.width if probe.area == 0 else 0  # a point on a cell's edge is inside
        part = cells.within((west - slack, south - slack, east + slack, north + slack))
        return 0 in part.shape or not shapely.box(*part.bounds).buffer(slack).intersects(probe)

    outside = [s for s, probe in zip(stations, probes, strict=True) if probe is not None and is_outside(probe)]
    if outside:
        extent = pyproj.Transformer.from_crs(cells.crs, LONGITUDE_LATITUDE, always_xy=True).transform_bounds(
            *cells.bounds
        )
        places = listing(f"'{station.id}' (lon {station.lon:g}, lat {station.lat:g})" for station in outside)
        raise WqgeoError(
            f"station {places} lies outside the grid, which spans lon {extent[0]:.2f} to {extent[2]:.2f} and "
            f"lat {extent[1]:.2f} to {extent[3]:.2f}. Correct its position, or use a grid that covers it.",
            "station_off_grid",
            [station.id for station in outside],
        )


def place(
    cells: Cells, stations: Sequence[Station], catchments: Mapping[str, Catchment], bounds: Box | None
) -> Placement:
    """Cut a grid to `bounds`, or to the catchments and a margin, and weigh its cells for each station."""
    outlines = np.array([catchments[s.id].shape if s.id in catchments else None for s in stations], dtype=object)
    present = outlines[~shapely.is_missing(outlines)]
    centre = (bounds[0] + bounds[2]) / 2 if bounds else present[0].centroid.x if len(present) else 0.0
    shapes = _on_grid(outlines, cells, centre)

    # A circle only stands in for a catchment, so there the station itself must be on the grid.
    probes = outlines.copy()
    for row, station in enumerate(stations):
        if station.id in catchments and catchments[station.id].is_circle:
            probes[row] = shapely.Point(station.lon, station.lat)
    _refuse_outside(stations, _on_grid(probes, cells, centre), cells)

    boxes = [tuple(shapely.total_bounds(shapes))] if len(present) else []
    if bounds:
        wanted = _on_grid(np.array([shapely.box(*bounds)]), cells, centre)[0].bounds
    else:
        wanted = _with_margin(boxes[0], cells) if boxes else cells.bounds
    stored = cells.within(wanted)
    if 0 in stored.shape:
        raise WqgeoError("the grid lies outside cube.bounds. They are [west, south, east, north] in degrees.")
    window = cells.within(_enclosing([wanted, *boxes]))
    return Placement(window, stored, cell_weights(shapes, window))
