"""All the audits of a cube and its inputs."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wqgeo.core.errors import listing
from wqgeo.core.findings import Finding
from wqgeo.cube.assembly import Inputs
from wqgeo.cube.audits.grids import audit_catchments, audit_frames
from wqgeo.cube.audits.series import audit_series
from wqgeo.cube.audits.stations import audit_stations
from wqgeo.cube.layers import span
from wqgeo.cube.store import open_cube


def _audit_files(inputs: Inputs) -> Iterator[Finding]:
    rows: Counter[Path] = Counter()
    repeats: Counter[Path] = Counter()
    dropped: Counter[str] = Counter()
    for file in inputs.files:
        rows[file.origin] += file.rows
        repeats[file.origin] += file.repeats
        dropped.update(file.dropped)
    if empty := [origin for origin, count in rows.items() if not count]:
        yield Finding(
            "empty_file",
            "warning",
            listing(empty, 3),
            "no reading was found.",
            "Check the export, `variables` and `keep`.",
        )
    if repeats.total():
        message = f"{repeats.total():,} readings repeat a station and time, and each counts once."
        yield Finding(
            "duplicates", "info", listing(+repeats, 3), message, "`duplicates` decides between values that differ."
        )
    for name, count in (+dropped).items():
        message = f"{count:,} cells hold a code or a word for no value, and count as missing."
        yield Finding("dropped_values", "info", name, message, "Nothing needs doing.")


def audit_cube(inputs: Inputs, path: Path) -> tuple[list[Finding], list[dict[str, Any]]]:
    """The findings, and the coverage of each variable at each station."""
    pipeline, cube = inputs.pipeline, open_cube(path, chunks=None)
    series = audit_series(cube, pipeline.zone)
    findings = [*_audit_files(inputs), *audit_stations(inputs), *series.findings()]
    for name, frames in inputs.frames.items():
        if name in cube and not pipeline.grids[name].is_forecast:
            findings += audit_frames(name, pipeline.grids[name], frames.overlapping(*span(inputs.axes)), pipeline.zone)
            findings += audit_catchments(name, cube, pipeline.zone)
    return findings, series.coverage
