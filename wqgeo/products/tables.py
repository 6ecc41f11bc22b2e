"""Stations and forecasts as flat tables."""

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.core.forecasts import targets_of
from wqgeo.core.quantiles import QUANTILES


def labelled(table: pd.DataFrame, dataset: xr.Dataset) -> pd.DataFrame:
    """Mark every row that comes from simulated data or a scenario, since tables travel without their folder."""
    table = table.assign(scenario=dataset.attrs["scenario"]) if "scenario" in dataset.attrs else table
    return table.assign(data="simulated") if dataset.attrs.get("simulated") else table


def station_table(dataset: xr.Dataset) -> pd.DataFrame:
    """A row for each station, with whatever the dataset's coordinates say of it."""
    order = ("station", "station_name", "lon", "lat", "status", "last_observed", "method")
    table = pd.DataFrame({name: dataset[name].to_numpy() for name in order if name in dataset.coords})
    if "last_observed" in table:
        table["last_observed"] = table["last_observed"].dt.tz_localize("UTC")
    return labelled(table.rename(columns={"station_name": "name"}), dataset)


def forecast_table(forecast: xr.Dataset) -> pd.DataFrame:
    """One issue time, with a row for each target, station and lead. `q10` is the 10% quantile."""
    issue = forecast.isel(issue_time=0).transpose("station", "lead", "quantile")
    stations = station_table(forecast)[["station", "status", "last_observed", "method"]]
    rows = stations.loc[stations.index.repeat(issue.sizes["lead"])].reset_index(drop=True)
    parts = []
    for target in targets_of(forecast):
        columns = {
            "issue_time": pd.Timestamp(issue["issue_time"].to_numpy()[()], tz="UTC"),
            "station": rows["station"],
            "variable": target,
            "lead": np.tile(issue["lead"], len(stations)),
            "valid_time": pd.DatetimeIndex(np.tile(issue["valid_time"], len(stations)), tz="UTC"),
            "units": issue[target].attrs.get("units", ""),
            "mean": issue[f"{target}_mean"].to_numpy().ravel(),
        }
        names = [f"q{100 * level:g}".replace(".", "_") for level in QUANTILES]
        quantiles = dict(zip(names, issue[target].to_numpy().reshape(-1, len(QUANTILES)).T, strict=True))
        parts.append(pd.DataFrame(columns | quantiles).join(rows.drop(columns="station")))
    return labelled(pd.concat(parts, ignore_index=True), forecast)
