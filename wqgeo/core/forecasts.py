"""The forecast Dataset that every model's output becomes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from wqgeo.core.quantiles import QUANTILES
from wqgeo.core.steps import format_duration, to_datetimes

# Fixed units keep times right whatever is appended later.
TIME_ENCODING = {"units": "seconds since 1970-01-01", "calendar": "proleptic_gregorian", "dtype": "int64"}


def forecast_dataset(
    mean: np.ndarray,
    quantiles: np.ndarray,
    *,
    issue_times: np.ndarray,
    step: int,
    stations: Sequence[str],
    units: Mapping[str, str | None],
) -> xr.Dataset:
    """Label a forecast.

    Parameters
    ----------
    mean, quantiles
        ``(issue_time, lead, station, target)`` and the same with ``quantile`` last, in physical units.
    issue_times
        Instants at which the first forecast step begins.
    units
        The units of each target, in the arrays' order.
    """
    leads = np.arange(1, mean.shape[1] + 1)
    dimensions = ("issue_time", "lead", "station")
    dataset = xr.Dataset(
        coords={
            "issue_time": (
                "issue_time",
                to_datetimes(issue_times),
                {"standard_name": "forecast_reference_time"},
            ),
            "lead": ("lead", leads, {"long_name": "steps ahead, from 1"}),
            "station": np.array(stations, dtype=object),
            "quantile": QUANTILES,
            "valid_time": (
                dimensions[:2],
                to_datetimes(issue_times[:, None] + (leads - 1) * step),
                {"long_name": "start of the forecast step, UTC"},
            ),
        },
        attrs={"Conventions": "CF-1.11", "step": format_duration(step)},
    )
    for index, (target, unit) in enumerate(units.items()):
        attributes = {"units": unit} if unit else {}
        dataset[target] = ((*dimensions, "quantile"), np.asarray(quantiles[..., index, :], np.float32), attributes)
        dataset[f"{target}_mean"] = (dimensions, mean[..., index].astype(np.float32), attributes)
    return dataset


def targets_of(forecast: xr.Dataset) -> list[str]:
    return [str(name) for name, variable in forecast.data_vars.items() if "quantile" in variable.dims]


def write_forecast(forecast: xr.Dataset, path: Path) -> None:
    """Write NetCDF that more issue times can be appended to."""
    encoding = dict.fromkeys(("issue_time", "valid_time"), TIME_ENCODING)
    if "last_observed" in forecast.coords:  # as floats, so that "never" is NaN to any reader
        encoding["last_observed"] = TIME_ENCODING | {"dtype": "float64"}
    forecast.to_netcdf(path, engine="netcdf4", encoding=encoding, unlimited_dims=["issue_time"])


def append_forecast(forecast: xr.Dataset, path: Path) -> None:
    """Add later issue times to a file from `write_forecast`."""
    import netCDF4

    with netCDF4.Dataset(path, "a") as file:
        first = file.dimensions["issue_time"].size
        for name, variable in forecast.variables.items():
            if "issue_time" in variable.dims:
                values = variable.to_numpy()
                is_time = values.dtype.kind == "M"
                file[str(name)][first:] = values.astype("datetime64[s]").astype(np.int64) if is_time else values
