"""The report's pictures as matplotlib figures, from a folder that `forecast`, `run` or `map` wrote."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import xarray as xr
from matplotlib.figure import Figure
from rasterio.plot import plotting_extent
from rasterio.vrt import WarpedVRT

from wqgeo.core.errors import WqgeoError, suggestion
from wqgeo.core.forecasts import targets_of
from wqgeo.core.steps import parse_duration, parse_zone
from wqgeo.geo.catchments import Catchment
from wqgeo.geo.vectors import LONGITUDE_LATITUDE
from wqgeo.products import plots
from wqgeo.products.drawing import plain_text
from wqgeo.products.rain_maps import rain_colours
from wqgeo.windows.rain import RAIN_SERIES
from wqgeo.workflows.panels import find_station
from wqgeo.workflows.study import Location


def _file(folder: Location, name: str) -> Path:
    if not (path := Path(folder) / name).exists():
        raise WqgeoError(f"{folder} has no {name}. Give a forecast's folder, such as forecasts/latest.")
    return path


def plot_map(folder: Location) -> Figure:
    """The stations by status, over their catchments and the last day's rain."""
    stations, areas = (gpd.read_file(_file(folder, f"{name}.geojson")) for name in ("stations", "catchments"))
    if stations["lon"].isna().all():
        raise WqgeoError("no station has a position. Add a `stations` file.")
    catchments = {row.station: Catchment(row.geometry, row.kind == "circle") for row in areas.itertuples()}
    figure = plots.plot_stations(stations, catchments)
    if (path := Path(folder) / "rain.tif").exists():
        with rasterio.open(path) as file, WarpedVRT(file, crs=LONGITUDE_LATITUDE) as warped:
            axes, (shades, norm) = figure.axes[0], rain_colours()
            rain = np.ma.masked_invalid(warped.read(1))
            axes.autoscale(False)
            picture = axes.imshow(
                rain, shades, norm, aspect=axes.get_aspect(), extent=plotting_extent(warped), alpha=0.65
            )
            figure.colorbar(picture, label=f"{file.descriptions[0].capitalize()} (mm)", extend="max", shrink=0.7)
    return figure


def plot_forecast(folder: Location, station: str, variable: str | None = None) -> Figure:
    """A station's recent values and rain, its forecast, and the alert limits. By default, of the first target."""
    forecast, recent = (xr.load_dataset(_file(folder, name)) for name in ("forecast.nc", "recent.nc"))
    targets, station = targets_of(forecast), find_station(station, forecast["station"].to_numpy().tolist())
    if (variable := variable or targets[0]) not in targets:
        raise WqgeoError(f"'{variable}' was not forecast. {suggestion(variable, targets)}")
    recent = recent.sel(station=station)
    rain = next((recent[name].to_series() for name in RAIN_SERIES if name in recent), None)
    limits = recent[f"{variable}_limit"].dropna("rule").to_numpy().tolist() if f"{variable}_limit" in recent else []
    issue, zone = forecast.isel(issue_time=0).sel(station=station), parse_zone(forecast.attrs["timezone"])
    with plain_text():
        return plots.plot_forecast(issue, variable, recent[variable].to_series(), rain, limits, zone)


def plot_record(folder: Location) -> Figure:
    """The error of the forecasts that were issued before this one, by time ahead, beside the naive forecasts'."""
    forecast, record = xr.load_dataset(_file(folder, "forecast.nc")), pd.read_csv(_file(folder, "record.csv"))
    if record.empty:
        raise WqgeoError("no earlier forecast has been checked against readings yet. Try again after the next one.")
    units = {name: forecast[name].attrs.get("units", "") for name in targets_of(forecast)}
    with plain_text():
        return plots.plot_record(record, units, parse_duration(forecast.attrs["step"]))
