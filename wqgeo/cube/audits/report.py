"""All the audits of a cube and its inputs."""

from collections import Counter, defaultdict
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
from wqgeo.sources.tables.placeholders import keep_without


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
    wanted = {measured.name for source in inputs.pipeline.observations for measured in source.measured}
    for name in sorted(wanted.difference(*(file.methods for file in inputs.files))):
        remedy = "Spell its parameter in `variables` as the files do."
        yield Finding("no_readings", "warning", name, "no file has a row of it.", remedy)
    if repeats.total():
        message = f"{repeats.total():,} readings repeat a station and time, and each counts once."
        yield Finding(
            "duplicates", "info", listing(+repeats, 3), message, "`duplicates` decides between values that differ."
        )
    for name, count in (+dropped).items():
        message = f"{count:,} cells hold a code or a word for no value, and count as missing."
        yield Finding("dropped_values", "info", name, message, "Nothing needs doing.")


def _audit_placeholders(inputs: Inputs) -> Iterator[Finding]:
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    for file in inputs.files:
        for column, codes in file.placeholders.items():
            found[column] |= dict.fromkeys(codes, file.origin)
    for column, origins in found.items():
        if origins:
            yield Finding(
                "placeholder_zeros",
                "warning",
                listing(dict.fromkeys(origins.values()), 3),
                f"every value is 0 where {column} is {listing(sorted(origins))}, so these may be no readings.",
                f"To leave them out, set `{keep_without(column, origins)}`.",
            )


def audit_cube(inputs: Inputs, path: Path) -> tuple[list[Finding], list[dict[str, Any]]]:
    """The findings, and the coverage of each variable at each station."""
    pipeline, cube = inputs.pipeline, open_cube(path, chunks=None)
    series = audit_series(cube, pipeline.zone)
    findings = [*_audit_files(inputs), *_audit_placeholders(inputs), *audit_stations(inputs), *series.findings()]
    for name, frames in inputs.frames.items():
        if name in cube and not pipeline.grids[name].is_forecast:
            findings += audit_frames(name, pipeline.grids[name], frames.overlapping(*span(inputs.axes)), pipeline.zone)
            findings += audit_catchments(name, cube, pipeline.zone)
    return findings, series.coverage
