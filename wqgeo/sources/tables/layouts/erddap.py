"""ERDDAP's tabledap: quality flags beside their variables, and a vertical axis."""

from dataclasses import replace

import polars as pl

from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.table import Table, folded, split_units

STANDARD_NAMES = {
    "sea_water_temperature": "water_temperature",
    "sea_water_practical_salinity": "salinity",
    "sea_water_turbidity": "turbidity",
    "sea_water_ph_reported_on_total_scale": "ph",
    "mass_concentration_of_oxygen_in_sea_water": "dissolved_oxygen",
    "mass_concentration_of_chlorophyll_in_sea_water": "chlorophyll",
}


def adapt(table: Table, file: SourceFile) -> Table:
    headers = {folded(split_units(header)[0]): header for header in table.columns}
    flags = {header: headers[f"{name}qcagg"] for name, header in headers.items() if f"{name}qcagg" in headers}
    rows, depth = table.rows, table.depth or headers.get("depth")
    if depth is None and "z" in headers:  # a height
        depth = headers["z"]
        rows = rows.with_columns((0 - pl.col(depth).cast(pl.Float64, strict=False)).alias(depth))
    defaults = {"variables": STANDARD_NAMES, "timezone": "UTC"} | table.defaults
    return replace(table, rows=rows, flags=flags | table.flags, depth=depth, defaults=defaults)
