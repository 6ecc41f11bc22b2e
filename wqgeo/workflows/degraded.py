"""Keeping the morning job going when one input fails."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from wqgeo.config.inputs import Grid, Observations
from wqgeo.core.errors import WqgeoError
from wqgeo.cube.store import generation, open_cube
from wqgeo.workflows.build import built_before, update_cube
from wqgeo.workflows.study import Study

MOST_FAILURES = 50
NEVER = 10**12  # seconds


def _from_cache(source: Observations | Grid) -> Observations | Grid | None:
    """The same source, content with the replies that it has; None if it is no service, or already is."""
    for key in ("erddap", "usgs"):
        if (service := getattr(source, key, None)) and service.refresh != NEVER:
            return source.model_copy(update={key: service.model_copy(update={"refresh": NEVER})})
    return None


def _without_cause(study: Study, error: WqgeoError) -> tuple[Study, str] | None:
    """The study without the file or source that an error is about, and what that means; None if it is about none."""
    pipeline = study.pipeline
    if files := [
        place for place in error.places if isinstance(place, Path) and place not in (study.file, *study.skipped)
    ]:
        return replace(study, skipped=study.skipped | {files[0]}), "A file was left out"
    sources: dict[str, Observations | Grid] = {f"observations.{n}": x for n, x in enumerate(pipeline.observations)}
    sources |= {f"grids.{name}": grid for name, grid in pipeline.grids.items()}
    if (key := next((str(place) for place in error.places if place in sources), None)) is None:
        return None
    if cached := _from_cache(sources[key]):
        sources[key] = cached
    else:
        del sources[key]
    observations = [source for source in sources.values() if isinstance(source, Observations)]
    grids = {name.removeprefix("grids."): grid for name, grid in sources.items() if isinstance(grid, Grid)}
    reduced = replace(study, pipeline=pipeline.model_copy(update={"observations": observations, "grids": grids}))
    return reduced, "Earlier downloads were used" if cached else "A source was left out"


def update_what_works(
    study: Study, verify: Callable[[Path], object], issue_time: int | None
) -> tuple[list[str], list[str]]:
    """As `update_cube`, but leave out the inputs that fail. Returns the audit's warnings, and what was left out.

    That holds only if these settings have built before: otherwise the mistake is probably in them.
    """
    attempt, first = study, None
    notes: list[str] = []
    while True:
        try:
            return update_cube(attempt, verify, issue_time), notes
        except WqgeoError as error:
            first = first or error
            may_go_on = built_before(study) and generation(study.cube) and len(notes) < MOST_FAILURES
            if not (may_go_on and (found := _without_cause(attempt, error))):
                raise first from None
            # A station whose only file has failed must still be there, to be reported as having no data.
            attempt = replace(found[0], kept_stations=tuple(map(str, open_cube(study.cube)["station"].to_numpy())))
            notes.append(f"{found[1]}: {error}")
