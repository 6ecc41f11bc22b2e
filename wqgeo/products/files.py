"""The data files of a forecast folder."""

import json
from pathlib import Path

import pandas as pd
import xarray as xr

from wqgeo.core.forecasts import write_forecast
from wqgeo.core.spreadsheets import write_csv
from wqgeo.products.layers import at_stations, write_geopackage
from wqgeo.products.tables import forecast_table, labelled, station_table

TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


def _with_text_times(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: table[name].dt.strftime(TIME_FORMAT) for name in table.select_dtypes("datetimetz")})


def write_forecast_files(
    folder: Path, forecast: xr.Dataset, alerts: pd.DataFrame, explanation: pd.DataFrame | None
) -> None:
    """Write one issue time as NetCDF, CSV, a GeoPackage and JSON."""
    stations, rows = station_table(forecast), forecast_table(forecast)
    write_forecast(forecast, folder / "forecast.nc")
    write_csv(_with_text_times(rows), folder / "forecast.csv")
    if explanation is not None:
        write_csv(labelled(explanation, forecast), folder / "explanation.csv")
    tables = {"stations": stations, "forecast": rows, "alerts": labelled(alerts, forecast)}
    write_geopackage({name: at_stations(table, stations) for name, table in tables.items()}, folder / "forecast.gpkg")

    summary = {
        "name": forecast.attrs["title"],
        "simulated": bool(forecast.attrs.get("simulated")),
        "issue_time": rows["issue_time"].iloc[0].strftime(TIME_FORMAT),
    }
    summary |= {"scenario": forecast.attrs["scenario"]} if "scenario" in forecast.attrs else {}
    for key, table in (("alerts", alerts), ("stations", stations[["station", "status", "last_observed"]])):
        summary[key] = json.loads(_with_text_times(table).to_json(orient="records"))
    (folder / "alerts.json").write_text(json.dumps(summary, indent=1, ensure_ascii=False), encoding="utf-8")
