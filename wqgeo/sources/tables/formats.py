"""Opening any table: first its container, then whatever is particular to its layout."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from wqgeo.config.observations import TableOptions
from wqgeo.core.errors import WqgeoError, suggestion
from wqgeo.core.registry import Registry
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.table import Table, folded

# A container yields a file's rows, in as many tables as keep memory bounded.
Container = Callable[[Path, TableOptions, Sequence[str]], Iterator[Table]]

_HERE = __package__
CONTAINERS: Registry[Container] = Registry(
    "table format",
    {
        "csv": f"{_HERE}.containers:read_text",
        "excel": f"{_HERE}.containers:read_excel",
        "parquet": f"{_HERE}.containers:read_parquet",
        "json": f"{_HERE}.containers:read_json",
        "netcdf": f"{_HERE}.netcdf:read_netcdf",
    },
)
SUFFIXES = {
    **dict.fromkeys((".csv", ".csvp", ".tsv", ".txt", ".dat", ".rdb"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".nc", ".nc4"), "netcdf"),
    ".json": "json",
}
OTHER_NAMES = {"rdb": "usgs", "usgs_rdb": "usgs", "xlsx": "excel", "ysi": "exo", "campbell": "toa5"}


@dataclass(frozen=True)
class Layout:
    adapter: str  # a function of a table and its file, in `layouts`
    signatures: tuple[str, ...]  # each is patterns, split by spaces, that must all match a folded header
    title: str = "(?!)"  # or this matches the text above the header
    hints: tuple[str, ...] = ()  # headers that mark the header row
    encoding: str | None = None


LAYOUTS = {
    "cnemc": Layout("cnemc:adapt", ("断面名称 监测时间",)),
    "wqp": Layout(
        "wqp:adapt",
        ("characteristicname", "resultcharacteristic"),
        hints=("CharacteristicName", "Result_Characteristic"),
    ),
    "usgs": Layout(
        "usgs:adapt",
        ("agencycd siteno datetime", "monitoringlocationid parametercode value unitofmeasure"),
        hints=("site_no",),
    ),
    "exo": Layout("loggers:adapt_exo", ("date(mmdd|ddmm)yyyy sitename",), "KOR ?E|Unit ID:", ("Site Name", "Site")),
    "toa5": Layout("loggers:adapt_toa5", (), "TOA5", ("RECORD",)),
    "hobo": Layout("loggers:adapt_hobo", (r"datetimegmt\d+",), hints=("#",)),
    "erddap": Layout("erddap:adapt", ("timeutc", ".+qcagg"), encoding="latin1"),
}


def container_of(path: Path) -> str | None:
    return next((SUFFIXES[suffix.lower()] for suffix in reversed(path.suffixes) if suffix.lower() in SUFFIXES), None)


def _layout_of(table: Table) -> Layout | None:
    headers = "\n".join(
        folded(name + table.units.get(name, "") if folded(name) == "time" else name) for name in table.columns
    )
    for layout in LAYOUTS.values():
        signatures = (signature.split() for signature in layout.signatures)
        if re.search(f'^"?(?:{layout.title})', table.preamble, re.MULTILINE | re.IGNORECASE) or any(
            all(re.search(f"^{pattern}$", headers, re.MULTILINE) for pattern in patterns) for patterns in signatures
        ):
            return layout
    return None


def read_tables(
    file: SourceFile, options: TableOptions, hints: Sequence[str], *, wordy: bool = False
) -> Iterator[Table]:
    """Read a file. `hints` are column names that it is expected to have; a `wordy` one may hold no number."""
    name = options.format and OTHER_NAMES.get(options.format.lower(), options.format.lower())
    if name and name not in (known := [*CONTAINERS.names, *LAYOUTS]):
        raise WqgeoError(f"unknown format '{name}'. {suggestion(name, known)}")
    declared = LAYOUTS.get(name or "")
    if declared and not options.encoding:
        options = options.model_copy(update={"encoding": declared.encoding})
    container = CONTAINERS.load(name if name and not declared else container_of(file.path) or "csv")
    for table in container(
        file.path, options, [*hints, *(hint for layout in LAYOUTS.values() for hint in layout.hints)]
    ):
        if table.rows.height or (wordy and table.subheaders):
            layout = declared or _layout_of(table)
            yield resolve_name(f"{_HERE}.layouts.{layout.adapter}")(table, file) if layout else table
