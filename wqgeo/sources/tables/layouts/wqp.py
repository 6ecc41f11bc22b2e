"""The Water Quality Portal's results, in its legacy and WQX 3.0 vocabularies."""

from dataclasses import replace

import polars as pl

from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.layouts.zones import offset_text
from wqgeo.sources.tables.table import Table

HEADERS = {
    "site": ("MonitoringLocationIdentifier", "Location_Identifier"),
    "date": ("ActivityStartDate", "Activity_StartDate"),
    "clock": ("ActivityStartTime/Time", "Activity_StartTime"),
    "zone": ("ActivityStartTime/TimeZoneCode", "Activity_StartTimeZone"),
    "activity": ("ActivityTypeCode", "Activity_TypeCode"),
    "medium": ("ActivityMediaName", "Activity_Media"),
    "status": ("ResultStatusIdentifier", "Result_MeasureStatusIdentifier"),
    "name": ("CharacteristicName", "Result_Characteristic"),
    "fraction": ("ResultSampleFractionText", "Result_SampleFraction"),
    "value": ("ResultMeasureValue", "Result_Measure"),
    "unit": ("ResultMeasure/MeasureUnitCode", "Result_MeasureUnit"),
    "condition": ("ResultDetectionConditionText", "Result_ResultDetectionCondition"),
    "limit": ("DetectionQuantitationLimitMeasure/MeasureValue", "DetectionLimit_MeasureA"),
    "limit_unit": ("DetectionQuantitationLimitMeasure/MeasureUnitCode", "DetectionLimit_MeasureUnitA"),
    "form": ("MethodSpeciationName", "MethodSpecificationName", "Result_MethodSpeciation"),
    "depth": ("ActivityDepthHeightMeasure/MeasureValue", "Activity_DepthHeightMeasure"),
    "depth_unit": ("ActivityDepthHeightMeasure/MeasureUnitCode", "Activity_DepthHeightMeasureUnit"),
}
CHARACTERISTICS = {
    "Dissolved oxygen (DO)": "dissolved_oxygen",
    "Temperature, water": "water_temperature",
    "pH": "ph",
    "Specific conductance": "conductivity",
    "Turbidity": "turbidity",
    "Salinity": "salinity",
    "Chlorophyll a": "chlorophyll",
    "Ammonia and ammonium [Dissolved]": "ammonia_nitrogen",
    "Nitrate [Dissolved]": "nitrate",
    "Nitrogen, mixed forms (NH3), (NH4), organic, (NO2) and (NO3) [Total]": "total_nitrogen",
    "Phosphorus [Total]": "total_phosphorus",
}
# Filtering a sample does not change these, so their fraction is ignored.
WHOLE_WATER = "(?i)^(dissolved oxygen|temperature|ph$|specific conductance|conductivity|turbidity|salinity|chlorophyll)"
METRES = {"ft": 0.3048, "feet": 0.3048, "in": 0.0254, "cm": 0.01}


def adapt(table: Table, file: SourceFile) -> Table:
    found = {key: next(iter(table.candidates(names)), None) for key, names in HEADERS.items()}
    for key in ("site", "date", "name", "value"):
        found[key] = found[key] or table.column(HEADERS[key][0])
    cell = {key: pl.col(header).cast(pl.String) if header else pl.lit(None, pl.String) for key, header in found.items()}

    def says(key: str, words: str) -> pl.Expr:
        return cell[key].str.normalize("NFKC").str.contains(f"(?i){words}").fill_null(False)

    is_sample = ~says("activity", "quality control") & ~says("status", "rejected")
    rows = table.rows.filter(is_sample & (cell["medium"].is_null() | says("medium", "^water")))
    # An empty result with a limit but no such condition is a lost sample, not a non-detect.
    sign = (
        pl.when(says("condition", "not detected|below"))
        .then(pl.lit("<"))
        .when(says("condition", "above"))
        .then(pl.lit(">"))
    )
    censored = sign.is_not_null() & cell["limit"].is_not_null()
    unit = pl.when(censored).then(cell["limit_unit"]).otherwise(cell["unit"])
    unit = pl.when(says("form", "^as") & ~unit.str.contains(" as")).then(unit + " " + cell["form"]).otherwise(unit)
    fraction = cell["fraction"].str.replace("(?i)^unfiltered.*", "Total").str.replace("(?i)^filtered.*", "Dissolved")
    whole = cell["fraction"].is_null() | cell["name"].str.contains(WHOLE_WATER)
    offset = offset_text(Table(rows), found["zone"]) if found["zone"] else pl.lit("")
    rows = rows.with_columns(
        wqp_parameter=pl.when(whole).then(cell["name"]).otherwise(cell["name"] + " [" + fraction + "]"),
        wqp_value=pl.when(censored).then(sign + cell["limit"]).otherwise(cell["value"]),
        wqp_unit=unit,
        wqp_time=pl.coalesce(cell["date"] + " " + cell["clock"] + offset, cell["date"]),
        wqp_depth=cell["depth"].cast(pl.Float64, strict=False) * cell["depth_unit"].replace_strict(METRES, default=1.0),
    )
    # One result is often reported twice: as N and as NO3, or as oxygen in mg/L and in percent.
    as_element = pl.col("wqp_unit").str.contains(r"(?i)as ?[NP]$").fill_null(False)
    twin = ~as_element & as_element.any().over(found["site"], "wqp_time", "wqp_parameter")
    saturation = says("name", "^dissolved oxygen \\(") & says("unit", "%")
    defaults = {"station": found["site"], "time": "wqp_time", "variables": CHARACTERISTICS, "duplicates": "mean"}
    defaults |= {"parameter": "wqp_parameter", "value": "wqp_value", "unit": "wqp_unit"}
    return replace(table, rows=rows.filter(~twin & ~saturation), defaults=defaults, depth="wqp_depth", mixes_dates=True)
