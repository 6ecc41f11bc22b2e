"""Station files, parsed once into sorted Arrow files, so that a block reads only its own stretch."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from wqgeo.config.observations import Observations
from wqgeo.core.cache import cached_json
from wqgeo.core.errors import WqgeoError
from wqgeo.core.findings import Findings
from wqgeo.core.fingerprints import file_signature, fingerprint
from wqgeo.core.publishing import publishing_file
from wqgeo.core.steps import DAY
from wqgeo.core.tasks import run_tasks
from wqgeo.core.version import builder_digest
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.tables.readings import Readings, read_readings

PERIOD = 7 * DAY  # content is digested by period, so new rows leave the digests of old ones alone
SECONDS_PER_FILE = 0.008  # however small it is

# Rows are sorted by one number: the series in its high bits, and the start, shifted to be positive, in its low.
TIME_BITS = 39
TIME_SHIFT = 2 ** (TIME_BITS - 1)


@dataclass(frozen=True)
class StagedFile:
    """A piece of a station file, and what is known of it without reading it again."""

    origin: Path
    latency: int
    arrow: Path
    stations: list[str]
    methods: dict[str, str]
    units: dict[str, str]
    positions: dict[str, list[float]]
    dropped: dict[str, int]
    placeholders: dict[str, list[str]]
    duplicates: str
    rows: int
    repeats: int  # rows with the station, variable and time of another
    first: int
    end: int
    longest: int  # the longest time that one reading covers
    digests: dict[str, int]  # by period

    def periods(self, start: int, end: int) -> list[str]:
        """The periods that may hold readings which touch [start, end)."""
        if self.end <= start or self.first >= end:
            return []
        numbers = range((max(start, self.first) - self.longest) // PERIOD, (min(end, self.end) - 1) // PERIOD + 1)
        return [period for period in map(str, numbers) if period in self.digests]

    def read(self, start: int, end: int) -> dict[str, np.ndarray]:
        """The readings that may touch [start, end). `station` and `variable` index `stations` and `methods`."""
        with pa.memory_map(str(self.arrow)) as file:
            rows = pa.ipc.open_file(file).get_batch(0)
        columns = {name: rows[name].to_numpy() for name in rows.column_names}
        series = np.arange(len(self.methods) * len(self.stations), dtype=np.int32)
        origins = (series.astype(np.int64) << TIME_BITS) + TIME_SHIFT
        firsts, stops = (np.searchsorted(columns["key"], origins + time) for time in (start - self.longest, end))
        counts = stops - firsts
        index = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
        found = {name: column[index] for name, column in columns.items()}
        found["start"] = found.pop("key") - np.repeat(origins, counts)
        found["variable"], found["station"] = (
            np.repeat(part, counts) for part in np.divmod(series, len(self.stations))
        )
        return found | {"censored": found["censored"].view(bool)}


def _stage_piece(readings: Readings, arrow: Path) -> dict[str, Any]:
    rows = readings.rows
    series = rows["variable"].astype(np.int64) * len(readings.stations) + rows["station"]
    key = (series << TIME_BITS) + (rows["start"] + TIME_SHIFT)
    stored = pl.DataFrame({"key": key} | {name: rows[name] for name in ("length", "value", "flag", "censored", "line")})
    content = stored if readings.duplicates in ("first", "last") else stored.drop("line")
    first, end = (int(rows["start"].min()), int((rows["start"] + rows["length"].clip(1)).max())) if len(key) else (0, 0)
    digests = np.zeros(end // PERIOD - first // PERIOD + 1, np.uint64)
    np.add.at(digests, rows["start"] // PERIOD - first // PERIOD, content.hash_rows().to_numpy())

    table = (stored if stored["key"].is_sorted() else stored.sort("key", maintain_order=True)).rechunk().to_arrow()
    with publishing_file(arrow) as staging, pa.ipc.new_file(staging, table.schema) as file:
        file.write_table(table)
    return {
        **{name: value for name, value in vars(readings).items() if name != "rows"},
        "rows": len(key),
        "repeats": int((np.diff(table["key"].to_numpy()) == 0).sum()),
        "first": first,
        "end": end,
        "longest": int(rows["length"].max(initial=0)),
        "digests": {str(first // PERIOD + n): int(digests[n]) for n in np.flatnonzero(digests)},
    }


def _stage(file: SourceFile, source: Observations, zone: tzinfo, stem: Path) -> list[dict[str, Any]] | WqgeoError:
    """A mistake is returned, not raised, so that an audit sees them all and the good files stay parsed."""
    try:
        pieces = enumerate(read_readings(file, source, zone))
        staged = [_stage_piece(readings, Path(f"{stem}.{n}.arrow")) for n, readings in pieces]
        return staged or [_stage_piece(Readings(), Path(f"{stem}.0.arrow"))]
    except WqgeoError as error:
        return error


def stage_readings(
    sources: Sequence[tuple[Observations, Sequence[SourceFile]]], zone: tzinfo, folder: Path, findings: Findings
) -> list[StagedFile]:
    """Parse the files that are new or changed since the last build."""
    wanted: dict[str, tuple[SourceFile, Observations]] = {}
    for source, files in sources:
        settings = fingerprint(source.model_dump(exclude_unset=True), str(zone))
        wanted |= {fingerprint(settings, file_signature(file.path)): (file, source) for file in files}
    with cached_json(folder / "index.json", fingerprint(builder_digest(), pl.__version__), wanted) as known:
        present = {path.name for path in folder.glob("*.arrow")}
        whole = {key for key, pieces in known.items() if all(f"{key}.{n}.arrow" in present for n in range(len(pieces)))}
        new = [key for key in wanted if key not in whole]
        tasks = [partial(_stage, *wanted[key], zone, folder / key) for key in new]
        outcomes = dict(zip(new, run_tasks(tasks, "Reading station files", SECONDS_PER_FILE * len(new)), strict=True))
        known.update({key: pieces for key, pieces in outcomes.items() if isinstance(pieces, list)})
    for name in present:
        if name.partition(".")[0] not in known:
            (folder / name).unlink(missing_ok=True)
    for outcome in outcomes.values():
        if isinstance(outcome, WqgeoError):
            findings.error(outcome)
    return [
        StagedFile(file.path, source.latency, folder / f"{key}.{n}.arrow", **piece)
        for key, (file, source) in wanted.items()
        for n, piece in enumerate(known.get(key, []))
    ]
