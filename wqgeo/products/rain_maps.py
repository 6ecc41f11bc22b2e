"""Recent rain, as a Cloud-Optimised GeoTIFF and as pictures for a web map."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from matplotlib import colors
from PIL import Image
from rasterio import warp
from rasterio.transform import Affine, array_bounds

from wqgeo.core.steps import DAY, TimeAxis, format_duration, format_moment, parse_zone

PERIODS = (DAY, 3 * DAY, 7 * DAY)
MOST_PICTURES, PICTURE_SIDE = 24, 320
WEB_MERCATOR = "EPSG:3857"
# mm, and ColorBrewer's PuBuGn, which is safe for the colour-blind.
LEVELS = (0.2, 1, 3, 10, 25, 60)
SHADES = ("#d0d1e6", "#a6bddb", "#67a9cf", "#3690c0", "#02818a", "#014636")
NO_DATA_SHADE = "#00000018"


@dataclass(frozen=True)
class RecentRain:
    frames: np.ndarray  # (time, y, x) in mm, north first, NaN where unknown
    axis: TimeAxis  # it ends with the newest frame that had arrived
    transform: Affine
    crs: str

    def total(self, period: int) -> tuple[int, np.ndarray]:
        """The whole steps that make up a period, in seconds, and their sum. One unknown step makes it unknown."""
        steps = max(1, period // self.axis.step)
        return steps * self.axis.step, self.frames[-steps:].sum(0) if steps <= len(self.frames) else self.frames[
            0
        ] * np.nan


def write_rain(rain: RecentRain, path: Path, tags: dict[str, str]) -> None:
    totals, (_, height, width) = dict(map(rain.total, PERIODS)), rain.frames.shape
    profile = {
        "crs": rain.crs,
        "transform": rain.transform,
        "dtype": "float32",
        "nodata": np.nan,
        "compress": "deflate",
    }
    with rasterio.open(path, "w", "COG", width, height, len(totals), **profile) as file:
        file.write(np.stack(list(totals.values())))
        file.descriptions = [f"rain over {format_duration(period)}" for period in totals]
        file.units = ["mm"] * len(totals)
        file.update_tags(until=format_moment(rain.axis.end, parse_zone("UTC")), **tags)


def rain_colours() -> tuple[colors.Colormap, colors.Normalize]:
    shades = colors.ListedColormap(SHADES[:-1]).with_extremes(under="#00000000", over=SHADES[-1], bad=NO_DATA_SHADE)
    return shades, colors.BoundaryNorm(LEVELS, len(SHADES) - 1)


def rain_pictures(rain: RecentRain) -> dict[str, Any]:
    """The last three days, or seven steps, as PNG addresses in the web map's projection, with their ends and box."""
    count = min(len(rain.frames), max(7, 3 * DAY // rain.axis.step))
    size = -(-count // MOST_PICTURES)
    count -= count % size
    sums = rain.frames[-count:].reshape(-1, size, *rain.frames.shape[1:]).sum(1)
    west, south, east, north = warp.transform_bounds(
        rain.crs, "EPSG:4326", *array_bounds(*sums.shape[1:], rain.transform)
    )
    box = [[max(south, -85), west], [min(north, 85), east]]
    edges = warp.transform_bounds("EPSG:4326", WEB_MERCATOR, west, box[0][0], east, box[1][0])
    warped = np.zeros((len(sums), PICTURE_SIDE, PICTURE_SIDE), np.float32)
    warp.reproject(
        np.nan_to_num(sums, nan=-1),
        warped,
        src_transform=rain.transform,
        src_crs=rain.crs,
        dst_transform=rasterio.transform.from_bounds(*edges, PICTURE_SIDE, PICTURE_SIDE),
        dst_crs=WEB_MERCATOR,
    )
    shades, norm = rain_colours()
    addresses = []
    for frame in warped:
        Image.fromarray(shades(norm(np.ma.masked_less(frame, 0)), bytes=True)).save(buffer := io.BytesIO(), "png")
        addresses.append(f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}")
    ends = rain.axis.end - size * rain.axis.step * np.arange(len(sums))[::-1]
    wettest = int(np.nan_to_num(sums).sum((1, 2))[::-1].argmax())
    return {
        "pictures": addresses,
        "ends": ends,
        "period": format_duration(size * rain.axis.step),
        "box": box,
        "shown": len(sums) - 1 - wettest,
    }
