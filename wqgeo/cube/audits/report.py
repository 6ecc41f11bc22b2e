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
from wqgeo.cube.layers import span
from wqgeo.cube.store import open_cube
from wqgeo.sources.tables.table import folded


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
    alike = Counter(folded(station.id).lstrip("0") for station in inputs.stations)
    if twins := tuple(station.id for station in inputs.stations if alike[folded(station.id).lstrip("0")] > 1):
        message = f"{listing(twins)} are separate stations, but differ only in punctuation or leading zeros."
        yield Finding("similar_ids", "warning", "stations", message, "Spell each station one way.", twins)
    pipeline = inputs.pipeline
    unplaced = tuple(s.id for s in inputs.stations if not s.is_placed and s.id not in inputs.catchments)
    if unplaced and (pipeline.stations or pipeline.grids):
        place = str(pipeline.stations.path) if pipeline.stations else "stations"
        message = f"there is no position for {listing(unplaced)}."
        yield Finding("no_position", "warning", place, message, "Add it under the id that the readings use.", unplaced)


def audit_cube(inputs: Inputs, path: Path) -> tuple[list[Finding], list[dict[str, Any]]]:
    """The findings, and the coverage of each variable at each station."""
    pipeline, cube = inputs.pipeline, open_cube(path, chunks=None)
    series = audit_series(cube, pipeline.zone)
    findings = [*_audit_files(inputs), *series.findings()]
    for name, frames in inputs.frames.items():
        if name in cube and not pipeline.grids[name].is_forecast:
            findings += audit_frames(name, pipeline.grids[name], frames.overlapping(*span(inputs.axes)), pipeline.zone)
            findings += audit_catchments(name, cube, pipeline.zone)
    return findings, series.coverage
