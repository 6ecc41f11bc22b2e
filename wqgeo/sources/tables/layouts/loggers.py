"""Sonde and logger exports."""

import re
from dataclasses import replace

from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.table import Table

# Plain `Cond` is not corrected to 25 °C, and the RFU, % and mV columns are other quantities.
EXO_COLUMNS = {
    **dict.fromkeys(("ODO mg/L", "DO mg/L"), "dissolved_oxygen"),
    **dict.fromkeys(("Temp °C", "Temp °F", "°C", "°F"), "water_temperature"),
    **dict.fromkeys(("SpCond µS/cm", "SpCond mS/cm", "SPC-uS/cm", "SPC-mS/cm"), "conductivity"),
    **dict.fromkeys(("Turbidity FNU", "Turbidity NTU", "FNU", "NTU"), "turbidity"),
    **dict.fromkeys(("Sal psu", "SAL-PSU", "SAL-ppt"), "salinity"),
    **dict.fromkeys(("Chlorophyll ug/L", "Chlorophyll µg/L", "Chl ug/L"), "chlorophyll"),
    "pH": "ph",
}
HOBO_COLUMNS = {"Temp": "water_temperature", "DO conc": "dissolved_oxygen"}


def adapt_exo(table: Table, file: SourceFile) -> Table:
    """YSI's KOR software and handheld. Neither records a time zone."""
    return replace(table, defaults={"variables": EXO_COLUMNS})


def adapt_toa5(table: Table, file: SourceFile) -> Table:
    """Campbell's TOA5. The programmer chooses the names, and no time zone is recorded."""
    processing = table.subheaders[-1] if table.subheaders else {}
    summaries = frozenset(name for name, kind in processing.items() if kind.lower() in ("avg", "tot", "min", "max"))
    time = (table.candidates(["timestamp", "tmstamp"]) or table.columns)[0]
    return replace(table, defaults={"time": time, "missing": "7999"}, period_ends=summaries)


def adapt_hobo(table: Table, file: SourceFile) -> Table:
    """Onset's HOBOware, whose headers carry a fixed offset, units and serial numbers."""
    table = replace(table, units={}, aliases={}, defaults={"variables": HOBO_COLUMNS})
    for header in table.columns:
        if offset := re.match(r"(?i)Date Time, (GMT\s*[+-]\d\d:\d\d)", header):
            table.defaults |= {"time": header, "timezone": offset[1]}
            # Only the US setting writes a two-digit year with AM and PM, so the month is first.
            if re.fullmatch(r"\d\d/\d\d/\d\d [\d:]+ [AP]M", str(table.rows[header].drop_nulls().first())):
                table.defaults["time_format"] = "%m/%d/%y %I:%M:%S %p"
        elif named := re.match(r"([^,(]+), ([^(]+?)\s*([(（]|$)", header):
            table.units[header] = named[2]
            table.aliases.setdefault(named[1], []).append(header)
    return table
