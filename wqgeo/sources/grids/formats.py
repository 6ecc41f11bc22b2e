"""The grid formats. Each opens a file as a `GridFile`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wqgeo.core.errors import WqgeoError
from wqgeo.core.registry import Registry
from wqgeo.sources.grids.cells import Cells


class Selection(NamedTuple):
    """What to read from a file."""

    variables: Sequence[str] = ()  # the first that it has; none if it holds one grid only
    crs: str | None = None
    issued: str | None = None  # the variable with a forecast's issue time


class Times(NamedTuple):
    """Seconds on the file's clock, one for each frame."""

    stamps: np.ndarray
    bounds: np.ndarray | None = None  # (frame, 2)
    issued: np.ndarray | None = None


class GridFile(ABC):
    """One variable of an open file."""

    keeps_time = True  # False where only the file's name can date it

    @staticmethod
    def batch(sample: Path) -> AbstractContextManager[object]:
        """Held while a run of files like this one is read."""
        return nullcontext()

    @abstractmethod
    def __init__(self, path: Path, selection: Selection) -> None: ...

    @abstractmethod
    def cells(self) -> Cells:
        """The geometry, in the file's own order."""

    @abstractmethod
    def units(self) -> str | None: ...

    @abstractmethod
    def declared(self) -> str:
        """How the file says that it stores its values, in words, for comparing files."""

    def times(self) -> Times | None:
        return None

    @abstractmethod
    def read(self, frames: slice, rows: slice, columns: slice) -> np.ndarray:
        """Unpacked ``(frame, y, x)`` floats, NaN where the file declares no data."""

    @abstractmethod
    def close(self) -> None: ...


GRID_FORMATS: Registry[type[GridFile]] = Registry(
    "grid format",
    {
        "netcdf": "wqgeo.sources.grids.arrays:NetcdfFile",
        "zarr": "wqgeo.sources.grids.arrays:ZarrFile",
        "raster": "wqgeo.sources.grids.rasters:RasterFile",
    },
)
NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".hdf5", ".h5", ".he5", ".rt-h5")


def grid_format(path: Path, name: str | None = None) -> type[GridFile]:
    """The named format, or the one that the path suggests. GDAL reads whatever the others do not."""
    if name is None:
        suffix = path.suffix.lower()
        name = "netcdf" if suffix in NETCDF_SUFFIXES else "zarr" if suffix != ".tif" and path.is_dir() else "raster"
    return GRID_FORMATS.load(name)


def missing_crs() -> WqgeoError:
    return WqgeoError("does not state its coordinate system. Set `crs`, such as EPSG:4326 for degrees.")
