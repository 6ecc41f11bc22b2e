"""Station layers and a map."""

from pathlib import Path

import numpy as np
import pandas as pd

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.core.publishing import publishing
from wqgeo.cube.store import measured_variables, open_cube
from wqgeo.products.layers import at_stations, catchment_layer, write_geopackage
from wqgeo.products.pages import write_map_page
from wqgeo.products.tables import labelled, station_table
from wqgeo.workflows.build import update_cube
from wqgeo.workflows.study import Location, Study


def map(pipeline: Location = DEFAULT_FILE, *, out: Location | None = None, overrides: Overrides = ()) -> Path:
    """Write the stations, with their latest values and coverage, and their catchments. Returns the folder.

    See `wqgeo.build` for the parameters.
    """
    study = Study.open(pipeline, out, overrides)
    update_cube(study)
    cube = open_cube(study.cube)
    variables = measured_variables(cube)
    stations, catchments = station_table(cube), study.catchments(cube)
    newest = np.full(len(stations), -1)
    for name in variables:
        observed = cube[name].notnull()
        rows = (observed * np.arange(1, cube.sizes["time"] + 1)[:, None]).max("time").compute() - 1
        stations[f"{name}_latest"] = cube[name].isel(time=rows).to_numpy()
        stations[f"{name}_coverage"] = observed.mean("time").to_numpy()
        newest = np.maximum(newest, rows.to_numpy())
    stations["last_observed"] = pd.Series(cube["time"].to_numpy()[newest]).where(newest >= 0).dt.tz_localize("UTC")

    folder = study.out / "map"
    with publishing(folder) as staging:
        layers = {
            "stations": at_stations(stations, stations),
            "catchments": labelled(catchment_layer(catchments), cube),
        }
        write_geopackage(layers, staging / "map.gpkg")
        layers["stations"].to_file(staging / "stations.geojson")
        write_map_page(staging / "map.html", cube, stations, catchments, study.pipeline.zone, variables)
    return folder
