"""Frames from ERDDAP's griddap."""

import re
from pathlib import Path

import netCDF4
import numpy as np
import requests

from wqgeo.config.grids import Grid
from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import DAY, calendar_start, to_instants
from wqgeo.sources.cf import NETCDF_LOCK
from wqgeo.sources.grids.cells import Box, near
from wqgeo.sources.paths import SourceFile
from wqgeo.sources.services.downloads import Incomplete, download_periods, fetch, iso
from wqgeo.sources.services.erddap import Dataset, Entry, content

REACH = 32 * DAY  # a frame stamped this far outside the cube may still cover part of it


def _whole_netcdf(reply: requests.Response) -> bytes:
    data = content(reply)
    try:
        with NETCDF_LOCK, netCDF4.Dataset("reply", memory=data) as file:
            for variable in file.variables.values():
                variable[...]  # reading past the end of a cut file fails
    except (OSError, RuntimeError, ValueError, IndexError):
        raise Incomplete("the reply was cut short, or is not NetCDF") from None
    return data


def _axis_range(name: str, entry: Entry, box: Box | None) -> str:
    """One dimension's bracket: the box and two more cells on each side, or everything."""
    size = re.search(r"averageSpacing=(-?[\d.eE+-]+)", entry.value)
    if name not in ("latitude", "longitude") or box is None or entry.range is None or size is None:
        if name not in ("latitude", "longitude") and "nValues=1," not in entry.value + ",":
            raise WqgeoError(f"the grid has several values of {name}. Choose one under `constraints`, as `{name}: 0`.")
        return "[0:1:last]"
    (lowest, highest), step = entry.range, float(size[1])
    ends = np.array(box[1::2] if name == "latitude" else box[::2]) + np.array([-2, 2]) * abs(step)
    if name == "longitude":
        ends = near(ends, (lowest + highest) / 2)
    if ends[0] > ends[1]:  # across the seam of a global grid
        return "[0:1:last]"
    first, last = ends.clip(lowest, highest)[:: 1 if step > 0 else -1]
    return f"[({first:.6f}):1:({last:.6f})]"


def download_grid(grid: Grid, span: tuple[int, int], box: Box | None, downloads: Path) -> list[SourceFile]:
    """Fetch the frames of a box, in degrees, a month at a time."""
    service = grid.erddap
    assert service is not None
    with requests.Session() as session:
        dataset = Dataset(service, session, downloads)
        entries = dataset.entries()
        name = next((name for name in grid.variable if name in entries), grid.variable[0])
        chosen = {key.rstrip("="): f"[({value})]" for key, value in service.constraints.items()}
        brackets = [
            "{}" if dimension == "time" else chosen.get(dimension) or _axis_range(dimension, entries[dimension], box)
            for dimension in dataset.require(name, entries).value.replace(",", " ").split()
        ]
        query = name + "".join(brackets)
        # Asking by exact stamps, because the server would snap any others to the nearest and repeat frames.
        listed = dataset.listing("times", dataset.url("griddap", "csv", "time"))[2:]
        stamps = np.sort(to_instants([row[0].removesuffix("Z") for row in listed]))

        def download(first: int, stop: int) -> bytes:
            inside = stamps[(stamps >= first) & (stamps < stop)]
            if not len(inside):
                return b""
            url = dataset.url("griddap", "nc", query.format(f"[({iso(inside[0])}):1:({iso(inside[-1])})]"))
            return fetch(session, url, _whole_netcdf)

        reach = grid.interval if isinstance(grid.interval, int) else REACH
        first, stop = calendar_start([span[0] - reach, span[1] + reach], "M", np.arange(2)).tolist()
        return download_periods(dataset.folder(query), ".nc", service, (first, stop), download, whole_years=False)
