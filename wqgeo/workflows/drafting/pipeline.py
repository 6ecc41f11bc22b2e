"""Drafting a pipeline from the files in a folder. What the files cannot tell is left for the user, marked TODO."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wqgeo.config.places import Stations
from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import DAY, HOUR, format_duration
from wqgeo.core.variables import VARIABLES
from wqgeo.geo.stations import read_catalogue
from wqgeo.workflows.drafting.grids import grid_lines
from wqgeo.workflows.drafting.survey import Survey, survey_folder
from wqgeo.workflows.drafting.tables import Entry, quoted, table_entries

MAX_NOTES = 20
NO_STATIONS = "# stations: stations.csv    # id, lon and lat; needed for catchment rain and maps"
EXAMPLE = Entry(
    [
        "path: readings.csv    # TODO: no station table was found; name yours",
        "# timezone: UTC    # TODO: the clock of the times in the file",
        "variables: {do_mg_l: dissolved_oxygen}",
    ]
)


@contextmanager
def _noting(survey: Survey, name: str) -> Iterator[None]:
    try:
        yield
    except WqgeoError as error:
        survey.notes.append(f"{name}: {error}")


def _listed_ids(survey: Survey) -> Collection[str]:
    with suppress(WqgeoError, IndexError):  # `check` reports what is wrong with the list
        return read_catalogue(Stations.parse(survey.stations[0], folder=survey.folder)).stations
    return ()


def _file_lines(key: str, names: list[str]) -> list[str]:
    return [f"{'# ' if index else ''}{key}: {quoted(name)}" for index, name in enumerate(names)]


def _grid_section(survey: Survey) -> list[str]:
    lines: list[str] = []
    for paths in sorted(survey.grids.values(), key=len, reverse=True):
        with _noting(survey, paths[0]):
            if lines:
                raise WqgeoError("a further grid. Add it under `grids`, with a name of its own.")
            lines = ["", "grids:", "  precipitation:", *(f"    {line}" for line in grid_lines(survey.folder, paths))]
    return lines


def draft_pipeline(folder: Path) -> str:
    """The text of a pipeline file for the data in a folder."""
    survey = survey_folder(folder)
    ids, grids = _listed_ids(survey), _grid_section(survey)
    entries: list[Entry] = []
    for paths in survey.tables.values():
        with _noting(survey, paths[0]):
            entries += table_entries(survey, paths, ids)
    entries = entries or [EXAMPLE]
    step = max(entry.step for entry in entries)
    counts = Counter(name for entry in entries for name in entry.variables)
    target = max([name for name in VARIABLES if name in counts] or counts or VARIABLES, key=counts.__getitem__)
    unlisted = len(survey.notes) - MAX_NOTES
    name = re.sub(r"\W+", "_", folder.name)[:80].strip("_") or "study"
    lines = [
        "# Drafted by `wqgeo init`. Settle each TODO, then run `wqgeo check`.",
        *(f"# Left out: {' '.join(note.split())}" for note in survey.notes[:MAX_NOTES]),
        *[f"# Left out: {unlisted} more"] * (unlisted > 0),
        f"name: {name}",
        "timezone: UTC    # TODO: where days begin, such as Europe/Berlin",
        *(_file_lines("stations", survey.stations) or [NO_STATIONS]),
        *_file_lines("catchments", survey.catchments),
        "",
        "observations:",
        *(f"  {'  ' if index else '- '}{line}" for entry in entries for index, line in enumerate(entry.lines)),
        *grids,
        "",
        "cube:",
        f"  steps: [{', '.join(dict.fromkeys(map(format_duration, (step, DAY))))}]"
        "    # the first is the base step; the others are multiples of it",
        "",
        "forecast:",
        f"  targets: [{target}]",
        f"  horizon: {'7D' if step == DAY else '3D' if step > HOUR else '1D'}",
        "  model: auto    # or xfmnet, which also looks at the rain frames",
        "",
        "# alerts:",
        f"#   - {{variable: {target}, below: 5, probability: 0.3}}",
    ]
    return "\n".join(lines) + "\n"
