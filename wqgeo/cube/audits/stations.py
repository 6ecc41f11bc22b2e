"""Audits of the station catalogue."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import shapely

from wqgeo.core.errors import listing
from wqgeo.core.findings import Finding, Severity
from wqgeo.core.steps import HOUR, standard_offset
from wqgeo.cube.assembly import Inputs
from wqgeo.sources.tables.table import folded

FAR, NEAR = 3, 0.25  # degrees from where a station belongs; and how much nearer swapping must bring it


def _swapped(inputs: Inputs) -> tuple[str, ...]:
    """Those that would be far nearer to their catchment, the other stations or the time zone if swapped."""
    placed = [station for station in inputs.stations if station.is_placed]
    if not placed:
        return ()
    positions = np.array([(station.lon, station.lat) for station in placed])
    if meridian := 15 * standard_offset(inputs.pipeline.zone) / HOUR:
        off, swapped_off = np.abs((np.median(positions, axis=0) - meridian + 180) % 360 - 180)
        if off > 30 and swapped_off < 15 and np.abs(positions[:, 0]).max() <= 90:
            return tuple(station.id for station in placed)
    found = []
    for station, position in zip(placed, positions, strict=True):
        catchment = inputs.catchments.get(station.id)
        outlined = catchment is not None and not catchment.is_circle
        home = catchment.shape if catchment and outlined else shapely.Point(np.median(positions, axis=0))
        distance, swapped_distance = shapely.distance(home, shapely.points([position, position[::-1]]))
        if (outlined or len(placed) > 2) and distance > FAR and swapped_distance < min(NEAR * distance, 2 * FAR):
            found.append(station.id)
    return tuple(found)


def audit_stations(inputs: Inputs) -> Iterator[Finding]:
    pipeline = inputs.pipeline
    place = str(pipeline.stations.path) if pipeline.stations else "stations"
    alike = Counter(folded(station.id).lstrip("0") for station in inputs.stations)
    if twins := tuple(station.id for station in inputs.stations if alike[folded(station.id).lstrip("0")] > 1):
        message = f"{listing(twins)} are separate stations, but differ only in punctuation or leading zeros."
        yield Finding("similar_ids", "warning", "stations", message, "Spell each station one way.", twins)
    unplaced = tuple(s.id for s in inputs.stations if not s.is_placed and s.id not in inputs.catchments)
    if unplaced and (pipeline.stations or pipeline.grids):
        message = f"there is no position for {listing(unplaced)}."
        yield Finding("no_position", "warning", place, message, "Add it under the id that the readings use.", unplaced)
    if idle := tuple(sorted(inputs.listed - {station.id for station in inputs.stations})):
        message = f"no reading has the id {listing(idle)}."
        remedy = "If the readings spell it another way, make the two agree."
        # A list of the whole network is usual. A slip would also leave a station with readings unlisted.
        severity: Severity = "info" if all(station.id in inputs.listed for station in inputs.stations) else "warning"
        yield Finding("unmatched_station", severity, place, message, remedy, idle)
    if swapped := _swapped(inputs):
        message = f"lon and lat look swapped for {listing(swapped)}."
        yield Finding(
            "swapped_position", "warning", place, message, "Give degrees east as lon, and north as lat.", swapped
        )
