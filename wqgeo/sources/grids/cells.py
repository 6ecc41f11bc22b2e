"""The geometry of a regular grid."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyproj

from wqgeo.core.errors import WqgeoError
from wqgeo.core.fingerprints import fingerprint

Box = tuple[float, float, float, float]  # west, south, east, north

TOLERANCE = 0.05  # of a cell; published coordinates are often rounded or single precision


@lru_cache(maxsize=64)
def parse_crs(text: str) -> pyproj.CRS:
    try:
        return pyproj.CRS.from_user_input(text)
    except pyproj.exceptions.CRSError:
        raise WqgeoError(f"'{text:.80}' is not a coordinate system. Set `crs` to a code such as EPSG:4326.") from None


def spacing(centres: np.ndarray) -> float:
    """The cell size along an axis, which must be even."""
    if len(centres) < 2:
        raise WqgeoError("the grid is one cell wide, so its cell size is unknown. Download a larger area.")
    steps = np.diff(centres)
    if steps.max() - steps.min() > 359:  # longitudes that wrap round
        steps = (steps + 180) % 360 - 180
    size = float(steps.mean())
    if size == 0 or np.abs(steps - size).max() > TOLERANCE * abs(size):
        raise WqgeoError("the grid's cells are not evenly spaced. Resample it to a regular grid.")
    return abs(size)


def projected_axes(longitudes: np.ndarray, latitudes: np.ndarray, crs: str) -> tuple[np.ndarray, np.ndarray]:
    """The x and y axes of a grid that gives only each cell's ``(y, x)`` longitude and latitude."""
    target = parse_crs(crs)
    x, y = pyproj.Transformer.from_crs(target.geodetic_crs, target, always_xy=True).transform(longitudes, latitudes)
    axes = np.linspace(x[:, 0].mean(), x[:, -1].mean(), x.shape[1]), np.linspace(y[0].mean(), y[-1].mean(), len(y))
    if not max(np.abs(x - axes[0]).max(), np.abs(y - axes[1][:, None]).max()) <= TOLERANCE * spacing(axes[0]):
        raise WqgeoError("its cells do not form a regular grid in `crs`. Set `crs` to the grid's own projection.")
    return axes


def near(longitudes: np.ndarray, centre: float) -> np.ndarray:
    """The same meridians, numbered within 180° of `centre`."""
    return longitudes - 360 * np.round((longitudes - centre) / 360)


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell centres and sizes, in the units of the coordinate system."""

    x: np.ndarray
    y: np.ndarray
    width: float
    height: float
    crs_text: str

    @cached_property
    def crs(self) -> pyproj.CRS:
        return parse_crs(self.crs_text)

    @cached_property
    def is_geographic(self) -> bool:
        return self.crs.is_geographic

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y), len(self.x)

    @property
    def bounds(self) -> Box:
        """West, south, east and north edges."""
        return (
            float(self.x.min() - self.width / 2),
            float(self.y.min() - self.height / 2),
            float(self.x.max() + self.width / 2),
            float(self.y.max() + self.height / 2),
        )

    @cached_property
    def identity(self) -> str:
        return fingerprint(self.x, self.y, self.crs_text)

    def within(self, bounds: Box) -> "Cells":
        """The cells that overlap a box, north-up. Longitudes are renumbered to suit the box."""
        west, south, east, north = bounds
        x = near(self.x, (west + east) / 2) if self.is_geographic else self.x
        reach_x, reach_y = (0.5 - 1e-3) * self.width, (0.5 - 1e-3) * self.height
        x = np.unique(x[(x > west - reach_x) & (x < east + reach_x)])
        y = np.unique(self.y[(self.y > south - reach_y) & (self.y < north + reach_y)])[::-1]
        return Cells(x, y, self.width, self.height, self.crs_text)

    def locate(self, window: "Cells") -> tuple[np.ndarray, np.ndarray] | None:
        """The rows and columns at which this grid has a window's cells, or None if it lacks any."""
        if self.crs_text != window.crs_text and not self.crs.equals(window.crs, ignore_axis_order=True):
            return None
        x = near(self.x, float(window.x.mean())) if window.is_geographic else self.x
        found = []
        for have, want, size, wanted_size in (
            (self.y, window.y, self.height, window.height),
            (x, window.x, self.width, window.width),
        ):
            order = np.argsort(have, kind="stable")
            nearest = order[np.searchsorted(have[order], want - size / 2).clip(max=len(have) - 1)]
            if max(np.abs(have[nearest] - want).max(), abs(size - wanted_size)) > TOLERANCE * size:
                return None
            found.append(nearest)
        return found[0], found[1]
