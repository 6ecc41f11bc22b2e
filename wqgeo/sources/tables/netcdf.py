"""Station series in NetCDF: flat rows, a (station, time) array, or CF's two ragged forms."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import netCDF4
import numpy as np
import polars as pl

from wqgeo.config.observations import TableOptions
from wqgeo.core.errors import WqgeoError
from wqgeo.core.flags import MISSING, code_for
from wqgeo.sources.cf import NETCDF_LOCK, decode_times
from wqgeo.sources.tables.table import LINE, Table

Column = tuple[tuple[str, ...], np.ndarray, dict[str, Any]]  # dimensions, values and attributes

ROWS_PER_TABLE = 500_000


def _load(variable: Any) -> Column:
    attributes, dimensions, values = dict(variable.__dict__), variable.dimensions, variable[...]
    if variable.dtype == "S1" and dimensions:
        values, dimensions = netCDF4.chartostring(np.ma.filled(values, b"")), dimensions[:-1]
    values = cast(Any, np.ma.asarray(values))
    if values.dtype.kind in "OSU":
        return dimensions, np.ma.filled(values, "").astype(str), attributes
    if "flag_meanings" in attributes and "flag_values" in attributes:
        codes = np.full(values.shape, MISSING)
        for value, meaning in zip(
            np.ravel(attributes["flag_values"]), attributes["flag_meanings"].split(), strict=False
        ):
            codes[np.ma.filled(values == value, False)] = code_for(meaning)
        return dimensions, codes, attributes
    is_whole = values.dtype.kind in "iu" and not np.ma.is_masked(values)
    return (
        dimensions,
        values.data if is_whole else values.astype(np.result_type(values, np.float32)).filled(np.nan),
        attributes,
    )


def _spread_ragged(columns: dict[str, Column]) -> None:
    """Give each observation its station's values."""
    for dimensions, values, attributes in list(columns.values()):
        if "sample_dimension" in attributes:
            outer, inner, index = dimensions, attributes["sample_dimension"], np.repeat(np.arange(values.size), values)
        elif "instance_dimension" in attributes:
            outer, inner, index = (attributes["instance_dimension"],), dimensions[0], values
        else:
            continue
        columns |= {name: ((inner,), found[1][index], found[2]) for name, found in columns.items() if found[0] == outer}


def read_netcdf(path: Path, options: TableOptions, hints: Sequence[str]) -> Iterator[Table]:
    # xarray refuses some files that ERDDAP serves, over unsigned fill values.
    with NETCDF_LOCK, netCDF4.Dataset(path) as file:
        file.set_auto_chartostring(False)
        columns = {name: _load(variable) for name, variable in file.variables.items()}
    _spread_ragged(columns)
    times = [name for name, (_, _, attributes) in columns.items() if " since " in str(attributes.get("units"))]
    if not times:
        raise WqgeoError("has no time variable. It needs one with units such as 'seconds since 1970-01-01'.")
    time = max(times, key=lambda name: (name == "time", -columns[name][1].ndim))
    numbers = columns[time][1]
    instants = np.full(numbers.shape, np.nan)
    instants[~np.isnan(numbers)] = decode_times(numbers[~np.isnan(numbers)], columns[time][2])
    columns[time] = (columns[time][0], instants, columns[time][2])

    bounds = {attributes.get("bounds") for _, _, attributes in columns.values()}
    timed = [found for name, found in columns.items() if {*columns[time][0]} <= {*found[0]} and name not in bounds]
    dimensions, widest, _ = max(timed, key=lambda found: found[1].size)
    views = {}
    for name, (own, values, _) in columns.items():
        if {*own} <= {*dimensions}:
            ordered = values.transpose([own.index(dimension) for dimension in dimensions if dimension in own])
            absent = tuple(axis for axis, dimension in enumerate(dimensions) if dimension not in own)
            views[name] = np.broadcast_to(np.expand_dims(ordered, absent), widest.shape)

    attributes = {name: columns[name][2] for name in views}
    station = [
        name for name in views if attributes[name].get("cf_role") == "timeseries_id" and any(columns[name][1].flat)
    ]
    vertical = next((name for name in views if "positive" in attributes[name] or name == "depth"), None)
    flags = {
        name: flag
        for name in views
        for flag in str(attributes[name].get("ancillary_variables", "")).split()[::-1]
        if "flag_meanings" in attributes.get(flag, {}) and not flag.endswith("_tests")
    }
    for first in range(0, widest.size, ROWS_PER_TABLE):
        rows = pl.DataFrame(
            {name: view.flat[first : first + ROWS_PER_TABLE] for name, view in views.items()}, nan_to_null=True
        )
        rows = rows.with_row_index(LINE, first + 1).drop_nulls(time)
        rows = rows.with_columns((pl.col(time) * 1000).cast(pl.Int64).cast(pl.Datetime("ms", "UTC")))
        if vertical and attributes[vertical].get("positive") == "up":
            rows = rows.with_columns((0 - pl.col(vertical)).alias(vertical))
        yield Table(
            rows,
            {name: str(found["units"]) for name, found in attributes.items() if found.get("units")},
            defaults={"time": time} | ({"station": station} if station else {}),
            flags=flags,
            depth=vertical,
        )
