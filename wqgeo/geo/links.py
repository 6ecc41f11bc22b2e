"""Which station flows to which, as nested catchments show."""

from collections.abc import Mapping

import numpy as np
import shapely

from wqgeo.geo.catchments import Catchment

INSIDE_SHARE = 0.9  # outlines drawn separately never agree exactly


def nested_links(catchments: Mapping[str, Catchment]) -> dict[str, list[str]]:
    """From each station to the one with the smallest larger catchment that holds its own. Circles show nothing."""
    names = [name for name, catchment in catchments.items() if not catchment.is_circle]
    shapes = np.array([catchments[name].shape for name in names], object)
    areas = shapely.area(shapes)
    inner, outer = shapely.STRtree(shapes).query(shapely.point_on_surface(shapes), "within")
    links: dict[str, list[str]] = {}
    for upper, lower in sorted(zip(inner, outer, strict=True), key=lambda pair: areas[pair[1]]):
        is_larger = names[upper] not in links and areas[lower] > areas[upper] * (1 + 1e-9)
        if is_larger and shapes[upper].intersection(shapes[lower]).area >= INSIDE_SHARE * areas[upper]:
            links[names[upper]] = [names[lower]]
    return links
