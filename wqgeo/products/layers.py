"""GIS layers, in WGS 84, with their QGIS styles. A station without a position keeps its row, with no geometry."""

from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely

from wqgeo.geo.vectors import LONGITUDE_LATITUDE
from wqgeo.products.drawing import BLUE, GREY, STATUS_STYLES, VERMILION
from wqgeo.products.pages import templates
from wqgeo.products.rain_maps import LEVELS, SHADES, write_rain
from wqgeo.products.situation import Situation
from wqgeo.products.tables import labelled


class Style(NamedTuple):
    geometry: str
    field: str  # or an expression
    categories: dict[str, tuple[str, str]]  # each value's colour, and its marker or line


STYLES = {
    "catchments": Style("MultiPolygon", "kind", {"catchment": ("#7d9db3", "solid"), "circle": ("#7d9db3", "dot")}),
    "links": Style("LineString", "'flow'", {"flow": (BLUE, "solid")}),
    "forecast": Style("Point", "lead", {"1": (BLUE, "circle")}),
    "alerts": Style(
        "Point", "state", {"new": (VERMILION, "star"), "continuing": (VERMILION, "circle"), "cleared": (GREY, "circle")}
    ),
    "stations": Style("Point", "status", {status: style[::2] for status, style in STATUS_STYLES.items()}),
}


def _layer(table: pd.DataFrame, shapes: object) -> gpd.GeoDataFrame:
    return gpd.GeoDataFrame(table, geometry=gpd.GeoSeries(shapes, index=table.index), crs=LONGITUDE_LATITUDE)


def _points(ids: pd.Series, stations: pd.DataFrame) -> np.ndarray:
    positions = stations.set_index("station").reindex(ids)[["lon", "lat"]].to_numpy(float)
    return np.where(np.isnan(positions).any(axis=1), np.array(None), shapely.points(positions))


def _layers(situation: Situation, forecast: pd.DataFrame, alerts: pd.DataFrame) -> dict[str, gpd.GeoDataFrame]:
    stations, catchments = situation.stations, situation.catchments
    areas = pd.DataFrame(
        [(name, "circle" if found.is_circle else "catchment") for name, found in catchments.items()],
        columns=["station", "kind"],
        dtype="str",
    )
    links = pd.DataFrame(situation.links, columns=["upstream", "downstream"], dtype="str")
    ends = zip(*(_points(links[end], stations) for end in links), strict=True)
    layers = {
        "catchments": _layer(areas, [found.shape for found in catchments.values()]),
        "links": _layer(links, [shapely.LineString(pair) if all(pair) else None for pair in ends]),
    }
    tables = {"forecast": forecast, "alerts": alerts, "stations": stations}
    layers |= {name: _layer(table, _points(table["station"], stations)) for name, table in tables.items()}
    return {name: labelled(layer, situation.recent) for name, layer in layers.items()}


def _style_table() -> pd.DataFrame:
    """QGIS reads a layer's default style from this table of the GeoPackage."""
    template = templates().get_template("style.qml.jinja")
    blank = dict.fromkeys(
        ("f_table_catalog", "f_table_schema", "styleSLD", "description", "owner", "ui", "update_time"), ""
    )
    named = [
        {"f_table_name": name, "f_geometry_column": "geom", "styleName": name, "useAsDefault": True}
        | {"styleQML": template.render(name=name, **style._asdict())}
        for name, style in STYLES.items()
    ]
    return pd.DataFrame([blank | row for row in named])


def write_layers(path: Path, situation: Situation, forecast: pd.DataFrame, alerts: pd.DataFrame) -> None:
    """Write a GeoPackage, and beside it GeoJSON files and the recent rain."""
    for name, layer in _layers(situation, forecast, alerts).items():
        kind = STYLES[name].geometry
        # Version 1.3 opens without a warning in the GDAL of long-term QGIS releases.
        options = {
            "geometry_type": kind,
            "promote_to_multi": name == "catchments",
            "dataset_options": {"VERSION": "1.3"},
        }
        layer.to_file(path, layer=name, driver="GPKG", **options)
        if name != "forecast":
            layer.to_file(path.with_name(f"{name}.geojson"), RFC7946="YES")
    pyogrio.write_dataframe(_style_table(), path, layer="layer_styles", layer_options={"FID": "id"})
    if situation.rain:
        tags = {key: situation.recent.attrs[key] for key in ("simulated",) if key in situation.recent.attrs}
        write_rain(situation.rain, path.with_name("rain.tif"), tags)
        templates().get_template("rain.qml.jinja").stream(levels=LEVELS, shades=SHADES).dump(
            str(path.with_name("rain.qml"))
        )
