"""Which frames a grid's files hold, and the interval that each covers."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from wqgeo.config.inputs import Grid
from wqgeo.core.cache import cached_json
from wqgeo.core.errors import WqgeoError, located, reading
from wqgeo.core.fingerprints import file_signature, fingerprint
from wqgeo.core.steps import DAY, format_moment, parse_moment, parse_zone, standard_offset
from wqgeo.core.tasks import batches, run_tasks
from wqgeo.sources.grids.formats import GridFile, grid_format
from wqgeo.sources.paths import SourceFile, find_files

FILES_PER_TASK = 64


@dataclass(frozen=True)
class Frames:
    """Frames in time order, none overlapping. Times are instants."""

    paths: np.ndarray
    signatures: np.ndarray
    positions: np.ndarray  # within the file
    starts: np.ndarray
    ends: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: slice | np.ndarray) -> "Frames":
        return replace(self, **{name: column[index] for name, column in vars(self).items()})

    def overlapping(self, start: int, end: int) -> "Frames":
        return self[np.searchsorted(self.ends, start, "right") : np.searchsorted(self.starts, end)]


@contextmanager
def open_grid(path: Path, grid: Grid) -> Iterator[GridFile]:
    with (
        reading(path, "a grid"),
        closing(grid_format(path, grid.format)(path, grid.variable, grid.crs)) as file,
    ):
        yield file


def _written_times(file: SourceFile, grid: Grid) -> list[list[int]]:
    """For each frame: its stamp, or its stamp and bounds, as the file writes them."""
    times = None
    if grid_format(file.path, grid.format).keeps_time:
        with open_grid(file.path, grid) as opened:
            times = opened.times()
    if file.time and (times is None or (len(times[0]) == 1 and times[1] is None)):
        return [[int(file.time.replace(tzinfo=file.time.tzinfo or UTC).timestamp())]]
    if times is None:
        raise WqgeoError(f'{file.path} holds no time. Capture it from the name, as in "rain/{{time:%Y%m%d_%H%M}}.tif".')
    return np.column_stack([part for part in times if part is not None]).tolist()


def _list_batch(files: list[SourceFile], grid: Grid) -> list[list[list[int]]]:
    return [_written_times(file, grid) for file in files]


def _intervals(written: np.ndarray, bounded: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Starts and ends on the files' own clock. Their length never comes from the spacing of the stamps."""
    stamps, starts, ends = written.T.copy()
    ends += (ends - starts) % 60 == 59  # some products end an hour at hh:59:59
    bounded = bounded & (ends > starts) & (grid.interval is None or grid.stamp is None)
    if grid.interval:
        bounded &= ends - starts == grid.interval
    if bounded.all():
        return starts, ends
    names_days = grid.interval and grid.interval % DAY == 0 and not (stamps % DAY).any()
    if not grid.interval or not (grid.stamp or names_days):
        keys = ["`interval` (such as 30min or 1D)"] * (not grid.interval) + ["`stamp` (start or end)"] * (
            not grid.stamp
        )
        raise WqgeoError(f"the files do not say what period each frame covers. Add {' and '.join(keys)}.")
    first = stamps - (grid.interval if grid.stamp == "end" else 0)
    return np.where(bounded, starts, first), np.where(bounded, ends, first + grid.interval)


def _to_utc(starts: np.ndarray, ends: np.ndarray, zone: tzinfo) -> tuple[np.ndarray, np.ndarray]:
    if zone.utcoffset(None) is not None or not ((ends - starts) % DAY).any():
        return starts - standard_offset(zone), ends - standard_offset(zone)
    local = pd.DatetimeIndex(starts.astype("datetime64[s]"))
    instants = local.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    if instants.hasnans:
        raise WqgeoError(
            f"{local[instants.isna()][0]} is skipped or repeated by summer time in {zone}. "
            "Set `timezone` to the fixed offset that the files use."
        )
    shift = instants.to_numpy("datetime64[s]").astype(np.int64) - starts
    return starts + shift, ends + shift


def list_frames(grid: Grid, pipeline_zone: tzinfo, cache: Path) -> Frames:
    """Find a grid's files and date their frames. What a file holds is remembered in `cache` until it changes."""
    files = find_files(grid.path)
    named = files[0].time is not None and not grid_format(files[0].path, grid.format).keeps_time
    has_offset = files[0].time is not None and files[0].time.tzinfo is not None
    if named and not has_offset and grid.timezone is None and pipeline_zone.utcoffset(None) != UTC.utcoffset(None):
        raise WqgeoError(
            f"the time in the name of {files[0].path} has no time zone. Add `timezone`; satellite rain is in UTC."
        )

    signatures = [file_signature(file.path) for file in files]
    if named:
        listed = _list_batch(files, grid)
    else:
        with cached_json(cache, fingerprint(grid.variable, grid.format, grid.path)) as known:
            new = [
                (signature, file) for signature, file in zip(signatures, files, strict=True) if signature not in known
            ]
            tasks = [partial(_list_batch, [file for _, file in batch], grid) for batch in batches(new, FILES_PER_TASK)]
            results = [times for batch in run_tasks(tasks, "Listing frames") for times in batch]
            known.update(zip((signature for signature, _ in new), results, strict=True))
            listed = [known[signature] for signature in signatures]
            for signature in known.keys() - set(signatures):
                del known[signature]

    counts = [len(times) for times in listed]
    if not sum(counts):
        raise WqgeoError(f"{files[0].path} holds no frames. Check the download.")
    bounded = np.array([len(frame) == 3 for times in listed for frame in times])
    written = np.array([frame if len(frame) == 3 else frame * 3 for times in listed for frame in times])
    with located(files[0].path):
        starts, ends = _intervals(written, bounded, grid)
        if grid.timezone and not has_offset:
            starts, ends = _to_utc(starts, ends, parse_zone(grid.timezone))
    frames = Frames(
        np.repeat(np.array([file.path for file in files], dtype=object), counts),
        np.repeat(np.array(signatures, dtype=object), counts),
        np.concatenate([np.arange(count) for count in counts]),
        starts,
        ends,
    )[np.argsort(starts, kind="stable")]
    if grid.start:
        frames = frames[frames.starts >= parse_moment(grid.start, pipeline_zone)]
    if grid.end:
        frames = frames[frames.starts < parse_moment(grid.end, pipeline_zone)]
    if not len(frames):
        raise WqgeoError("no frame lies between `start` and `end`. Widen them.")
    if len(clashes := np.flatnonzero(frames.starts[1:] < frames.ends[:-1])):
        first = int(clashes[0])
        raise WqgeoError(
            f"two frames cover {format_moment(frames.starts[first + 1], UTC)}, in {frames.paths[first]} and "
            f"{frames.paths[first + 1]}. Check `interval`, or narrow `path` so that each period is read once."
        )
    return frames
