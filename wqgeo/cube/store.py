"""The Zarr store. There is no append path: each build is a new generation that reuses unchanged chunks."""

import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.errors import ZarrUserWarning

from wqgeo.core.errors import WqgeoError, listing
from wqgeo.core.fingerprints import fingerprint
from wqgeo.core.forecasts import TIME_ENCODING
from wqgeo.core.publishing import link_or_copy, locked, publishing, recover
from wqgeo.core.steps import Clock, TimeAxis, parse_duration, to_datetimes, to_instants
from wqgeo.core.tasks import run_tasks
from wqgeo.core.version import VERSION
from wqgeo.cube.layers import Axes, Block, Layer

FORMAT_VERSION = 1


def _root_attributes(path: str | Path) -> dict[str, Any]:
    try:
        return dict(zarr.open_group(str(path), mode="r", use_consolidated=False).attrs)
    except (FileNotFoundError, ValueError):
        return {}


def generation(path: str | Path) -> str | None:
    """A digest of everything in the cube, which changes whenever the cube does."""
    return _root_attributes(path).get("generation")


def open_cube(path: str | Path, step: str | None = None) -> xr.Dataset:
    """Open one step of a cube, lazily.

    Parameters
    ----------
    path
        The ``cube.zarr`` folder.
    step
        One of the cube's steps, such as ``"1D"``. Default: the base step.

    Returns
    -------
    xarray.Dataset
        Station variables are ``(time, station)`` and grids ``(time, y, x)``. ``time`` is the start of
        each step in UTC, and a gap is NaN.
    """
    recover(Path(path))
    attributes = _root_attributes(path)
    if "wqgeo_format" not in attributes:
        raise WqgeoError(f"{path} is not a wqgeo cube. Create one with `wqgeo build`.")
    if attributes["wqgeo_format"] > FORMAT_VERSION:
        raise WqgeoError(f"{path} was written by a newer wqgeo. Upgrade wqgeo.")
    steps = attributes["steps"]
    names = [name for name in steps if step is None or parse_duration(name) == parse_duration(step)]
    if not names:
        raise WqgeoError(f"{path} has no {step} step. It has {listing(steps)}; add others to cube.steps.")
    return xr.open_zarr(str(path), group=names[0], decode_timedelta=False)


def time_axis(cube: xr.Dataset) -> TimeAxis:
    clock = Clock(parse_duration(cube.attrs["step"]), cube.attrs["utc_offset_seconds"])
    return TimeAxis(clock, int(to_instants(cube["time"][0])), cube.sizes["time"])


def _write_metadata(
    path: Path,
    axes: Axes,
    layers: Sequence[Layer],
    coordinates: Mapping[str, Any],
    attributes: Mapping[str, Any],
) -> None:
    for step, axis in axes.items():
        shared = {
            "time": (
                "time",
                to_datetimes(axis.starts),
                {"standard_name": "time", "long_name": "start of step, UTC"},
            ),
            "local_time": (
                "time",
                to_datetimes(axis.starts + axis.clock.offset),
                {"long_name": "standard time"},
            ),
            **coordinates,
            **{name: value for layer in layers for name, value in layer.coordinates.items()},
        }
        dataset = xr.Dataset(coords=shared, attrs={**attributes, "step": step})
        encoding = dict.fromkeys(("time", "local_time"), TIME_ENCODING)
        dataset.to_zarr(path, group=step, mode="a", consolidated=False, encoding=encoding)
        group = zarr.open_group(path / step, mode="a")
        for layer in layers:
            for array in layer.arrays:
                group.create_array(
                    array.name,
                    shape=(axis.length, *array.shape.values()),
                    chunks=(layer.block_seconds(axes) // axis.step, *array.shape.values()),
                    dtype=array.dtype,
                    fill_value=array.fill,
                    dimension_names=("time", *array.shape),
                    attributes=array.attributes,
                )


def _write_block(path: Path, block: Block, index: int) -> None:
    for step, arrays in block.compute().items():
        for name, values in arrays.items():
            array = zarr.open_array(path / step / name, mode="r+", zarr_format=3)
            first = index * array.chunks[0]
            array[first : first + len(values)] = np.asarray(values, array.dtype)


def _reuse_block(old: Path, new: Path, layer: Layer, part: Axes, index: int) -> None:
    for step in part:
        for array in layer.arrays:
            chunk = Path(step, array.name, "c", str(index))
            (new / chunk).parent.mkdir(exist_ok=True)
            if (old / chunk).is_dir():
                shutil.copytree(old / chunk, new / chunk, copy_function=link_or_copy)
            elif (old / chunk).exists():  # Zarr stores no chunk that holds only the fill value
                link_or_copy(old / chunk, new / chunk)


def write_cube(
    path: Path,
    axes: Axes,
    layers: Sequence[Layer],
    coordinates: Mapping[str, Any],
    attributes: Mapping[str, Any],
    verify: Callable[[Path], object] | None = None,
) -> tuple[int, int]:
    """Bring the cube up to date. Returns how many blocks were computed, and how many there are.

    `verify` sees a new generation before it is published, and keeps the old one by raising.
    """
    planned = {}
    for layer in layers:
        layout = (
            FORMAT_VERSION,
            VERSION,
            layer.block_seconds(axes),
            [(a.name, a.shape) for a in layer.arrays],
        )
        for index, part in enumerate(layer.blocks(axes)):
            block = layer.block(part)
            planned[f"{layer.name}/{index}"] = (
                fingerprint(layout, part, block.inputs),
                layer,
                part,
                block,
                index,
            )
    digests = {key: plan[0] for key, plan in planned.items()}
    labels = [array.attributes for layer in layers for array in layer.arrays]
    digest = fingerprint(digests, labels, attributes, [np.asarray(value[1]).tolist() for value in coordinates.values()])
    attributes = {
        **attributes,
        "Conventions": "CF-1.11",
        "wqgeo_format": FORMAT_VERSION,
        "generation": digest,
    }

    with locked(path):
        old = _root_attributes(path)
        if old.get("wqgeo_format", 0) > FORMAT_VERSION:
            raise WqgeoError(f"{path} was written by a newer wqgeo. Upgrade wqgeo, or choose another --out.")
        if old.get("generation") == digest:
            return 0, len(planned)
        with publishing(path) as staging, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata|Object at", ZarrUserWarning)
            zarr.create_group(staging, attributes={**attributes, "steps": list(axes), "blocks": digests})
            _write_metadata(staging, axes, layers, coordinates, attributes)
            tasks = []
            for key, (block_digest, layer, part, block, index) in planned.items():
                if old.get("blocks", {}).get(key) == block_digest:
                    _reuse_block(path, staging, layer, part, index)
                else:
                    tasks.append(partial(_write_block, staging, block, index))
            run_tasks(tasks, "Building the cube")
            zarr.consolidate_metadata(staging)
            if verify:
                verify(staging)
    return len(tasks), len(planned)
