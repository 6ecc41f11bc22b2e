"""GeoTIFF and the other single-frame rasters that GDAL reads."""

import warnings
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from wqgeo.core.errors import WqgeoError
from wqgeo.sources.grids.cells import Cells
from wqgeo.sources.grids.formats import GridFile, missing_crs

# A raster with no position is refused below, in better words. Filters cannot be scoped within threads.
warnings.filterwarnings("ignore", "Dataset has no geotransform", NotGeoreferencedWarning)


class RasterFile(GridFile):
    keeps_time = False

    def __init__(self, path: Path, variable: str | None, crs: str | None) -> None:
        # GDAL would otherwise list the folder at each opening, which is quadratic in the number of files.
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):
            self.file = rasterio.open(path)
        self.crs = crs
        names = [*map(str, self.file.indexes), *self.file.descriptions]
        if self.file.count > 1 and variable not in filter(None, names):
            self.close()
            raise WqgeoError(f"has {len(names) // 2} bands. Set `variable` to the number or name of one.")
        self.band = names.index(variable) % self.file.count if self.file.count > 1 else 0

    def cells(self) -> Cells:
        transform = self.file.transform
        if transform.is_identity or transform.b or transform.d:
            raise WqgeoError("has no position, or is rotated. Georeference it with rows that run east to west.")
        if not (self.crs or self.file.crs):
            raise missing_crs()
        x = transform.c + transform.a * (np.arange(self.file.width) + 0.5)
        y = transform.f + transform.e * (np.arange(self.file.height) + 0.5)
        return Cells(x, y, abs(transform.a), abs(transform.e), self.crs or self.file.crs.to_wkt())

    def units(self) -> str | None:
        return self.file.units[self.band] or self.file.tags(self.band + 1).get("units")

    def read(self, frames: slice, rows: slice, columns: slice) -> np.ndarray:
        stored = self.file.read([self.band + 1], window=Window.from_slices(rows, columns), masked=True)
        values = stored.astype(np.result_type(stored.dtype, np.float32)).filled(np.nan)
        return values * self.file.scales[self.band] + self.file.offsets[self.band]

    def close(self) -> None:
        self.file.close()
