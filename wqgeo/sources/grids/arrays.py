"""NetCDF, HDF5 and Zarr: labelled arrays that follow the CF conventions, more or less."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pyproj

from wqgeo.core.errors import WqgeoError, listing, suggestion
from wqgeo.core.units import conversion, convertible
from wqgeo.sources.cf import NETCDF_LOCK, decode_times
from wqgeo.sources.grids.cells import Cells, parse_crs, projected_axes, spacing
from wqgeo.sources.grids.formats import GridFile, Selection, Times, missing_crs

AXIS_NAMES = {
    "x": {"lon", "longitude", "x", "easting", "projection_x_coordinate"},
    "y": {"lat", "latitude", "y", "northing", "projection_y_coordinate"},
}
ALL_AXES = AXIS_NAMES["x"] | AXIS_NAMES["y"]
LEAD_NAMES = ("step", "lead", "lead_time", "leadtime", "forecast_period", "forecast_hour")
VERSIONS = "expver"  # ERA5's final and preliminary values lie side by side along it; each time has one


@dataclass(frozen=True)
class Stored:
    """A variable as the file keeps it. Opening one through xarray would cost several times the reading."""

    dimensions: tuple[str, ...]
    attributes: dict[str, Any]
    data: Any

    @property
    def is_time(self) -> bool:
        return " since " in str(self.attributes.get("units"))

    def read(self, index: Any = ...) -> np.ndarray:
        """Unpacked floats, NaN where the file declares no data."""
        stored, attributes = np.asarray(self.data[index]), self.attributes
        is_unsigned = str(attributes.get("_Unsigned")).lower() == "true"
        numbers = stored.view(stored.dtype.str.replace("i", "u")) if is_unsigned else stored
        values = numbers.astype(np.result_type(stored.dtype, np.float32))
        for key in ("_FillValue", "missing_value"):
            for code in np.atleast_1d(attributes[key]).astype(stored.dtype) if key in attributes else ():
                values[stored == code] = np.nan
        if "scale_factor" in attributes or "add_offset" in attributes:
            return values * np.float64(attributes.get("scale_factor", 1)) + attributes.get("add_offset", 0)
        return values


@lru_cache(maxsize=16)
def _mapping_text(attributes: tuple[tuple[str, Any], ...]) -> str:
    try:
        return pyproj.CRS.from_cf(dict(attributes)).to_wkt()
    except (pyproj.exceptions.CRSError, KeyError):
        raise missing_crs() from None


@lru_cache(maxsize=16)
def _cells(x_bytes: bytes, y_bytes: bytes, crs: str) -> Cells:
    """Thousands of files share one geometry, which is then checked once."""
    x, y = np.frombuffer(x_bytes), np.frombuffer(y_bytes)
    return Cells(x, y, spacing(x), spacing(y), crs)


class ArrayFile(GridFile):
    """Finds the variable and its axes by name and attribute, never by position."""

    def _choose(self, variables: Mapping[str, Stored], selection: Selection) -> None:
        self.variables, self.crs = variables, selection.crs
        self.labels = {
            name: {str(label).lower() for label in (name, *map(found.attributes.get, ("standard_name", "axis")))}
            for name, found in variables.items()
        }
        grids = [name for name, found in variables.items() if self._plane(found) and not self._labels(name) & ALL_AXES]
        if not grids:
            raise WqgeoError("has no variable on a grid. If it is in a group, set `variable` to group/name.", "no_grid")
        names = [name.rpartition("/")[2] for name in selection.variables]
        chosen = [name for name in names if name in grids]
        if names and not chosen:
            raise WqgeoError(f"has no grid '{names[0]}'. Set `variable`. {suggestion(names[0], grids)}")
        if not names and len(chosen := [name for name in grids if len(variables[name].dimensions) > 2] or grids) > 1:
            raise WqgeoError(f"holds several grids: {listing(chosen)}. Choose one with `variable`.")
        self.variable = variables[chosen[0]]
        self.y, self.x = self._plane(self.variable)
        self._find_times(selection.issued)
        for dimension, size in zip(self.variable.dimensions, self.variable.data.shape, strict=True):
            if size > 1 and dimension not in (self.x, self.y, VERSIONS, *self.frame_sizes):
                raise WqgeoError(
                    f"has {size} values along '{dimension}', which is not a time. Save one of them; "
                    "or, for a weather forecast, set `issued` to the variable with its issue time."
                )

    def _labels(self, name: str) -> set[str]:
        return self.labels.get(name) or {name.lower()}

    def _plane(self, variable: Stored) -> list[str]:
        """A variable's y and x dimensions, or nothing."""
        found = [[name for name in variable.dimensions if self._labels(name) & AXIS_NAMES[axis]] for axis in "yx"]
        return [names[0] for names in found] if all(found) else []

    def _find_times(self, issued: str | None) -> None:
        outer = {*self.variable.dimensions} - {self.x, self.y}
        usable = {name: found for name, found in self.variables.items() if {*found.dimensions} <= outer}
        times = [name for name, found in usable.items() if found.is_time]
        if issued and issued not in times:
            raise WqgeoError(f"has no time '{issued}' for `issued`. {suggestion(issued, times)}")
        self.issued = usable[issued] if issued else None
        # Where both exist, `time` is when a weather model ran and `valid_time` is what the frame shows.
        others = [name for name in times if name != issued and (issued or len(usable[name].dimensions) < 2)]
        best = max(
            others, key=lambda name: (len(usable[name].dimensions), name == "valid_time", name == "time"), default=None
        )
        leads = [name for name in usable if issued and self._labels(name) & {*LEAD_NAMES}]
        self.time = usable[name] if (name := best or next(iter(leads), None)) else None
        spanned = {dimension for found in (self.time, self.issued) if found for dimension in found.dimensions}
        sizes = zip(self.variable.dimensions, self.variable.data.shape, strict=True)
        self.frame_sizes = {dimension: size for dimension, size in sizes if dimension in spanned}

    def _by_frame(self, variable: Stored, values: np.ndarray) -> np.ndarray:
        order = [variable.dimensions.index(name) for name in self.frame_sizes if name in variable.dimensions]
        shape = [size if name in variable.dimensions else 1 for name, size in self.frame_sizes.items()]
        return np.broadcast_to(values.transpose(order).reshape(shape), tuple(self.frame_sizes.values())).ravel()

    def times(self) -> Times | None:
        time, issued = self.time, None
        if self.issued:
            issued = self._by_frame(
                self.issued, decode_times(np.asarray(self.issued.data[...]), self.issued.attributes)
            )
        if time is None:
            return None
        if not time.is_time:
            leads = time.read().astype(float) * conversion(str(time.attributes.get("units")), "s")[0]
            return Times(issued + self._by_frame(time, np.round(leads).astype(np.int64)), None, issued)
        stamps = self._by_frame(time, decode_times(np.asarray(time.data[...]), time.attributes))
        edges = self.variables.get(str(time.attributes.get("bounds")))
        if edges is None or np.prod(edges.data.shape) != 2 * len(stamps):
            return Times(stamps, None, issued)
        bounds = decode_times(np.asarray(edges.data[...]).reshape(-1, 2), time.attributes | edges.attributes)
        return Times(stamps, np.sort(bounds), issued)

    def cells(self) -> Cells:
        crs = self.crs or self._stated_crs()
        if self.x in self.variables and self.y in self.variables:
            x, y = self._centres(self.x, crs), self._centres(self.y, crs)
        else:
            x, y = projected_axes(self._degrees("x"), self._degrees("y"), crs)
        return _cells(x.tobytes(), y.tobytes(), crs)

    def _centres(self, name: str, crs: str) -> np.ndarray:
        centres = self.variables[name].read()
        if centres.dtype == np.float32:  # 35.05 was meant, not 35.04999924
            centres = centres.astype(float).round(5)
        units = str(self.variables[name].attributes.get("units", "m"))
        if units != "m" and "deg" not in units and convertible(units, "m") and not parse_crs(crs).is_geographic:
            return centres * conversion(units, "m")[0] / parse_crs(crs).axis_info[0].unit_conversion_factor
        return centres

    def _degrees(self, axis: str) -> np.ndarray:
        for name, found in self.variables.items():
            if {*found.dimensions} == {self.x, self.y} and self._labels(name) & AXIS_NAMES[axis]:
                return found.read().transpose([found.dimensions.index(dimension) for dimension in (self.y, self.x)])
        raise WqgeoError("does not say where its cells are. Save it with its coordinates.")

    def _stated_crs(self) -> str:
        for name in (str(self.variable.attributes.get("grid_mapping")), "spatial_ref", "crs"):
            attributes = self.variables[name].attributes if name in self.variables else {}
            if text := attributes.get("crs_wkt") or attributes.get("spatial_ref"):
                return str(text)
            if attributes.get("grid_mapping_name", "latitude_longitude") != "latitude_longitude":
                plain = {key: np.asarray(value).tolist() for key, value in attributes.items()}
                return _mapping_text(tuple((k, tuple(v) if isinstance(v, list) else v) for k, v in plain.items()))
        units = self.variables[self.x].attributes.get("units") if self.x in self.variables else ""
        if self.x.lower().startswith("lon") or "degree" in str(units):
            return "EPSG:4326"
        raise missing_crs()

    def units(self) -> str | None:
        return self.variable.attributes.get("units")

    def declared(self) -> str:
        return f"{self.variable.data.dtype} cells"

    def _read(self, wanted: Mapping[str, slice]) -> np.ndarray:
        dimensions = self.variable.dimensions
        wanted = {**wanted, VERSIONS: slice(None)}
        values = self.variable.read(tuple(wanted.get(name, slice(0, 1)) for name in dimensions))
        if VERSIONS in dimensions:
            values = np.fmax.reduce(values, dimensions.index(VERSIONS), keepdims=True)
        values = np.moveaxis(values, [dimensions.index(self.y), dimensions.index(self.x)], [-2, -1])
        return values.reshape(-1, *values.shape[-2:])

    def read(self, frames: slice, rows: slice, columns: slice) -> np.ndarray:
        plane = {self.y: rows, self.x: columns}
        if len(self.frame_sizes) < 2:
            return self._read(plane | dict.fromkeys(self.frame_sizes, frames))
        places = np.unravel_index(np.arange(frames.start, frames.stop), tuple(self.frame_sizes.values()))
        singles = (
            {name: slice(i, i + 1) for name, i in zip(self.frame_sizes, place, strict=True)}
            for place in zip(*places, strict=True)
        )
        return np.concatenate([self._read(plane | single) for single in singles])


