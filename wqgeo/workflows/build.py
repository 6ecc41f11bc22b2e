"""Creating or updating the cube."""

from collections.abc import Callable
from pathlib import Path

from wqgeo.config.loading import DEFAULT_FILE, Overrides
from wqgeo.core.cache import cached_json
from wqgeo.core.errors import listing
from wqgeo.core.findings import Findings
from wqgeo.core.fingerprints import file_signature, fingerprint
from wqgeo.core.progress import log
from wqgeo.core.publishing import locked
from wqgeo.core.steps import format_moment
from wqgeo.core.tasks import on_scheduler
from wqgeo.cube.assembly import find_inputs, plan_contents
from wqgeo.cube.audits.report import audit_cube
from wqgeo.cube.extent import refuse_stray_issue
from wqgeo.cube.layers import base_axis
from wqgeo.cube.store import generation, open_cube, time_axis, write_cube
from wqgeo.workflows.study import Location, Study


def _source_settings(study: Study) -> str:
    pipeline = study.pipeline
    places = [file for file in (pipeline.stations and pipeline.stations.path, pipeline.catchments.file) if file]
    sections = pipeline.model_dump(exclude={"forecast", "benchmark", "tune", "alerts", "standard"})
    return fingerprint(sections, [file.exists() and file_signature(file) for file in places])


def built_before(study: Study) -> bool:
    """Whether the last complete build had these settings, stations and catchments."""
    with cached_json(study.cache / "built.json", _source_settings(study)) as known:
        return bool(known)


def update_cube(
    study: Study, verify: Callable[[Path], object] | None = None, issue_time: int | None = None
) -> list[str]:
    """Bring the cube up to date with the files, and log and return the audit's warnings. A ready-made one is left.

    `verify` may refuse a new cube, which leaves the old one in place. With `issue_time`, rain that
    fell after the last reading is stored too, up to that time.
    """
    if study.ready_cube:
        if issue_time:
            refuse_stray_issue(issue_time, time_axis(open_cube(study.cube, chunks=None)).end)
        return []
    path, zone = Path(study.cube), study.pipeline.zone
    with locked(path):
        inputs = find_inputs(study.pipeline, study.locator, Findings(), issue_time, study.kept_stations)
        contents = plan_contents(inputs, study.attributes, Findings())
        computed = write_cube(path, contents, verify)
        if not study.kept_stations:
            with cached_json(study.cache / "built.json", _source_settings(study)) as built:
                built["done"] = True
        origins = len({file.origin for file in inputs.files})
        with cached_json(
            study.cache / "audit.json", fingerprint(generation(path), origins, sorted(inputs.listed))
        ) as known:
            if not known:
                known["warnings"] = [str(found) for found in audit_cube(inputs, path)[0] if found.severity != "info"]

    base, total = base_axis(inputs.axes), sum(len(layer.blocks) for layer in contents.layers)
    log.info(
        "Cube: %d stations at %s from %s to %s; %s",
        len(inputs.stations),
        listing(inputs.axes),
        format_moment(base.start, zone),
        format_moment(base.end, zone),
        f"computed {computed} of {total} blocks" if computed else "up to date",
    )
    for warning in known["warnings"]:
        log.warning("%s", warning)
    return known["warnings"]


def build(
    pipeline: Location = DEFAULT_FILE,
    *,
    scheduler: str | None = None,
    out: Location | None = None,
    overrides: Overrides = (),
) -> Path:
    """Create or update the cube. Only the blocks whose inputs changed are computed.

    Parameters
    ----------
    pipeline
        The pipeline file, or a folder that holds ``pipeline.yaml``.
    scheduler
        The address of a dask.distributed scheduler whose workers see the same files. Default: the
        current Dask client, or else this machine's threads.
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
    with on_scheduler(scheduler):
        update_cube(study)
    return Path(study.cube)
