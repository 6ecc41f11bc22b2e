"""GIS layers, in WGS 84. A station without a position keeps its row, with no geometry."""

from collections.abc import Mapping
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from wqgeo.geo.catchments import LONGITUDE_LATITUDE, Catchment


def at_stations(table: pd.DataFrame, stations: pd.DataFrame) -> gpd.GeoDataFrame:
    """Place each row of a table at its station."""
    positions = stations.set_index("station").loc[table["station"], ["lon", "lat"]].to_numpy(float)
    points = np.where(np.isnan(positions).any(axis=1), None, shapely.points(positions))
    return gpd.GeoDataFrame(table, geometry=gpd.GeoSeries(points, index=table.index), crs=LONGITUDE_LATITUDE)


def catchment_layer(catchments: Mapping[str, Catchment]) -> gpd.GeoDataFrame:
    columns = {
        "station": pd.Series(list(catchments), dtype="str"),
        "kind": pd.Series(["circle" if found.is_circle else "catchment" for found in catchments.values()], dtype="str"),
    }
    shapes = gpd.GeoSeries([found.shape for found in catchments.values()])
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=LONGITUDE_LATITUDE)


def write_geopackage(layers: Mapping[str, gpd.GeoDataFrame], path: Path) -> None:
    for name, layer in layers.items():
        is_area = name == "catchments"
        # Version 1.3 opens without a warning in the GDAL of long-term QGIS releases.
        layer.to_file(
            path,
            layer=name,
            driver="GPKG",
            geometry_type="MultiPolygon" if is_area else "Point",
            promote_to_multi=is_area,
            dataset_options={"VERSION": "1.3"},
        )
