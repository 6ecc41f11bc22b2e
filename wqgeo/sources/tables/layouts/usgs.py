"""USGS tables: RDB files, R's dataRetrieval exports, and the JSON of the Water Data API and its forerunner."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from wqgeo.core.flags import SUSPECT
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.layouts.zones import offset_text
from wqgeo.sources.tables.table import Table

# What each parameter code is read as when the pipeline lists no variables.
PARAMETERS = {
    "00010": "water_temperature",
    "00095": "conductivity",
    "00300": "dissolved_oxygen",
    "00400": "ph",
    "00480": "salinity",
    "00608": "ammonia_nitrogen",
    "00618": "nitrate",
    "00665": "total_phosphorus",
    "32316": "chlorophyll",
    "62855": "total_nitrogen",
    "63680": "turbidity",
    "99133": "nitrate",  # with nitrite, which optical sensors cannot tell from it
}
# RDB files state no units. Codes that are not listed here are in their variable's canonical unit.
UNITS = {
    "00011": "degF",
    "00045": "in",
    "00060": "ft^3/s",
    "00065": "ft",
    "00301": "%",
    "71846": "mg/L as NH4",
    "71851": "mg/L as NO3",
}
INSTANT_OR_MEAN = ("00000", "00003", "00011")
VALUE_HEADER = re.compile(r"\w+?[_ ](\d{5})(?:[_ ](\d{5}))?")
QUESTIONED = r"(?i)(^|[:, ])(e|~|estimated)($|[:, ])"


def feature_record(feature: dict[str, Any]) -> dict[str, Any]:
    properties = feature.get("properties") or {}
    position = (feature.get("geometry") or {}).get("coordinates") or (None, None)
    first = dict.fromkeys(("monitoring_location_id", "parameter_code"))
    return first | properties | {"longitude": position[0], "latitude": position[1]}


def legacy_records(series: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for one in series:
        site, variable = one["sourceInfo"], one["variable"]
        position = site.get("geoLocation", {}).get("geogLocation", {})
        statistic = variable.get("options", {}).get("option", [{}])[0].get("optionCode", "00000")
        for number, block in enumerate(one["values"]):
            for point in block["value"]:
                time = point["dateTime"]
                yield {
                    "monitoring_location_id": site["siteCode"][0]["value"],
                    "parameter_code": variable["variableCode"][0]["value"],
                    "statistic_id": statistic,
                    "time_series_id": (block.get("method") or [{}])[0].get("methodID", number),
                    "time": time if statistic == "00000" else time[:10],
                    "value": point["value"],
                    "unit_of_measure": variable["unit"]["unitCode"].removesuffix(" as N"),
                    "qualifier": point.get("qualifiers"),
                    "longitude": position.get("longitude"),
                    "latitude": position.get("latitude"),
                }


def _qualified(table: Table, value: str, qualifier: str) -> Table:
    """Move what the qualifiers say into the value and a flag."""
    if not (found := table.candidates([qualifier])):
        return table
    words = pl.col(found[0]).cast(pl.String)
    sign = (
        words.str.to_uppercase().str.replace("LESS_?THAN", "<").str.replace("GREATER_?THAN", ">").str.extract("([<>])")
    )
    flag = f"{value}\0flag"
    rows = table.rows.with_columns(
        pl.concat_str(sign.fill_null(""), pl.col(value).cast(pl.String)).alias(value),
        pl.when(words.str.contains(QUESTIONED)).then(SUSPECT).alias(flag),
    )
    return replace(table, rows=rows, flags=table.flags | {value: flag})


def _adapt_long(table: Table) -> Table:
    table.rows = table.rows.rename(
        {table.column(name): name for name in ("parameter_code", "value", "unit_of_measure")}
    )
    code = pl.col("parameter_code").cast(pl.String).str.zfill(5)
    if "statistic_id" in table.columns:  # a daily maximum is another series than the daily mean
        statistic = pl.col("statistic_id").cast(pl.String).str.zfill(5).fill_null("00000")
        code = pl.when(statistic.is_in(INSTANT_OR_MEAN)).then(code).otherwise(code + "_" + statistic)
    units = code.str.head(5).replace_strict({key: unit for key, unit in UNITS.items() if " as " in unit}, default=None)
    rows = table.rows.with_columns(code.alias("parameter_code"), unit_of_measure=pl.coalesce(units, "unit_of_measure"))
    keys = {
        "station": "monitoring_location_id",
        "parameter": "parameter_code",
        "value": "value",
        "unit": "unit_of_measure",
    }
    series = "time_series_id" if "time_series_id" in table.columns else None
    table = replace(table, rows=rows, defaults=keys | {"time": "time", "variables": PARAMETERS}, series=series)
    return _qualified(table, "value", "qualifier")


def adapt(table: Table, file: SourceFile) -> Table:
    if table.meanings("parameter_code"):
        return _adapt_long(table)
    table = replace(table, units={}, aliases={}, defaults={"station": "site_no", "variables": PARAMETERS})
    for header in table.columns:
        if value := VALUE_HEADER.fullmatch(header):
            alias = value[1] if (value[2] or "00000") in INSTANT_OR_MEAN else f"{value[1]}_{value[2]}"
            table.aliases.setdefault(alias, []).append(header)
            table.units |= {header: UNITS[value[1]]} if value[1] in UNITS else {}
            table = _qualified(table, header, f"{header}_cd")
    for zone in table.candidates(["tz_cd"]):
        time = table.column("datetime")
        if not table.text([time]).str.contains(r"Z$|[+-]\d\d:\d\d$").any():
            # R leaves the time off midnight.
            texts = table.text([time]).str.replace(r"^([\d-]{10})$", "${1} 00:00")
            table.rows = table.rows.with_columns(texts + offset_text(table, zone))
    return table
