"""GeoTIFF, GRIB and the other single-frame rasters that GDAL reads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.env import hasenv
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from wqgeo.core.errors import WqgeoError
from wqgeo.sources.grids.cells import Cells
from wqgeo.sources.grids.formats import GridFile, Selection, missing_crs

# A raster with no position is refused below, in better words. Filters cannot be scoped within threads.
warnings.filterwarnings("ignore", "Dataset has no geotransform", NotGeoreferencedWarning)


SMALL_FILE_BYTES = 200_000
_SMALL_FILES_LOCK = threading.RLock()
RASTER_MEMBERS = (".tif", ".tiff", ".bil", ".asc")


def _gdal_name(path: Path) -> str:
    if path.suffix.lower() == ".gz":
        return f"/vsigzip/{path}"
    if path.suffix.lower() != ".zip":
        return str(path)
    with ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.lower().endswith(RASTER_MEMBERS)]
    if len(members) != 1:
        raise WqgeoError(f"holds {len(members)} rasters. Continue the path into it, as in {path.name}/*.nc.")
    return f"/vsizip/{path}/{members[0]}"


@lru_cache(maxsize=16)
def _cells(transform: tuple[float, ...], shape: tuple[int, int], crs: str) -> Cells:
    width, _, left, _, height, top = transform
    x, y = left + width * (np.arange(shape[1]) + 0.5), top + height * (np.arange(shape[0]) + 0.5)
    return Cells(x, y, abs(width), abs(height), crs)


class RasterFile(GridFile):
    keeps_time = False

    @staticmethod
    @contextmanager
    def batch(sample: Path) -> Iterator[None]:
        # Small files are mostly Python's work, which threads only slow down by passing its lock to and fro.
        turn = _SMALL_FILES_LOCK if sample.stat().st_size < SMALL_FILE_BYTES else nullcontext()
        # GDAL would otherwise list the folder at each opening, which is quadratic in the number of files.
        with turn, rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):
            yield

    def __init__(self, path: Path, selection: Selection) -> None:
        with ExitStack() as stack:
            if path.suffix.lower() == ".gz" or not hasenv():
                # GDAL would otherwise leave a `.properties` file beside the user's.
                stack.enter_context(rasterio.Env(CPL_VSIL_GZIP_WRITE_PROPERTIES="NO"))
            # `rasterio.open` would set GDAL up again for each file.
            self.file = stack.enter_context(closing(rasterio.DatasetReader(_gdal_name(path))))
            self.opened = stack.pop_all()
        self.crs, self.band = selection.crs, 0
        if (count := self.file.count) > 1:
            names = [*map(str, self.file.indexes), *self.file.descriptions]
            if not (bands := [names.index(name) % count for name in selection.variables if name in names]):
                self.close()
                raise WqgeoError(f"has {count} bands. Set `variable` to the number or name of one.")
            self.band = bands[0]

    def cells(self) -> Cells:
        transform = self.file.transform
        if transform.is_identity or transform.b or transform.d:
            raise WqgeoError("has no position, or is rotated. Georeference it with rows that run east to west.")
        if not (self.crs or self.file.crs):
            raise missing_crs()
        return _cells(transform[:6], self.file.shape, self.crs or self.file.crs.to_wkt())

    def units(self) -> str | None:
        return self.file.units[self.band] or self.file.tags(self.band + 1).get("units")

    def declared(self) -> str:
        nodata = self.file.nodata
        return f"{self.file.dtypes[self.band]} cells, " + (
            "no no-data tag" if nodata is None else f"no-data {nodata:g}"
        )

    def read(self, frames: slice, rows: slice, columns: slice) -> np.ndarray:
        file, band = self.file, self.band
        window = Window(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
        stored = file.read([band + 1], window=window)
        values = stored.astype(np.result_type(stored.dtype, np.float32), copy=False)
        if (nodata := file.nodatavals[band]) is not None:
            values[values == values.dtype.type(nodata)] = np.nan
        elif MaskFlags.all_valid not in file.mask_flag_enums[band]:
            values[file.read_masks([band + 1], window=window) == 0] = np.nan
        scale, offset = file.scales[band], file.offsets[band]
        return values if (scale, offset) == (1, 0) else values.astype(float) * scale + offset

    def close(self) -> None:
        self.opened.close()
