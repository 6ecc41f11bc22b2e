"""Station files, parsed once into Parquet, so that a block reads only its own stretch of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from wqgeo.config.inputs import Observations
from wqgeo.core.cache import cached_json
from wqgeo.core.errors import located
from wqgeo.core.fingerprints import file_signature, fingerprint
from wqgeo.core.publishing import publishing_file
from wqgeo.core.steps import DAY
from wqgeo.core.tasks import run_tasks
from wqgeo.core.version import VERSION
from wqgeo.sources.paths import SourceFile, find_files
from wqgeo.sources.tables.readings import read_readings

PERIOD = 7 * DAY  # content is digested by period, so new rows leave the digests of old ones alone
ROWS_PER_GROUP = 16_384


@dataclass(frozen=True)
class StagedFile:
    """A station file's readings, and what is known of them without reading them again."""

    origin: Path
    source: Observations
    parquet: Path
    stations: list[str]  # the Parquet file's `station` and `variable` index these two lists
    variables: list[str]
    units: dict[str, str]
    first: int | None
    end: int | None
    longest: int  # the longest time that one reading covers
    digests: dict[str, int]  # by period

    def periods(self, start: int, end: int) -> list[str]:
        """The periods that may hold readings which touch [start, end)."""
        if self.first is None or self.end is None or self.end <= start or self.first >= end:
            return []
        numbers = range((start - self.longest) // PERIOD, (end - 1) // PERIOD + 1)
        return [period for period in map(str, numbers) if period in self.digests]

    def scan(self, start: int, end: int) -> pl.LazyFrame:
        rows = pl.scan_parquet(self.parquet, glob=False)
        return rows.filter(pl.col("start").is_between(start - self.longest, end, closed="left"))


def _stage(file: SourceFile, source: Observations, zone: tzinfo, parquet: Path) -> dict[str, Any]:
    readings = read_readings(file, source, zone)
    names = {"station": sorted(readings.stations), "variable": sorted({m.name for m in source.measured})}
    rows = readings.rows.with_columns(
        pl.col(column).cast(pl.Enum(values)).to_physical().cast(pl.UInt32) for column, values in names.items()
    ).sort("start", maintain_order=True)
    with publishing_file(parquet) as staging:
        rows.write_parquet(staging, compression="lz4", row_group_size=ROWS_PER_GROUP)
    content = rows if source.duplicates in ("first", "last") else rows.drop("line")
    digests = pl.DataFrame({"period": rows["start"] // PERIOD, "digest": content.hash_rows() // 2**24})
    return {
        "stations": names["station"],
        "variables": names["variable"],
        "units": readings.units,
        "first": rows["start"].min(),
        "end": (rows["start"] + rows["length"].clip(1)).max(),
        "longest": rows["length"].max() or 0,
        "digests": {str(period): digest for period, digest in digests.group_by("period").sum().iter_rows()},
    }


def stage_readings(sources: Sequence[Observations], zone: tzinfo, folder: Path) -> list[StagedFile]:
    """Parse the files that are new or changed since the last build."""
    wanted: dict[str, tuple[SourceFile, Observations]] = {}
    for index, source in enumerate(sources):
        with located(f"observations.{index}"):
            settings = fingerprint(source.model_dump(), str(zone))
            wanted |= {fingerprint(settings, file_signature(f.path)): (f, source) for f in find_files(source.path)}
    parquet = {key: folder / f"{key}.parquet" for key in wanted}
    with cached_json(folder / "index.json", fingerprint(VERSION, pl.__version__)) as known:
        new = [key for key in wanted if key not in known or not parquet[key].exists()]
        tasks = [partial(_stage, *wanted[key], zone, parquet[key]) for key in new]
        known.update(zip(new, run_tasks(tasks, "Reading station files"), strict=True))
        for key in known.keys() - wanted.keys():
            del known[key]
            (folder / f"{key}.parquet").unlink(missing_ok=True)
    return [StagedFile(file.path, source, parquet[key], **known[key]) for key, (file, source) in wanted.items()]
