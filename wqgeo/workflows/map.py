"""Station layers and a map."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import xarray as xr

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.core.publishing import locked, publishing
from wqgeo.cube.store import open_cube, time_axis
from wqgeo.products.files import read_alerts
from wqgeo.products.layers import write_layers
from wqgeo.products.outlook import NO_DATA
from wqgeo.products.report import write_report
from wqgeo.products.tables import forecast_table
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.situation import read_situation
from wqgeo.workflows.study import Location, Study

NO_FORECAST = pd.DataFrame({"station": pd.Series(dtype="str"), "lead": pd.Series(dtype=int)})


def map(pipeline: Location = DEFAULT_FILE, *, out: Location | None = None, overrides: Overrides = ()) -> Path:
    """Write the network as it stands at the cube's end, with the latest forecast's layers. Returns the folder.

    See `wqgeo.build` for the parameters.
    """
    study = Study.open(pipeline, out, overrides)
    findings = update_cube(study)
    cube = open_cube(study.cube, study.pipeline.forecast_step, chunks=None)
    situation = read_situation(study, cube, time_axis(cube).length, 90, findings)
    rows, alerts, latest = NO_FORECAST, read_alerts(None), study.out / "forecasts" / "latest"
    if latest.exists():
        with locked(latest):
            rows, alerts = forecast_table(xr.load_dataset(latest / "forecast.nc")), read_alerts(latest)
        stations = situation.stations
        issued = stations["station"].map(rows.groupby("station")["status"].first()).fillna(stations["status"])
        situation = replace(
            situation, stations=stations.assign(status=issued.mask(stations["status"] == NO_DATA, NO_DATA))
        )

    folder = study.out / "map"
    with publishing(folder) as staging:
        write_layers(staging / "map.gpkg", situation, rows, alerts)
        write_report(staging / "map.html", situation)
    return folder
