"""Which frames a grid's files hold, and the interval that each covers."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from wqgeo.config.grids import Grid
from wqgeo.core.cache import cached_json
from wqgeo.core.errors import WqgeoError, located, reading
from wqgeo.core.fingerprints import file_signature, fingerprint
from wqgeo.core.steps import format_moment, parse_moment, parse_zone
from wqgeo.core.tasks import batches, run_tasks
from wqgeo.core.version import builder_digest
from wqgeo.sources.grids.formats import GridFile, Selection, grid_format
from wqgeo.sources.grids.periods import NO_TIME, intervals, running_totals, utc_shift
from wqgeo.sources.paths import SourceFile, time_in_name

FILES_PER_TASK = 128

Listing = np.ndarray  # a row for each frame of a file: its stamp, its two bounds and its issue time


@dataclass(frozen=True)
class Frames:
    """Frames in order of issue time, then time. Within one issue none overlap. Times are instants."""

    paths: np.ndarray
    signatures: np.ndarray
    positions: np.ndarray  # within the file
    starts: np.ndarray
    ends: np.ndarray
    issued: np.ndarray  # NO_TIME unless they are a weather forecast
    continues: np.ndarray  # a running total that includes the frame before it
    promised: np.ndarray  # the stamp in the name of a file that was not opened to list it, or NO_TIME

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: slice | np.ndarray) -> "Frames":
        return replace(self, **{name: column[index] for name, column in vars(self).items()})

    @property
    def identity(self) -> str:
        return fingerprint(
            list(dict.fromkeys(self.signatures)), self.positions, self.starts, self.ends, self.issued, self.continues
        )

    def overlapping(self, start: int, end: int) -> "Frames":
        """What is needed to know the values in [start, end)."""
        first, stop = int(np.searchsorted(self.ends, start, "right")), int(np.searchsorted(self.starts, end))
        return self[max(0, first - int(first < stop and self.continues[first])) : stop]


def stretches(labels: np.ndarray) -> list[slice]:
    """The runs of equal neighbours."""
    edges = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1), len(labels)]
    return [slice(first, stop) for first, stop in pairwise(edges)]


@contextmanager
def open_grid(path: Path, grid: Grid) -> Iterator[GridFile]:
    selection = Selection(grid.variable, grid.crs, grid.issued)
    with reading(path, "a grid"), closing(grid_format(path, grid.format)(path, selection)) as file:
        yield file


def _seconds(time: datetime | None) -> int:
    return int(time.replace(tzinfo=time.tzinfo or UTC).timestamp()) if time else NO_TIME


def _named_frame(file: SourceFile, grid: Grid) -> Listing:
    if not (named := file.time or time_in_name(file.path, grid.name_time)):
        usual = f" and its name is not like {grid.name_time[0]}" if grid.name_time else ""
        raise WqgeoError(
            f'{file.path} holds no time{usual}. Capture it from the name, as in "rain/{{time:%Y%m%d_%H%M}}.tif", '
            "or choose another `product`."
        )
    return np.array([[_seconds(named), NO_TIME, NO_TIME, _seconds(file.issued)]])


def _list_file(file: SourceFile, grid: Grid) -> Listing:
    with open_grid(file.path, grid) as opened:
        times = opened.times()
    if times is None:
        return _named_frame(file, grid)
    listing = np.full((len(times.stamps), 4), NO_TIME)
    listing[:, 0] = times.stamps
    listing[:, 1:3] = NO_TIME if times.bounds is None else times.bounds
    listing[:, 3] = _seconds(file.issued) if times.issued is None else times.issued
    return listing


def _names_suffice(files: Sequence[SourceFile], grid: Grid) -> bool:
    """Whether the names alone date the frames, which saves opening every file twice."""
    if not grid_format(files[0].path, grid.format).keeps_time:
        return True
    named = all(file.time or time_in_name(file.path, grid.name_time) for file in files)
    if not (named and isinstance(grid.interval, int) and grid.stamp and not grid.issued):
        return False
    for file in (files[0], files[len(files) // 2], files[-1]):
        stamps, starts, ends, _ = _list_file(file, grid).T
        if stamps.tolist() != [_named_frame(file, grid)[0, 0]] or ends[0] - starts[0] not in (0, grid.interval):
            return False
    return True


def require_stamp(file: GridFile, promised: int) -> None:
    """A file that was dated by its name must agree with it."""
    times = file.times()
    if times is not None and times.stamps.tolist() != [promised]:
        held = f"{len(times.stamps)} frames from {format_moment(times.stamps.min(), UTC)}"
        raise WqgeoError(f"holds {held}, unlike its name and the other files. Rename or remove it.", "frames_disagree")


def _list_batch(files: Sequence[SourceFile], grid: Grid) -> list[str]:
    """Listings as hexadecimal text, which loads from JSON far faster than lists of numbers."""
    with grid_format(files[0].path, grid.format).batch(files[0].path):
        return [_list_file(file, grid).astype("<i8").tobytes().hex() for file in files]


def _listings(files: Sequence[SourceFile], signatures: Sequence[str], grid: Grid, cache: Path) -> list[Listing]:
    """What each file holds. It is remembered until the file changes."""
    settings = fingerprint(builder_digest(), grid.variable, grid.format, grid.path, grid.issued, grid.name_time)
    with cached_json(cache, settings, signatures) as known:
        new = {signature: file for signature, file in zip(signatures, files, strict=True) if signature not in known}
        tasks = [partial(_list_batch, batch, grid) for batch in batches(list(new.values()), FILES_PER_TASK)]
        known.update(
            zip(
                new,
                (listing for batch in run_tasks(tasks, "Listing frames", 5e-4 * len(new)) for listing in batch),
                strict=True,
            )
        )
        return [np.frombuffer(bytes.fromhex(known[signature]), "<i8").reshape(-1, 4) for signature in signatures]


def _clock(grid: Grid, first: SourceFile, pipeline_zone: tzinfo) -> tzinfo:
    if first.time and first.time.tzinfo:
        return UTC
    if grid.timezone:
        return pipeline_zone if grid.timezone == "local" else parse_zone(grid.timezone)
    if not grid_format(first.path, grid.format).keeps_time and pipeline_zone.utcoffset(None) != UTC.utcoffset(None):
        raise WqgeoError(
            f"the time in the name of {first.path} has no time zone. Add `timezone`; satellite rain is in UTC."
        )
    return UTC


def list_frames(files: Sequence[SourceFile], grid: Grid, pipeline_zone: tzinfo, cache: Path) -> Frames:
    """Date the frames of a grid's files."""
    if not files:
        raise WqgeoError("the service has no frame in the cube's time. Check cube.start and cube.end.")
    signatures = [file_signature(file.path) for file in files]
    is_checked = grid_format(files[0].path, grid.format).keeps_time
    if by_name := _names_suffice(files, grid):
        listings = [_named_frame(file, grid) for file in files]
    else:
        listings = _listings(files, signatures, grid, cache)
    zone = _clock(grid, files[0], pipeline_zone)
    counts = np.array([len(listing) for listing in listings])
    if not counts.any():
        raise WqgeoError(f"{files[0].path} holds no frames. Check the download.")
    stamps, starts, ends, issued = np.concatenate(listings).T
    with located(files[0].path):
        starts, ends = intervals(stamps, starts, ends, grid)
        shift = utc_shift(starts, ends, zone)
    frames = Frames(
        np.repeat(np.array([file.path for file in files], dtype=object), counts),
        np.repeat(np.array(signatures, dtype=object), counts),
        np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts),
        starts,
        ends,
        issued,
        np.zeros(len(starts), bool),
        stamps if by_name and is_checked else np.full(len(starts), NO_TIME),
    )
    order = np.lexsort((starts, issued))
    order = order[ends[order] > issued[order]]  # a forecast's frame of lead zero covers nothing ahead
    frames, shift = frames[order], shift[order]
    if grid.accumulated:
        starts, continues = running_totals(frames.ends, frames.issued)
        frames = replace(frames, starts=starts, continues=continues)
    issued = frames.issued + shift * (frames.issued != NO_TIME)
    frames = replace(frames, starts=frames.starts + shift, ends=frames.ends + shift, issued=issued)
    return _checked(frames, grid, pipeline_zone)


def _checked(frames: Frames, grid: Grid, pipeline_zone: tzinfo) -> Frames:
    moments = frames.issued if grid.is_forecast else frames.starts
    start = parse_moment(grid.start, pipeline_zone) if grid.start else NO_TIME
    frames = frames[(moments >= start) & (moments < parse_moment(grid.end or "9999-01-01", pipeline_zone))]
    if not len(frames):
        raise WqgeoError("no frame lies between `start` and `end`. Widen them.")
    clashes = np.flatnonzero((frames.starts[1:] < frames.ends[:-1]) & (frames.issued[1:] == frames.issued[:-1]))
    if len(clashes):
        first = int(clashes[0])
        raise WqgeoError(
            f"two frames cover {format_moment(frames.starts[first + 1], UTC)}, in {frames.paths[first]} and "
            f"{frames.paths[first + 1]}. Check `interval`, or narrow `path` so that each period is read once.",
            "duplicates",
        )
    return frames
