"""Keeping the morning job going when one input fails."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from wqgeo.config.grids import Grid
from wqgeo.config.observations import Observations
from wqgeo.core.errors import WqgeoError
from wqgeo.cube.store import generation, open_cube
from wqgeo.workflows.build import built_before, update_cube
from wqgeo.workflows.study import Location, Study

MOST_FAILURES = 50
NEVER = 10**12  # seconds


def _with_sections(study: Study, **sections: object) -> Study:
    return replace(study, pipeline=study.pipeline.model_copy(update=sections))


def _from_cache(source: Observations | Grid) -> Observations | Grid | None:
    """The same source, content with the replies that it has; None if it is no service, or already is."""
    for key in ("erddap", "usgs"):
        if (service := getattr(source, key, None)) and service.refresh != NEVER:
            return source.model_copy(update={key: service.model_copy(update={"refresh": NEVER})})
    return None


def _without_file(study: Study, error: WqgeoError) -> tuple[Study, str] | None:
    files = (place for place in error.places if isinstance(place, Path))
    if file := next((file for file in files if file not in (study.file, *study.skipped)), None):
        return replace(study, skipped=study.skipped | {file}), "A file was left out"
    return None


def _with_later_duplicates(study: Study, error: WqgeoError) -> tuple[Study, str] | None:
    """A sonde that sends a time again has usually corrected it."""
    sources = study.pipeline.observations
    if error.code != "duplicates" or all(source.duplicates != "error" for source in sources):
        return None
    lenient = [x.model_copy(update={"duplicates": "last"}) if x.duplicates == "error" else x for x in sources]
    return _with_sections(study, observations=lenient), "Wherever readings conflict, the later row was used"


def _without_source(study: Study, error: WqgeoError) -> tuple[Study, str] | None:
    pipeline = study.pipeline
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
    note = "Earlier downloads were used" if cached else "A source was left out"
    return _with_sections(study, observations=observations, grids=grids), note


# The mildest first. Each gives the study to try next and what that means, or None if the error is not of its kind.
REMEDIES = (_with_later_duplicates, _without_file, _without_source)


def update_what_works(
    study: Study, verify: Callable[[Location], object], issue_time: int | None
) -> tuple[list[str], list[str]]:
    """As `update_cube`, but go on past the inputs that fail. Returns the audit's warnings, and what was done.

    That holds only if these settings have built before: otherwise the mistake is probably in them.
    """
    attempt, first = study, None
    notes: list[str] = []
    while len(notes) < MOST_FAILURES:
        try:
            return update_cube(attempt, verify, issue_time), notes
        except WqgeoError as error:
            if not (built_before(study) and generation(study.cube)):
                raise
            first = first or error
            if not (found := next(filter(None, (remedy(attempt, error) for remedy in REMEDIES)), None)):
                break
            # A station whose only file has failed must still be there, to be reported as having no data.
            attempt = replace(found[0], kept_stations=tuple(map(str, open_cube(study.cube)["station"].to_numpy())))
            notes.append(f"{found[1]}: {error}")
    # Yesterday's readings are better than yesterday's report, which would go on saying "clear".
    return [], [f"No new readings could be taken in, so the earlier ones were used: {first}"]
