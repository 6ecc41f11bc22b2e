"""Planning a cube from a pipeline's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wqgeo.config.pipeline import Pipeline
from wqgeo.core.errors import WqgeoError, listing, located
from wqgeo.core.findings import Findings
from wqgeo.core.limits import MAX_STATIONS, MAX_VARIABLES
from wqgeo.core.steps import parse_moment, standard_offset
from wqgeo.cube.extent import readings_span, refuse_stray_frame, refuse_stray_issue, time_axes
from wqgeo.cube.forecast_layer import forecast_layer
from wqgeo.cube.grid_layer import PlacedGrid, grid_layer
from wqgeo.cube.layers import Axes, Group, Layer
from wqgeo.cube.staging import StagedFile, stage_readings
from wqgeo.cube.station_layer import station_layer
from wqgeo.cube.store import Contents
from wqgeo.geo.catchments import Catchment, read_catchments
from wqgeo.geo.stations import Catalogue, Station, read_catalogue
from wqgeo.geo.weights import Placement, area_of_interest, place
from wqgeo.sources.grids.cells import Cells
from wqgeo.sources.grids.frames import Frames, list_frames, open_grid
from wqgeo.sources.grids.values import quantity_of, units_of
from wqgeo.sources.locating import Locator

RESERVED_NAMES = (
    *("time", "local_time", "issue_time", "valid_time", "lead", "quantile"),
    *("station", "station_name", "lon", "lat", "x", "y", "spatial_ref", "zarr.json"),
    *("status", "method", "last_observed", "rule"),  # a forecast's labels
)


@dataclass(frozen=True)
class Inputs:
    """A pipeline's files, found and listed."""

    pipeline: Pipeline
    files: list[StagedFile]
    resolved: dict[str, Station]  # by the ids that the files use
    catchments: dict[str, Catchment]
    frames: dict[str, Frames]
    axes: Axes
    listed: frozenset[str] = frozenset()  # the catalogue's ids

    @property
    def stations(self) -> list[Station]:
        by_id = {station.id: station for station in self.resolved.values()}
        return [by_id[identifier] for identifier in sorted(by_id)]


def _refuse_too_many(files: Sequence[StagedFile]) -> None:
    for key, kind, limit in (("stations", "station", MAX_STATIONS), ("methods", "variable", MAX_VARIABLES)):
        if len(names := {name for file in files for name in getattr(file, key)}) > limit:
            origin = max(files, key=lambda file: len(getattr(file, key))).origin
            raise WqgeoError(
                f"{origin}: the files hold {len(names):,} {kind}s, such as {listing(sorted(names), 3)}; the limit is "
                f"{limit:,}. Check which columns are read as {kind}s, or divide the study."
            )


def find_inputs(
    pipeline: Pipeline, locator: Locator, findings: Findings, issue_time: int | None = None, kept: Sequence[str] = ()
) -> Inputs:
    """With `issue_time`, the cube covers the frames up to then. It has the `kept` stations even without readings."""
    zone, section = pipeline.zone, pipeline.cube
    catalogue, sources = Catalogue(), []
    with findings.attempt():
        catalogue = read_catalogue(pipeline.stations)
    for index, source in enumerate(pipeline.observations):
        with findings.attempt(), located(f"observations.{index}"):
            limits = (parse_moment(moment, zone) if moment else None for moment in (section.start, section.end))
            sources.append(locator.tables(source, *limits))
    files = stage_readings(sources, zone, locator.cache / "readings", findings)
    start, end = readings_span(files, section, zone)
    refuse_stray_issue(issue_time or end, end)
    _refuse_too_many(files)
    positions = {station: position for file in reversed(files) for station, position in file.positions.items()}
    resolved = catalogue.resolve({station for file in files for station in file.stations} | set(kept), positions)
    inputs = Inputs(
        pipeline, files, resolved, {}, {}, time_axes(section, zone, start, end), frozenset(catalogue.stations)
    )

    if pipeline.grids or pipeline.catchments.file:
        with findings.attempt():
            inputs.catchments.update(read_catchments(pipeline.catchments, inputs.stations, locator.cache))
    wanted_end = end if section.end else max(end, issue_time or end)
    # `precipitation` comes first, so that its dimensions are plain y and x.
    for name in sorted(pipeline.grids, key=lambda name: name != "precipitation"):
        with findings.attempt(), located(f"grids.{name}"):
            grid = pipeline.grids[name]
            found = locator.grids(grid, start, wanted_end, area_of_interest(inputs.catchments, section.bounds))
            frames = list_frames(found, grid, zone, locator.cache / "frames" / f"{name}.json")
            refuse_stray_frame(frames, grid)
            inputs.frames[name] = frames
    ends = [int(frames.ends[-1]) for name, frames in inputs.frames.items() if not pipeline.grids[name].is_forecast]
    return replace(inputs, axes=time_axes(section, zone, start, max(end, min(wanted_end, max(ends, default=end)))))