class NetcdfFile(ArrayFile):
    @staticmethod
    def batch(sample: Path) -> AbstractContextManager[object]:
        return NETCDF_LOCK

    def __init__(self, path: Path, selection: Selection) -> None:
        self.file = None
        NETCDF_LOCK.acquire()
        try:
            self.file = group = netCDF4.Dataset(path)
            for parents in (name.strip("/").split("/")[:-1] for name in selection.variables):
                if parents and parents[0] in self.file.groups:
                    group = self.file["/".join(parents)]
                    break
            group.set_auto_maskandscale(False)
            self._choose({name: Stored(v.dimensions, v.__dict__, v) for name, v in group.variables.items()}, selection)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        try:
            if self.file is not None:
                self.file.close()
        finally:
            NETCDF_LOCK.release()


class ZarrFile(ArrayFile):
    def __init__(self, path: Path, selection: Selection) -> None:
        import xarray as xr

        group = selection.variables[0].rpartition("/")[0] if len(selection.variables) == 1 else ""
        dataset = xr.open_zarr(path, group=group or None, chunks=None, decode_cf=False, consolidated=False)
        variables = {str(name): Stored(tuple(map(str, v.dims)), v.attrs, v) for name, v in dataset.variables.items()}
        self._choose(variables, selection)

    def close(self) -> None:
        """A Zarr folder holds nothing open."""
