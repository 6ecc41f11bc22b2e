"""One variable's readings over a stretch of time, gathered from all files, each time and station once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC

import numpy as np

from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import format_moment
from wqgeo.cube.staging import StagedFile


@dataclass(frozen=True)
class Series:
    """Readings in order of station, then time. `station` and `file` are positions in their lists."""

    station: np.ndarray
    start: np.ndarray
    length: np.ndarray
    value: np.ndarray
    flag: np.ndarray  # the provider's
    censored: np.ndarray
    line: np.ndarray
    file: np.ndarray

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, index: np.ndarray) -> "Series":
        return replace(self, **{name: column[index] for name, column in vars(self).items()})


def gather(files: Sequence[StagedFile], columns: Mapping[str, int], start: int, end: int) -> dict[str, Series]:
    """The readings that may touch [start, end), by variable. `columns` gives each station id's position."""
    if not files:
        return {}
    names = sorted({name for file in files for name in file.methods})
    parts = []
    for number, file in enumerate(files):
        part = file.read(start, end)
        part["station"] = np.array([columns[station] for station in file.stations], np.int32)[part["station"]]
        part["variable"] = np.array([names.index(name) for name in file.methods], np.int16)[part["variable"]]
        parts.append(part | {"file": np.full(len(part["start"]), number, np.int32)})
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    variable = found.pop("variable")
    everything = Series(**found)
    gathered = {}
    for index, name in enumerate(names):
        series = everything[np.flatnonzero(variable == index)] if len(names) > 1 else everything
        if len(series):
            key = series.station.astype(np.int64) * 2**40 + series.start
            if (np.diff(key) < 0).any():
                series = series[np.argsort(key, kind="stable")]
            gathered[name] = _without_duplicates(name, series, files)
    return gathered


def _without_duplicates(name: str, series: Series, files: Sequence[StagedFile]) -> Series:
    repeats = (np.diff(series.start) == 0) & (np.diff(series.station) == 0)
    if not repeats.any():
        return series
    firsts = np.flatnonzero(np.concatenate([[True], ~repeats]))
    lasts = np.append(firsts[1:], len(series)) - 1
    lowest, highest = (extreme.reduceat(series.value, firsts) for extreme in (np.minimum, np.maximum))
    # The entry that is listed later in the pipeline decides.
    policy = np.array([file.duplicates for file in files])[series.file[lasts]]
    if len(clashes := np.flatnonzero(~np.isclose(lowest, highest, rtol=1e-9, atol=0) & (policy == "error"))):
        group = series[np.arange(firsts[clashes[0]], lasts[clashes[0]] + 1)]
        places = [
            f"{files[group.file[row]].origin}, line {group.line[row]} ({group.value[row]:g})"
            for row in sorted((group.value.argmin(), group.value.argmax()))
        ]
        raise WqgeoError(
            f"{places[0]}: one station has two values of {name} at {format_moment(group.start[0], UTC)}; the other "
            f"is {places[1]}. If they are different depths or sensors, choose with `depth` or `keep`; otherwise set "
            "`duplicates` to last, first or mean.",
            "duplicates",
        )
    means = np.add.reduceat(series.value, firsts) / (lasts - firsts + 1)
    chosen = series[np.where(policy == "first", firsts, lasts)]
    return replace(chosen, value=np.where(policy == "mean", means, chosen.value))
