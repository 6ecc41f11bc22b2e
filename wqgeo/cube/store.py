"""The Zarr store. There is no append path: each build is a new generation that reuses unchanged chunks."""

import json
import os
import re
import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.errors import GroupNotFoundError, ZarrUserWarning

from wqgeo.core.errors import WqgeoError, listing, reading
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.forecasts import TIME_ENCODING
from wqgeo.core.limits import SPARE_DISK_BYTES
from wqgeo.core.publishing import is_intact, link_or_copy, locked, publishing, recover
from wqgeo.core.steps import Clock, TimeAxis, parse_duration, to_datetimes, to_instants
from wqgeo.core.tasks import run_tasks
from wqgeo.core.version import builder_digest
from wqgeo.cube.layers import Axes, Block, Layer

FORMAT_VERSION = 1
STORED_CHUNKS: dict[str, int] = {}
VALUES_PER_BYTE = 8  # as mostly dry rain compresses; a cube that does worse is stopped while it is written


def _root_attributes(path: str | Path) -> dict[str, Any]:
    try:
        return dict(zarr.open_group(str(path), mode="r", use_consolidated=False).attrs)
    except (FileNotFoundError, NotADirectoryError, GroupNotFoundError, json.JSONDecodeError):
        return {}


def generation(path: str | Path) -> str | None:
    """A digest of everything in the cube, which changes whenever the cube does."""
    return _root_attributes(path).get("generation")


def open_cube(path: str | Path, step: str | None = None, *, chunks: Any = STORED_CHUNKS) -> xr.Dataset:
    """Open one step of a cube, lazily.

    Parameters
    ----------
    path
        The ``cube.zarr`` folder, or its fsspec URL.
    step
        One of the cube's steps, such as ``"1D"``. Default: the base step.
    chunks
        As in `xarray.open_zarr`. The default gives Dask arrays with the stored chunks.

    Returns
    -------
    xarray.Dataset
        Station variables are ``(time, station)`` and grids ``(time, y, x)``. ``time`` is the start of
        each step in UTC, and a gap is NaN.
    """
    if "://" not in str(path):
        recover(Path(path))
    with reading(path, "a cube"):
        try:
            attributes = _root_attributes(path)
        except ImportError as error:  # fsspec names the package that the URL needs
            raise ValueError(error) from error
    if "wqgeo_format" not in attributes:
        raise WqgeoError(f"{path} is not a wqgeo cube. Create one with `wqgeo build`.")
    if attributes["wqgeo_format"] > FORMAT_VERSION:
        raise WqgeoError(f"{path} was written by a newer wqgeo. Upgrade wqgeo.")
    steps = attributes["steps"]
    names = [name for name in steps if step is None or parse_duration(name) == parse_duration(step)]
    if not names:
        raise WqgeoError(f"{path} has no {step} step. It has {listing(steps)}; add others to cube.steps.")
    # Read from the root's consolidated metadata, so that a store which cannot list folders works too.
    return xr.open_zarr(str(path), group=names[0], chunks=chunks, decode_timedelta=False, consolidated=True)


def measured_variables(cube: xr.Dataset) -> list[str]:
    return sorted(str(name) for name in cube.data_vars if f"{name}_censored" in cube)


def time_axis(cube: xr.Dataset) -> TimeAxis:
    clock = Clock(parse_duration(cube.attrs["step"]), cube.attrs["utc_offset_seconds"])
    return TimeAxis(clock, int(to_instants(cube["time"][0])), cube.sizes["time"])


def _write_metadata(
    path: Path, axes: Axes, layers: Sequence[Layer], coordinates: Mapping[str, Any], attributes: Mapping[str, Any]
) -> None:
    for step, axis in axes.items():
        groups = [layer.groups[step] for layer in layers]
        shared = {
            "time": ("time", to_datetimes(axis.starts), {"standard_name": "time", "long_name": "start of step, UTC"}),
            "local_time": ("time", to_datetimes(axis.starts + axis.clock.offset), {"long_name": "standard time"}),
            **coordinates,
            **{name: value for group in groups for name, value in group.coordinates.items()},
        }
        dataset = xr.Dataset(coords=shared, attrs={**attributes, "step": step})
        encoding = {name: TIME_ENCODING for name, values in dataset.coords.items() if values.dtype.kind == "M"}
        dataset.to_zarr(path, group=step, mode="w-", consolidated=False, encoding=encoding)
        for group in groups:
            for array in group.arrays:
                zarr.create_array(
                    path / step / array.name,
                    shape=(group.length, *array.shape.values()),
                    chunks=(group.chunk, *array.shape.values()),
                    dtype=array.dtype,
                    chunk_key_encoding={"name": "default", "separator": "."},  # no folder for each chunk to re-create
                    fill_value=array.fill,
                    dimension_names=(group.dimension, *array.shape),
                    attributes=array.attributes,
                )


