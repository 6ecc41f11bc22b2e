"""Reading GIS vector files."""

from pathlib import Path

import numpy as np
import polars as pl
import pyproj
import shapely

from wqgeo.core.errors import WqgeoError, listing, reading
from wqgeo.sources.tables.table import LINE, Table

LONGITUDE_LATITUDE = "EPSG:4326"


def reprojected(shapes: np.ndarray, source: object, target: object) -> np.ndarray:
    transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    return shapely.transform(shapes, transformer.transform, interleaved=False)


def read_vectors(path: Path, layer: str | None) -> tuple[Table, np.ndarray]:
    """A layer's attributes as text, and its shapes in longitude and latitude."""
    import geopandas as gpd

    with reading(path, "a vector file"):
        layers = gpd.list_layers(path).dropna()["name"]
        if layer is None and len(layers) > 1:
            raise WqgeoError(f"has several layers: {listing(layers)}. Choose one with `layer`.")
        features = gpd.read_file(path, layer=layer or next(iter(layers), None))
        if getattr(features, "crs", None) is None:
            raise WqgeoError("does not state its coordinate system. Assign one in a GIS and save it again.")
        shapes = features.to_crs(4326).geometry.to_numpy()
    # A whole-number column with gaps arrives as floats, and 579620.0 is not an id.
    texts = features.drop(columns=features.geometry.name).convert_dtypes().astype("string")
    rows = pl.from_pandas(texts).select(pl.all().str.strip_chars().replace("", None))
    return Table(rows.with_row_index(LINE, 1)), shapes
