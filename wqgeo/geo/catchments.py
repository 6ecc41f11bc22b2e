"""The area that drains to each station: a polygon, cells of a label raster, traced on terrain, or a circle."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import shapely

from wqgeo.config.places import Catchments
from wqgeo.core.cache import cached_json
from wqgeo.core.errors import WqgeoError, listing, located, reading
from wqgeo.core.fingerprints import file_signature, fingerprint
from wqgeo.core.progress import log
from wqgeo.core.version import builder_digest
from wqgeo.geo.stations import Station, id_column, match_ids
from wqgeo.geo.vectors import LONGITUDE_LATITUDE, read_vectors, reprojected
from wqgeo.sources.grids.cells import near
from wqgeo.sources.grids.formats import NETCDF_SUFFIXES, Selection, grid_format

RASTER_SUFFIXES = (".tif", ".tiff", ".asc", ".zarr", *NETCDF_SUFFIXES)
CIRCLE_POINTS = 180


@dataclass(frozen=True)
class Catchment:
    shape: shapely.Geometry  # in longitude and latitude
    is_circle: bool = False


def circle(lon: float, lat: float, radius_km: float) -> shapely.Polygon:
    """A true circle on the ellipsoid."""
    bearings = np.linspace(0, 360, CIRCLE_POINTS, endpoint=False)
    lons, lats, distances = (np.full(CIRCLE_POINTS, value) for value in (lon, lat, radius_km * 1000))
    x, y, _ = pyproj.Geod(ellps="WGS84").fwd(lons, lats, bearings, distances)
    return shapely.Polygon(np.column_stack([near(x, lon), y]))


def _from_polygons(section: Catchments) -> dict[str, shapely.Geometry]:
    assert section.path is not None
    table, shapes = read_vectors(section.path, section.layer)
    with located(section.path):
        ids = table.rows[id_column(table, section.station, "station")].to_numpy()
        areas = shapely.get_dimensions(shapes) == 2
        if not areas.any():
            raise WqgeoError("holds no polygons. Point `catchments` at a polygon layer.")
    shapes = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    return {name: shapely.union_all(shapes[areas & (ids == name)]) for name in set(ids[areas]) if name is not None}


def _from_labels(section: Catchments, stations: Sequence[Station]) -> dict[str, shapely.Geometry]:
    from rasterio.features import shapes as outlines
    from rasterio.transform import from_origin

    path = section.path
    assert path is not None
    selection = Selection([section.variable] if section.variable else [])
    with reading(path, "a raster"), closing(grid_format(path)(path, selection)) as file:
        cells = file.cells()
        labels = file.read(slice(0, 1), *(slice(0, size) for size in cells.shape))[0]
    labels = labels[np.argsort(-cells.y)][:, np.argsort(cells.x)]
    west, _, _, north = cells.bounds
    transform = from_origin(west, north, cells.width, cells.height)

    wanted = section.labels or {s.id: [int(s.id)] for s in stations if s.id.isdecimal() and int(s.id) in labels}
    if not wanted:
        raise WqgeoError(f"{path}: no label is a station's id. Add `labels: {{station: [1, 2]}}` to `catchments`.")
    found = {}
    for name, numbers in wanted.items():
        if absent := [number for number in numbers if number not in labels]:
            raise WqgeoError(f"{path}: no cell has the label {listing(absent)}. Correct `catchments.labels.{name}`.")
        inside = np.isin(labels, numbers)
        parts = outlines(inside.astype(np.uint8), inside, transform=transform)
        outline = shapely.union_all([shapely.geometry.shape(part) for part, _ in parts])
        found[name] = reprojected(shapely.segmentize(outline, cells.width), cells.crs, LONGITUDE_LATITUDE)
    return found


def _from_terrain(section: Catchments, stations: Sequence[Station], cache: Path) -> dict[str, shapely.Geometry]:
    assert section.file is not None
    settings = fingerprint(builder_digest(), file_signature(section.file), section.model_dump(), stations)
    with cached_json(cache / "catchments.json", settings) as known:
        if not known:
            from wqgeo.geo.delineation import delineate

            shapes, cut = delineate(section, stations)
            known |= {station: shape.wkb_hex for station, shape in shapes.items()}
            if cut:
                log.warning(
                    "The catchment of %s meets the edge of %s, and may be cut short", listing(cut), section.file
                )
        return {station: shapely.from_wkb(text) for station, text in known.items()}


def read_catchments(section: Catchments, stations: Sequence[Station], cache: Path) -> dict[str, Catchment]:
    """Each station's catchment, by id. A station with neither an outline nor a position has none."""
    catchments = {}
    if path := section.file:
        if not path.exists():
            raise WqgeoError(f"catchments: {path} does not exist. Correct the path, or remove the key.")
        if not section.path:
            shapes = _from_terrain(section, stations, cache)
        elif path.suffix.lower() in RASTER_SUFFIXES:
            shapes = _from_labels(section, stations)
        else:
            shapes = _from_polygons(section)
        matches = match_ids([station.id for station in stations], shapes)
        if not matches:
            raise WqgeoError(
                f"{path}: its stations ({listing(sorted(shapes), 5)}) match none in the readings "
                f"({listing([station.id for station in stations], 5)}). Name the right column with `station`."
            )
        catchments = {station: Catchment(shapes[name]) for station, name in matches.items()}
    others = [station for station in stations if station.id not in catchments and station.is_placed]
    if path and others:
        log.warning("%s has no catchment for %s; using a circle", path, listing(station.id for station in others))
    for station in others:
        catchments[station.id] = Catchment(circle(station.lon, station.lat, section.radius_km), is_circle=True)
    return catchments
