"""Readings from ERDDAP's tabledap."""

import json
import re
import time
from pathlib import Path

import requests

from wqgeo.config.observations import Observations, StationKey
from wqgeo.core.errors import WqgeoError
from wqgeo.core.flags import code_for
from wqgeo.core.steps import HOUR
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.services.downloads import download_periods, end_of_this_month, fetch, iso
from wqgeo.sources.services.erddap import Dataset, Entry, TooMuchData, csv_bytes, csv_rows
from wqgeo.sources.tables.layouts.erddap import STANDARD_NAMES


def _constraint(key: str, value: str, dataset: Dataset, entries: dict[str, Entry]) -> str:
    """`key` is a variable, with an operator unless it is `=`."""
    name = key.rstrip("=!<>~ ")
    operator = key.removeprefix(name).strip() or "="
    is_text = dataset.require(name, entries).data_type in ("String", "char") or operator == "=~"
    return f"&{name}{operator}{json.dumps(value, ensure_ascii=False) if is_text else value}"


def _flag_codes(name: str, entries: dict[str, Entry]) -> tuple[str, dict[float, int]] | None:
    """A variable's overall quality flag, and the QARTOD code for each of its values."""
    for flag in (f"{name}_qc_agg", f"{name}_qc", *entries[name].attributes.get("ancillary_variables", "").split()):
        attributes = entries[flag].attributes if flag in entries and not flag.endswith("_tests") else {}
        if "flag_values" in attributes and "flag_meanings" in attributes:
            values = map(float, re.findall(r"-?\d+", attributes["flag_values"]))
            return flag, dict(zip(values, map(code_for, attributes["flag_meanings"].split()), strict=False))
    return None


def download_table(
    source: Observations, start: int | None, end: int | None, downloads: Path
) -> tuple[Observations, list[SourceFile]]:
    """Fetch the source's readings, and return how to read the files."""
    service = source.erddap
    assert service is not None
    with requests.Session() as session:
        dataset = Dataset(service, session, downloads)
        entries = dataset.entries()
        variables = list(source.variables) or [name for name in STANDARD_NAMES if name in entries]
        for name in ("time", *variables, *source.station.columns):
            dataset.require(name, entries)
        identifiers = [name for name, entry in entries.items() if entry.attributes.get("cf_role") == "timeseries_id"]
        stations = source.station.columns or identifiers or [name for name in ("station",) if name in entries]
        flags = {name: found for name in variables if (found := _flag_codes(name, entries))}
        extras = ["longitude", "latitude", "depth", "z", *re.findall(r"\w+", source.keep or "")]
        extras += [*(measured.flag or "" for measured in source.measured), *(flag for flag, _ in flags.values())]
        columns = list(dict.fromkeys(["time", *stations, *variables, *(name for name in extras if name in entries)]))
        query = ",".join(columns) + "".join(
            _constraint(*pair, dataset, entries) for pair in service.constraints.items()
        )

        def rows_between(first: int, stop: int) -> list[list[str]]:
            try:
                return fetch(
                    session, dataset.url("tabledap", "csv", f"{query}&time>={iso(first)}&time<{iso(stop)}"), csv_rows
                )
            except TooMuchData:
                if stop - first <= HOUR:
                    raise
                earlier, later = rows_between(first, (first + stop) // 2), rows_between((first + stop) // 2, stop)
                return earlier + later[2:] if earlier else later

        def download(first: int, stop: int) -> bytes:
            rows = rows_between(first, stop)
            for name, (flag, codes) in flags.items() if rows else ():
                if flag != f"{name}_qc_agg":  # another scheme, translated
                    column = rows[0].index(flag)
                    translated = [
                        f"{name}_qc_agg",
                        "",
                        *(str(codes.get(float(row[column] or "nan"), "")) for row in rows[2:]),
                    ]
                    rows = [[*row, cell] for row, cell in zip(rows, translated, strict=True)]
            return csv_bytes(rows)

        span = entries["time"].range
        if start is None and span is None:
            raise WqgeoError(
                f"{service.dataset} does not say when it begins. Set cube.start, or `start` under `erddap`."
            )
        start = max(int(bound) for bound in (start, span and span[0]) if bound is not None)
        # A dataset that ended long ago needs no requests for the years since.
        last = int(span[1]) + 1 if span and span[1] + service.settles_after < time.time() else end_of_this_month()
        wanted = (start, min(end or last, last))
        files = download_periods(dataset.folder(query), ".csv", service, wanted, download, whole_years=True)

    station = (
        source.station if source.station.id else StationKey(columns=stations, id=None if stations else service.dataset)
    )
    return source.model_copy(
        update={"format": "erddap", "encoding": "utf-8", "time": ["time"], "station": station}
    ), files
