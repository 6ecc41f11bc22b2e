"""GeoTIFF, GRIB and the other single-frame rasters that GDAL reads."""

import warnings
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from wqgeo.core.errors import WqgeoError
from wqgeo.sources.grids.cells import Cells
from wqgeo.sources.grids.formats import GridFile, Selection, missing_crs

# A raster with no position is refused below, in better words. Filters cannot be scoped within threads.
warnings.filterwarnings("ignore", "Dataset has no geotransform", NotGeoreferencedWarning)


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


class RasterFile(GridFile):
    keeps_time = False

    def __init__(self, path: Path, selection: Selection) -> None:
        # GDAL would otherwise list the folder at each opening, which is quadratic in the number of files.
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):
            self.file = rasterio.open(_gdal_name(path))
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
        x = transform.c + transform.a * (np.arange(self.file.width) + 0.5)
        y = transform.f + transform.e * (np.arange(self.file.height) + 0.5)
        return Cells(x, y, abs(transform.a), abs(transform.e), self.crs or self.file.crs.to_wkt())

    def units(self) -> str | None:
        return self.file.units[self.band] or self.file.tags(self.band + 1).get("units")

    def declared(self) -> str:
        nodata = self.file.nodata
        return f"{self.file.dtypes[self.band]} cells, " + (
            "no no-data tag" if nodata is None else f"no-data {nodata:g}"
        )

    def read(self, frames: slice, rows: slice, columns: slice) -> np.ndarray:
        stored = self.file.read([self.band + 1], window=Window.from_slices(rows, columns), masked=True)
        values = stored.astype(np.result_type(stored.dtype, np.float32)).filled(np.nan)
        return values * self.file.scales[self.band] + self.file.offsets[self.band]

    def close(self) -> None:
        self.file.close()
