"""China's national table of automatic stations. Its times are Beijing time and have no year."""

import html
import re
from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from wqgeo.core.errors import WqgeoError
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.table import Table

COLUMNS = {
    "水温": "water_temperature",
    "pH": "ph",
    "溶解氧": "dissolved_oxygen",
    "电导率": "conductivity",
    "浊度": "turbidity",
    "高锰酸盐指数": "permanganate_index",
    "氨氮": "ammonia_nitrogen",
    "总磷": "total_phosphorus",
    "总氮": "total_nitrogen",
    "叶绿素α": "chlorophyll",
}
NORMAL = "正常"
MIN_SNAPSHOT_ROWS = 50


def cell_text(cell: object) -> str:
    """A cell of the JSON feed is HTML, whose tooltip holds the unrounded value."""
    text = "" if cell is None else str(cell)
    if "<" not in text:
        return text
    original = re.search(r"原始值[：:]([^'\"]+)", text)
    return original[1] if original else html.unescape(re.sub(r"</?[a-z][^>]*>", "", text))


def _saved_by(file: SourceFile) -> date:
    """The last day that a file can hold, from the last date or month in its path."""
    dates = re.findall(
        r"(?<!\d)(20\d\d)[-_./]?(0[1-9]|1[0-2])(?:[-_./]?([0-3]\d))?(?!\d)", "/".join(file.path.parts[-3:])
    )
    if not dates:
        raise WqgeoError(
            "its times have no year. Put the day or month on which it was saved in its name or folder, as "
            "2021-04 or 2021-04-05, or in a column headed file_date."
        )
    year, month, day = dates[-1]
    if day:
        return date(int(year), int(month), int(day))
    return (date(int(year), int(month), 28) + timedelta(4)).replace(day=1) - timedelta(1)


def adapt(table: Table, file: SourceFile) -> Table:
    time, name = table.column("监测时间"), table.column("断面名称")
    station = [*table.candidates(["省份"]), name]
    dated = table.candidates(["file_date"])
    rows = table.rows
    # A snapshot lists each station once, so a name that it repeats is another station.
    if rows.select(*station, *dated).n_unique() > 0.9 * rows.height >= MIN_SNAPSHOT_ROWS:
        number = pl.int_range(1, pl.len() + 1).over(*station, *dated)
        rows = rows.with_columns(
            pl.when(number > 1).then(pl.format("{} #{}", name, number)).otherwise(name).alias(name)
        )
    rows = rows.filter(pl.col(time).cast(pl.String).str.contains(r"\d"))
    # Rows under maintenance still carry numbers: zeros, or repeats of earlier readings.
    for status in table.candidates(["站点情况"]):
        rows = rows.filter(pl.col(status).is_null() | (pl.col(status) == NORMAL))
    stamp = pl.col(time).cast(pl.String)
    yearless = stamp.str.contains(r"^\d\d-\d\d ")
    if rows.select(yearless.any()).item():
        saved = (
            pl.col(dated[0]).cast(pl.String).str.head(10).str.to_date(strict=False)
            if dated
            else pl.lit(_saved_by(file))
        )
        # A stopped station keeps showing its last reading, which may be from the year before.
        latest = saved + timedelta(1)
        year = latest.dt.year() - (stamp.str.head(5) > latest.dt.strftime("%m-%d"))
        rows = rows.with_columns(
            pl.when(yearless).then(year.cast(pl.String) + "-" + stamp).otherwise(stamp).alias(time)
        )
    # Snapshots repeat a reading, sometimes revised, so the later one counts.
    defaults = {"station": station, "time": time, "timezone": "+08:00", "variables": COLUMNS, "duplicates": "last"}
    return replace(table, rows=rows, defaults=defaults)
