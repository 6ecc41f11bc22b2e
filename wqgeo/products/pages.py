"""Self-contained HTML pages. Users' text is escaped, and pictures are inert images."""

import base64
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from wqgeo.config.pipeline import Alert
from wqgeo.core.forecasts import targets_of
from wqgeo.core.variables import describe
from wqgeo.geo.catchments import Catchment
from wqgeo.products.drawing import svg
from wqgeo.products.outlook import ALERT, CLEAR, NO_DATA
from wqgeo.products.plots import plot_forecast, plot_stations
from wqgeo.products.tables import station_table

MAX_CURVES = 60


def image_address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg(figure)).decode()}"


def render_page(
    template: str,
    path: Path,
    dataset: xr.Dataset,
    stations: pd.DataFrame,
    catchments: Mapping[str, Catchment],
    zone: tzinfo,
    **values: Any,
) -> None:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {
        "local": lambda time: "never" if pd.isna(time) else f"{time.tz_convert(zone):%Y-%m-%d %H:%M}",
        "label": lambda name: describe(name).label,
        "number": lambda value: "–" if pd.isna(value) else f"{value:.4g}",
    }
    placed = stations["lon"].notna()
    page = environment.get_template(template).render(
        name=dataset.attrs["title"],
        simulated=dataset.attrs.get("simulated"),
        zone=zone,
        stations=stations.to_dict("records"),
        map=image_address(plot_stations(stations, catchments)) if placed.any() else None,
        unplaced=int((~placed).sum()),
        **values,
    )
    path.write_text(page, encoding="utf-8")


def write_map_page(
    path: Path,
    cube: xr.Dataset,
    stations: pd.DataFrame,
    catchments: Mapping[str, Catchment],
    zone: tzinfo,
    variables: Sequence[str],
) -> None:
    units = {name: cube[name].attrs.get("units") for name in variables}
    render_page("map.html.jinja", path, cube, stations, catchments, zone, units=units)


def write_report(
    path: Path,
    forecast: xr.Dataset,
    history: xr.DataArray,
    alerts: pd.DataFrame,
    rules: Sequence[Alert],
    catchments: Mapping[str, Catchment],
    zone: tzinfo,
    notes: Sequence[str],
) -> None:
    """The forecast report. `history` is ``(time, station, target)``, as it stood at the issue time."""
    issue = forecast.isel(issue_time=0)
    stations = station_table(forecast)
    stations = stations.sort_values(
        "status", key=lambda status: status.map({ALERT: 0, NO_DATA: 1, CLEAR: 2}), kind="stable"
    )
    drawable = [
        (station, target)
        for station in stations.sort_values("status", key=lambda status: status == NO_DATA, kind="stable").itertuples()
        for target in targets_of(forecast)
        if issue[f"{target}_mean"][0, station.Index].notnull()
    ]
    curves = []
    for station, target in drawable[:MAX_CURVES]:
        limits = [rule.above if rule.below is None else rule.below for rule in rules if rule.variable == target]
        past = history.isel(station=station.Index).sel(target=target).to_series()
        figure = plot_forecast(
            issue.isel(station=station.Index), target, past, [x for x in limits if x is not None], zone
        )
        curves.append({"station": station, "target": target, "image": image_address(figure)})
    render_page(
        "report.html.jinja",
        path,
        forecast,
        stations,
        catchments,
        zone,
        issued=pd.Timestamp(issue["issue_time"].to_numpy()[()], tz="UTC"),
        attributes=forecast.attrs,
        leads=forecast.sizes["lead"],
        alerts=alerts.merge(stations[["station", "name"]]).to_dict("records"),
        has_rules=bool(rules),
        units={target: forecast[target].attrs.get("units", "") for target in targets_of(forecast)},
        curves=curves,
        undrawn=len(drawable) - len(curves),
        notes=notes,
    )