def _placement(cells: Cells, inputs: Inputs, findings: Findings, name: str) -> Placement:
    try:
        with located(f"grids.{name}"):
            return place(cells, inputs.stations, inputs.catchments, inputs.pipeline.cube.bounds)
    except WqgeoError as error:
        if not error.stations:
            raise
        findings.error(error)
        inside = {station: found for station, found in inputs.catchments.items() if station not in error.stations}
        return place(cells, inputs.stations, inside, inputs.pipeline.cube.bounds)


def _grid_layers(inputs: Inputs, findings: Findings) -> list[Layer]:
    layers: list[Layer] = []
    geometries: list[tuple[Cells, str]] = []
    placements: dict[str, Placement] = {}
    forecasts = 0
    for name, frames in inputs.frames.items():
        section = inputs.pipeline.grids[name]
        with findings.attempt():
            with located(f"grids.{name}"):
                with open_grid(frames.paths[0], section) as file:
                    cells, units = file.cells(), units_of(file, section)
                quantity = quantity_of(name, section, units)
            if (key := cells.identity) not in placements:
                placements[key] = _placement(cells, inputs, findings, name)
            stored = placements[key].stored
            same = (suffix for other, suffix in geometries if other.shape == stored.shape and other.locate(stored))
            grid = PlacedGrid(section, quantity, placements[key], next(same, f"_{name}" if geometries else ""))
            geometries.append((stored, grid.suffix))
            if section.is_forecast:
                layers.append(forecast_layer(grid, frames, inputs.axes, f"_{name}" if forecasts else ""))
                forecasts += 1
            else:
                layers.append(grid_layer(grid, frames, inputs.axes))
    return layers


def _station_coordinates(stations: Sequence[Station]) -> dict[str, Any]:
    coordinates: dict[str, Any] = {
        "station": ("station", np.array([station.id for station in stations], object), {"cf_role": "timeseries_id"}),
        "station_name": ("station", np.array([station.name for station in stations], object)),
    }
    for key, name, units in (("lon", "longitude", "degrees_east"), ("lat", "latitude", "degrees_north")):
        values = np.array([getattr(station, key) for station in stations])
        coordinates[key] = ("station", values, {"standard_name": name, "units": units})
    return coordinates


def _refuse_clashes(groups: Sequence[Group]) -> None:
    # Case is ignored because each array is a folder.
    taken = {*RESERVED_NAMES, *(name.casefold() for group in groups for name in group.coordinates)}
    for array in (array for group in groups for array in group.arrays):
        if array.name.casefold() in taken:
            raise WqgeoError(f"the name {array.name} is taken twice in the cube. Rename the variable or the grid.")
        taken.add(array.name.casefold())


def plan_contents(inputs: Inputs, attributes: Mapping[str, Any], findings: Findings) -> Contents:
    pipeline, stations = inputs.pipeline, inputs.stations
    position = {station.id: index for index, station in enumerate(stations)}
    if "all" in position:
        raise WqgeoError("a station has the id 'all', which scores use for all stations together. Rename the station.")
    columns = {name: position[station.id] for name, station in inputs.resolved.items()}
    layers = [station_layer(inputs.files, columns, pipeline.quality, inputs.axes), *_grid_layers(inputs, findings)]

    _refuse_clashes([layer.groups[pipeline.cube.steps[0]] for layer in layers])
    attributes = {**attributes, "utc_offset_seconds": standard_offset(pipeline.zone)}
    return Contents(inputs.axes, layers, _station_coordinates(stations), attributes)