def _require_space(path: Path, values: int) -> None:
    needed, free = values // VALUES_PER_BYTE + SPARE_DISK_BYTES, shutil.disk_usage(path).free
    if needed > free:
        raise WqgeoError(
            f"{path.parent}: the cube needs at least {needed / 1e6:,.0f} MB more, and the disk has {free / 1e6:,.0f} "
            "MB of free space. Choose another --out, narrow cube.bounds, or use a longer step."
        )


def _write_block(path: Path, block: Block, index: int) -> None:
    _require_space(path, block.values)
    for step, arrays in block.compute().items():
        for name, values in arrays.items():
            array = zarr.open_array(path / step / name, mode="r+", zarr_format=3)
            first = index * array.chunks[0]
            array[first : first + len(values)] = np.asarray(values, array.dtype)


def _reuse_blocks(old: Path, new: Path, layer: Layer, indices: set[str]) -> None:
    """Link the chunks of unchanged blocks. Zarr stores none that holds only the fill value."""
    for step, group in layer.groups.items():
        for array in group.arrays:
            source, target = old / step / array.name, new / step / array.name
            for name in os.listdir(source) if indices and source.is_dir() else ():  # noqa: PTH208
                if (chunk := re.fullmatch(r"c\.(\d+)(\.0)*", name)) and chunk[1] in indices:
                    link_or_copy(f"{source}/{name}", f"{target}/{name}")


@dataclass(frozen=True)
class Contents:
    """Everything that a cube is to hold."""

    axes: Axes
    layers: Sequence[Layer]
    coordinates: Mapping[str, Any]  # of the stations
    attributes: Mapping[str, Any]

    def digests(self) -> dict[str, str]:
        """A fingerprint of each block's inputs, settings and format."""
        digests: dict[str, str] = {}
        for layer in self.layers:
            shapes = [(group.chunk, [(a.name, a.shape) for a in group.arrays]) for group in layer.groups.values()]
            layout = fingerprint(FORMAT_VERSION, builder_digest(), shapes)
            digests |= {f"{layer.name}/{n}": fingerprint(layout, block.inputs) for n, block in enumerate(layer.blocks)}
        return digests

    def labels(self) -> str:
        arrays = [a.attributes for layer in self.layers for group in layer.groups.values() for a in group.arrays]
        return fingerprint(
            arrays, self.attributes, [np.asarray(value[1]).tolist() for value in self.coordinates.values()]
        )


def write_cube(
    path: Path, contents: Contents, verify: Callable[[Path], object] | None = None, donor: Path | None = None
) -> int:
    """Bring the cube up to date, and return how many blocks were computed.

    `verify` sees a new generation before it is published, and keeps the old one by raising.
    Unchanged blocks come from `donor`, which is by default the cube itself.
    """
    digests, donor = contents.digests(), donor or path
    digest = fingerprint(digests, contents.labels())
    attributes = {**contents.attributes, "Conventions": "CF-1.11", "wqgeo_format": FORMAT_VERSION, "generation": digest}
    with locked(path):
        old = _root_attributes(donor)
        if old.get("wqgeo_format", 0) > FORMAT_VERSION:
            raise WqgeoError(f"{donor} was written by a newer wqgeo. Upgrade wqgeo, or choose another --out.")
        if not is_intact(donor):  # a lost chunk would read as a gap
            old = {}
        if old and generation(path) == digest:
            return 0
        with publishing(path) as staging, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata|Object at", ZarrUserWarning)
            zarr.create_group(staging, attributes={**attributes, "steps": list(contents.axes), "blocks": digests})
            _write_metadata(staging, contents.axes, contents.layers, contents.coordinates, attributes)
            changed = []
            for layer in contents.layers:
                keys = {index: f"{layer.name}/{index}" for index in range(len(layer.blocks))}
                kept = {index for index, key in keys.items() if old.get("blocks", {}).get(key) == digests[key]}
                _reuse_blocks(donor, staging, layer, set(map(str, kept)))
                changed += [(layer.blocks[index], index) for index in keys if index not in kept]
            _require_space(staging, sum(block.values for block, _ in changed))
            tasks = [partial(_write_block, staging, block, index) for block, index in changed]
            run_tasks(tasks, "Building the cube", sum(block.serial_seconds for block, _ in changed))
            zarr.consolidate_metadata(staging)
            if verify:
                verify(staging)
    return len(tasks)
