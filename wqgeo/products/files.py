"""The data files of a forecast folder."""

import json
from pathlib import Path

import pandas as pd

from wqgeo.core.errors import reading
from wqgeo.core.forecasts import write_forecast
from wqgeo.core.spreadsheets import write_csv
from wqgeo.products.layers import write_layers
from wqgeo.products.outlook import alert_table
from wqgeo.products.report import Bulletin
from wqgeo.products.situation import Situation
from wqgeo.products.tables import forecast_table, labelled

TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


def _with_text_times(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: table[name].dt.strftime(TIME_FORMAT) for name in table.select_dtypes("datetimetz")})


def read_alerts(folder: Path | None) -> pd.DataFrame:
    """A forecast folder's alerts; none without a folder."""
    if folder is None:
        return alert_table([])
    with reading(folder / "alerts.json", "alerts"):
        return alert_table(json.loads((folder / "alerts.json").read_text(encoding="utf-8"))["alerts"])


def write_forecast_files(
    folder: Path, situation: Situation, bulletin: Bulletin, explanation: pd.DataFrame | None
) -> None:
    """Write one issue time as NetCDF, CSV, GIS layers and JSON."""
    forecast, alerts = bulletin.forecast, bulletin.alerts
    rows = forecast_table(forecast)
    write_csv(labelled(bulletin.record, forecast), folder / "record.csv")
    write_forecast(forecast, folder / "forecast.nc")
    situation.recent.to_netcdf(folder / "recent.nc")
    write_csv(_with_text_times(rows), folder / "forecast.csv")
    if explanation is not None:
        write_csv(labelled(explanation, forecast), folder / "explanation.csv")
    write_layers(folder / "forecast.gpkg", situation, rows, alerts)

    summary = {
        "name": forecast.attrs["title"],
        "simulated": bool(forecast.attrs.get("simulated")),
        "issue_time": rows["issue_time"].iloc[0].strftime(TIME_FORMAT),
        "degraded": bulletin.degraded,
    }
    summary |= {"scenario": forecast.attrs["scenario"]} if "scenario" in forecast.attrs else {}
    for key, table in (("alerts", alerts), ("stations", situation.stations[["station", "status", "last_observed"]])):
        summary[key] = json.loads(_with_text_times(table).to_json(orient="records", double_precision=15))
    (folder / "alerts.json").write_text(json.dumps(summary, indent=1, ensure_ascii=False), encoding="utf-8")
