"""NetCDF, HDF5 and Zarr: labelled arrays that follow the CF conventions, more or less."""

import threading
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import cftime
import numpy as np
import pyproj
import xarray as xr

from wqgeo.core.errors import WqgeoError, listing, suggestion
from wqgeo.core.steps import to_instants
from wqgeo.core.units import conversion, convertible
from wqgeo.sources.grids.cells import Cells, parse_crs, spacing
from wqgeo.sources.grids.formats import GridFile, missing_crs

AXIS_NAMES = {
    "x": ("lon", "longitude", "x", "easting", "projection_x_coordinate"),
    "y": ("lat", "latitude", "y", "northing", "projection_y_coordinate"),
}
REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")

# The netCDF library must not be entered by two threads at once.
NETCDF_LOCK = threading.RLock()


@lru_cache(maxsize=16)
def _mapping_text(attributes: tuple[tuple[str, Any], ...]) -> str:
    try:
        return pyproj.CRS.from_cf(dict(attributes)).to_wkt()
    except (pyproj.exceptions.CRSError, KeyError):
        raise missing_crs() from None


def decode_times(numbers: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    """CF times as instants. Other calendars keep the date as printed: IMERG calls ordinary dates Julian."""
    calendar = str(attributes.get("calendar", "standard")).lower()
    if calendar in REAL_CALENDARS:
        stored = xr.Variable([f"axis{n}" for n in range(numbers.ndim)], numbers, {"units": attributes["units"]})
        decoded = xr.coders.CFDatetimeCoder(time_unit="us").decode(stored).to_numpy()
        if decoded.dtype.kind == "M":
            return to_instants(decoded)
    dates = cftime.num2date(numbers, attributes["units"], calendar)
    return to_instants([date.isoformat() for date in dates.ravel()]).reshape(numbers.shape)


class ArrayFile(GridFile):
    """Finds the variable and its axes by name and attribute, never by position."""

    def _choose(self, variables: Mapping[Any, xr.Variable], name: str | None, crs: str | None) -> None:
        self.variables, self.crs = variables, crs
        grids = [key for key, found in variables.items() if self._axis(found, "x") and self._axis(found, "y")]
        if not grids:
            raise WqgeoError(
                "has no variable on one-dimensional x and y, or longitude and latitude. "
                "If it is in a group, set `variable` to group/name."
            )
        if name is None:
            grids = [key for key in grids if variables[key].ndim > 2] or grids
            if len(grids) > 1:
                raise WqgeoError(f"holds several grids: {listing(grids)}. Choose one with `variable`.")
        elif name not in grids:
            raise WqgeoError(f"has no grid '{name}'. {suggestion(name, grids)}")
        self.variable = variables[name or grids[0]]
        self.x, self.y = self._axis(self.variable, "x"), self._axis(self.variable, "y")
        self.time = self._time_name()
        self.frame = next(iter(variables[self.time].dims), None) if self.time else None
        for dimension, size in self.variable.sizes.items():
            if size > 1 and dimension not in (self.x, self.y, self.frame):
                raise WqgeoError(f"has {size} values along '{dimension}', which is not a time. Save one of them.")

    def _axis(self, variable: xr.Variable, axis: str) -> Any:
        for dimension in variable.dims:
            if dimension in self.variables:
                attributes = self.variables[dimension].attrs
                labels = (dimension, attributes.get("standard_name"), attributes.get("axis"))
                if any(str(label).lower() in AXIS_NAMES[axis] for label in labels):
                    return dimension
        return None

    def _time_name(self) -> str | None:
        names = [
            name
            for name, found in self.variables.items()
            if " since " in str(found.attrs.get("units")) and found.ndim <= 1 and {*found.dims} <= {*self.variable.dims}
        ]
        # Where both exist, `time` is when a weather model ran and `valid_time` is what the frame shows.
        return max(
            names,
            key=lambda name: (self.variables[name].ndim, name == "valid_time", name == "time"),
            default=None,
        )

    def cells(self) -> Cells:
        crs = self.crs or self._stated_crs()
        axes = []
        for name in (self.x, self.y):
            centres = self._unpacked(self.variables[name])
            if centres.dtype == np.float32:  # 35.05 was meant, not 35.04999924
                centres = centres.astype(float).round(5)
            units = str(self.variables[name].attrs.get("units", "m"))
            if units != "m" and not parse_crs(crs).is_geographic and convertible(units, "m"):
                centres = centres * conversion(units, "m")[0] / parse_crs(crs).axis_info[0].unit_conversion_factor
            axes.append(centres)
        return Cells(axes[0], axes[1], spacing(axes[0]), spacing(axes[1]), crs)

    def _stated_crs(self) -> str:
        for name in (self.variable.attrs.get("grid_mapping"), "spatial_ref", "crs"):
            attributes = self.variables[name].attrs if name in self.variables else {}
            if text := attributes.get("crs_wkt") or attributes.get("spatial_ref"):
                return str(text)
            if attributes.get("grid_mapping_name", "latitude_longitude") != "latitude_longitude":
                plain = {key: np.asarray(value).tolist() for key, value in attributes.items()}
                return _mapping_text(tuple((k, tuple(v) if isinstance(v, list) else v) for k, v in plain.items()))
        if self.x.lower().startswith("lon") or "degree" in str(self.variables[self.x].attrs.get("units")):
            return "EPSG:4326"
        raise missing_crs()

    def units(self) -> str | None:
        return self.variable.attrs.get("units")

    def times(self) -> tuple[np.ndarray, np.ndarray | None] | None:
        if self.time is None:
            return None
        time = self.variables[self.time]
        stamps = decode_times(np.atleast_1d(time.to_numpy()), time.attrs)
        if (bounds := self.variables.get(time.attrs.get("bounds"))) is None:
            return stamps, None
        return stamps, np.sort(decode_times(bounds.to_numpy().reshape(-1, 2), time.attrs | bounds.attrs))

    @staticmethod
    def _unpacked(variable: xr.Variable) -> np.ndarray:
        stored, attributes = variable.to_numpy(), variable.attrs
        values = stored.astype(np.result_type(stored.dtype, np.float32))
        if str(attributes.get("_Unsigned")).lower() == "true" and stored.dtype.kind == "i":
            values = stored.view(stored.dtype.str.replace("i", "u")).astype(float)
        for key in ("_FillValue", "missing_value"):
            for code in np.atleast_1d(attributes.get(key, [])).astype(stored.dtype):
                values[stored == code] = np.nan
        if "scale_factor" in attributes or "add_offset" in attributes:
            return values * np.float64(attributes.get("scale_factor", 1)) + attributes.get("add_offset", 0)
        return values

    def read(self, frames: slice, rows: slice, columns: slice) -> np.ndarray:
        wanted = {self.frame: frames, self.y: rows, self.x: columns}
        part = self.variable[tuple(wanted.get(dimension, 0) for dimension in self.variable.dims)]
        values = self._unpacked(part).transpose([part.dims.index(name) for name in wanted if name in part.dims])
        return values if self.frame else values[None]


class NetcdfFile(ArrayFile):
    def __init__(self, path: Path, variable: str | None, crs: str | None) -> None:
        group, _, name = (variable or "").rpartition("/")
        NETCDF_LOCK.acquire()
        try:
            self.store = xr.backends.NetCDF4DataStore.open(path, group=group or None, lock=False)
        except BaseException:
            NETCDF_LOCK.release()
            raise
        try:
            self._choose(self.store.get_variables(), name or None, crs)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        try:
            self.store.close()
        finally:
            NETCDF_LOCK.release()


class ZarrFile(ArrayFile):
    def __init__(self, path: Path, variable: str | None, crs: str | None) -> None:
        group, _, name = (variable or "").rpartition("/")
        dataset = xr.open_zarr(path, group=group or None, chunks=None, decode_cf=False, consolidated=False)
        self._choose(dataset.variables, name or None, crs)

    def close(self) -> None:
        """A Zarr folder holds nothing open."""
