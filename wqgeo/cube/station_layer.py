"""Readings into steps. Every step is computed from the readings themselves, never from a shorter step."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil, log2

import numpy as np

from wqgeo.config.thresholds import Limits
from wqgeo.core.errors import WqgeoError
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.flags import FAIL, FLAG_ATTRIBUTES, MISSING
from wqgeo.core.limits import MAX_STATION_VALUES
from wqgeo.core.steps import TimeAxis
from wqgeo.core.units import conversion
from wqgeo.core.variables import describe
from wqgeo.cube.layers import (
    Array,
    Axes,
    Block,
    BlockValues,
    Layer,
    base_axis,
    delay_array,
    refuse_size,
    span,
    time_layer,
)
from wqgeo.cube.quality import HISTORY, flag_readings
from wqgeo.cube.readings import Series, gather
from wqgeo.cube.staging import StagedFile

CELL_METHODS = {"mean": "mean", "sum": "sum", "min": "minimum", "max": "maximum"}


def aggregate(
    series: Series, flags: np.ndarray, latency: np.ndarray, axis: TimeAxis, stations: int, method: str
) -> dict[str, np.ndarray]:
    """The ``(time, station)`` value, flag, count and delay, keyed by the suffix of the array's name.

    A reading belongs to the step that holds the middle of its interval. A sum is shared out by
    overlap instead, and a step that its readings do not wholly cover is NaN.
    """
    if method == "sum":
        index, rows, seconds = axis.overlaps(series.start, series.start + series.length)
    else:
        rows = axis.row(series.start + series.length // 2)
        index = np.flatnonzero((rows >= 0) & (rows < axis.length))
        rows = rows[index]
    size = axis.length * stations
    cells = rows * stations + series.station[index]
    flag = np.full(size, MISSING, np.uint8)
    accepted = flags[index] != FAIL
    if not accepted.all():
        flag[cells[~accepted]] = FAIL
        index, rows, cells = index[accepted], rows[accepted], cells[accepted]

    count = np.bincount(cells, minlength=size)
    values = series.value[index]
    value: np.ndarray
    if method == "sum":
        seconds = seconds[accepted]
        value = np.bincount(cells, values * seconds / series.length[index], size)
        covered = np.bincount(cells, seconds, size)
        _refuse_overlap(covered > axis.step)
        count[covered < axis.step] = 0
    elif method == "mean":
        value = np.bincount(cells, values, size) / np.maximum(count, 1)
    else:
        value = np.full(size, np.inf if method == "min" else -np.inf)
        (np.minimum if method == "min" else np.maximum).at(value, cells, values)

    worst, delay = np.zeros(size, np.uint8), np.zeros(size, np.int64)
    np.maximum.at(worst, cells, flags[index])
    if latency.any() or series.length.any():
        overhang = series.start[index] + series.length[index] - axis.instant(rows + 1)
        np.maximum.at(delay, cells, np.maximum(overhang, 0) + latency[series.file[index]])
    present = count > 0
    arrays = {
        "": np.where(present, value, np.nan),
        "_flag": np.where(present, worst, flag),
        "_count": count,
        "_censored": np.bincount(cells[series.censored[index]], minlength=size) * present,
        "_delay": delay * present,
    }
    return {suffix: array.reshape(axis.length, stations) for suffix, array in arrays.items()}


def _refuse_overlap(overfull: np.ndarray) -> None:
    if overfull.any():
        raise WqgeoError("summed readings overlap in time, so some would count twice. Shorten their `interval`.")


def _compute(
    files: Sequence[StagedFile],
    columns: Mapping[str, int],
    methods: Mapping[str, str],
    quality: Mapping[str, Limits] | None,
    axes: Axes,
) -> BlockValues:
    block: BlockValues = {step: {} for step in axes}
    latency = np.array([file.latency for file in files])
    (start, end), stations = span(axes), max(columns.values()) + 1
    for name, series in gather(files, columns, start - HISTORY, end).items():
        flags = flag_readings(name, series, quality, methods[name])
        for step, axis in axes.items():
            arrays = aggregate(series, flags, latency, axis, stations, methods[name])
            block[step] |= {name + suffix: array for suffix, array in arrays.items()}
    return block


def _units(name: str, files: Sequence[StagedFile]) -> str | None:
    stated = {file.units[name]: file.origin for file in files if name in file.units}
    first = describe(name).units or next(iter(stated), None)
    for units, origin in stated.items():
        if first and units != first and conversion(units, first) != (1.0, 0.0):
            raise WqgeoError(
                f"{name} is in {units} in {origin}, but in {first} in {stated[first]}. Give the two different names."
            )
    return first


def station_layer(
    files: Sequence[StagedFile], columns: Mapping[str, int], quality: Mapping[str, Limits] | None, axes: Axes
) -> Layer:
    """All station variables. `columns` gives the position of each id that the files use."""
    methods: dict[str, str] = {}
    for name, method in sorted(pair for file in files for pair in file.methods.items()):
        if methods.setdefault(name, method) != method:
            raise WqgeoError(f"observations: {name} has two kinds of `aggregate` ({methods[name]}, {method}). Use one.")

    shape = {"station": max(columns.values()) + 1}
    base, filled = base_axis(axes), [file for file in files if file.rows]
    sizes = {"steps": base.length, "stations": shape["station"], "variables": len(methods)}
    refuse_size("cube", sizes, MAX_STATION_VALUES, "Use a longer step, or set cube.start and cube.end.")
    arrays = []
    for name, method in methods.items():
        attributes = {
            "long_name": describe(name).label,
            "cell_methods": f"time: {CELL_METHODS[method]}",
            "ancillary_variables": f"{name}_flag {name}_count {name}_censored {name}_delay",
        }
        arrays += [
            Array(
                name,
                shape,
                attributes=attributes | ({"units": units} if (units := _units(name, files)) else {}),
            ),
            Array(f"{name}_flag", shape, "uint8", MISSING, FLAG_ATTRIBUTES),
            Array(f"{name}_count", shape, "int32", 0, {"long_name": "accepted readings in the step"}),
            Array(f"{name}_censored", shape, "int32", 0, {"long_name": "those beyond a detection limit"}),
            delay_array(name, shape),
        ]
    settings = fingerprint(
        columns, methods, quality and {name: limits.model_dump() for name, limits in quality.items()}
    )
    headers = [fingerprint(file.stations, list(file.methods), file.duplicates, file.latency) for file in filled]
    firsts, ends = np.array([(file.first, file.end) for file in filled]).T

    def plan(parts: Axes) -> Block:
        start, end = span(parts)
        near = np.flatnonzero((ends > start - HISTORY) & (firsts < end)).tolist()
        periods = {index: found for index in near if (found := filled[index].periods(start - HISTORY, end))}
        content = [(headers[index], [filled[index].digests[period] for period in periods[index]]) for index in periods]
        compute = partial(_compute, [filled[index] for index in periods], columns, methods, quality, parts)
        return Block(fingerprint(settings, content), compute)

    # A block holds its readings too. Their number is rounded so coarsely that new rows seldom move the blocks.
    density = sum(file.rows for file in filled) / max(1, (ends.max() - firsts.min()) / base.step)
    values_per_step = max(2 * shape["station"] * len(methods), 2 ** ceil(log2(2 * density)))
    return time_layer("(stations)", arrays, {}, axes, int(values_per_step), plan, HISTORY)
