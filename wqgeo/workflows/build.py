"""Creating or updating the cube."""

from collections.abc import Callable
from pathlib import Path

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.core.errors import listing
from wqgeo.core.progress import log
from wqgeo.core.publishing import locked
from wqgeo.core.steps import format_moment, standard_offset
from wqgeo.cube.assembly import grid_layers, list_grids, refuse_name_clashes, station_coordinates
from wqgeo.cube.extent import readings_span, time_axes
from wqgeo.cube.staging import stage_readings
from wqgeo.cube.station_layer import station_layer
from wqgeo.cube.store import write_cube
from wqgeo.geo.catchments import read_catchments
from wqgeo.geo.stations import read_catalogue
from wqgeo.workflows.study import Location, Study


def update_cube(study: Study, verify: Callable[[Path], object] | None = None, issue_time: int | None = None) -> None:
    """Bring the cube up to date with the files.

    `verify` may refuse a new cube, which leaves the old one in place. With `issue_time`, rain that
    fell after the last reading is stored too, up to that time.
    """
    pipeline, zone = study.pipeline, study.pipeline.zone
    catalogue = read_catalogue(pipeline.stations)
    with locked(study.cube):
        files = stage_readings(pipeline.observations, zone, study.cache / "readings")
        start, end = readings_span(files, pipeline.cube, zone)
        if empty := [file.origin for file in files if file.first is None]:
            log.warning("no reading was found in %s", listing(empty, 3))
        frames = list_grids(pipeline.grids, zone, study.cache / "frames")
        if issue_time is not None and frames and not pipeline.cube.end:
            end = max(end, min(issue_time, max(int(found.ends[-1]) for found in frames.values())))
        axes = time_axes(pipeline.cube, zone, start, end)

        resolved = catalogue.resolve({station for file in files for station in file.stations})
        stations = sorted({station.id: station for station in resolved.values()}.values(), key=lambda s: s.id)
        position = {station.id: index for index, station in enumerate(stations)}
        if pipeline.stations and (unplaced := [station.id for station in stations if not station.is_placed]):
            log.warning("%s gives no position for %s", pipeline.stations.path, listing(unplaced))
        catchments = read_catchments(pipeline.catchments, stations) if frames else {}

        layers = [
            station_layer(files, {name: position[station.id] for name, station in resolved.items()}, pipeline.quality),
            *grid_layers(pipeline.grids, frames, stations, catchments, pipeline.cube.bounds),
        ]
        refuse_name_clashes(layers)
        for name, found in frames.items():
            if not len(found.overlapping(start, end)):
                first, last = (format_moment(moment, zone) for moment in (found.starts[0], found.ends[-1]))
                log.warning("grids.%s runs from %s to %s, wholly outside the cube's time", name, first, last)
        attributes = study.attributes | {"utc_offset_seconds": standard_offset(zone)}
        computed, total = write_cube(study.cube, axes, layers, station_coordinates(stations), attributes, verify)

    base = axes[pipeline.cube.steps[0]]
    log.info(
        "Cube: %d stations at %s from %s to %s; %s",
        len(stations),
        listing(axes),
        format_moment(base.start, zone),
        format_moment(base.end, zone),
        f"computed {computed} of {total} blocks" if computed else "up to date",
    )


def build(pipeline: Location = DEFAULT_FILE, *, out: Location | None = None, overrides: Overrides = ()) -> Path:
    """Create or update the cube. Only the blocks whose inputs changed are computed.

    Parameters
    ----------
    pipeline
        The pipeline file, or a folder that holds ``pipeline.yaml``.
    out
        The output folder. Default: ``out/<name>/`` beside the pipeline file.
    overrides
        Settings to replace, as ``{"cube.end": "2022-01-01"}`` or ``["cube.end=2022-01-01"]``.

    Returns
    -------
    pathlib.Path
        The cube, for `wqgeo.open_cube`.
    """
    study = Study.open(pipeline, out, overrides)
    update_cube(study)
    return study.cube
