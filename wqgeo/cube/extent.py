"""The stretch of time that a cube covers, and the limits on its size."""

from collections.abc import Sequence
from datetime import UTC, tzinfo

import numpy as np

from wqgeo.config.pipeline import Cube
from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import (
    YEAR,
    Clock,
    TimeAxis,
    format_moment,
    parse_duration,
    parse_moment,
    standard_offset,
)
from wqgeo.cube.staging import PERIOD, StagedFile

MAX_STEPS = 5_000_000
MAX_GAP_YEARS = 30


def readings_span(files: Sequence[StagedFile], section: Cube, zone: tzinfo) -> tuple[int, int]:
    """`start` and `end` as the pipeline sets them, or else as the readings do."""
    if not (firsts := [file.first for file in files if file.rows]):
        place = files[0].origin if files else "observations"
        raise WqgeoError(
            f"{place}: no station file holds a reading. Check the files, `variables` and `keep`.", "no_readings"
        )
    last = max(file.end for file in files if file.rows)
    start = parse_moment(section.start, zone) if section.start else min(firsts)
    end = parse_moment(section.end, zone) if section.end else last
    origins = {int(period): file.origin for file in files for period in file.periods(start, end)}
    if start >= last or end <= min(firsts) or not origins:
        raise WqgeoError(
            f"cube: no reading lies between `start` and `end`. The readings run from "
            f"{format_moment(min(firsts), zone)} to {format_moment(last, zone)}."
        )

    periods = np.sort(list(origins))
    gaps = np.flatnonzero(np.diff(periods) * PERIOD > MAX_GAP_YEARS * YEAR)
    if len(gaps) and not (section.start and section.end):
        stray = periods[gaps[0] + (gaps[0] + 1 > len(periods) / 2 - 0.5)]
        raise WqgeoError(
            f"{origins[stray]}: a reading near {format_moment(stray * PERIOD + PERIOD // 2, UTC)[:7]} is over "
            f"{MAX_GAP_YEARS} years from the others. Correct its date, or set cube.start and cube.end.",
            "stray_date",
        )
    return start, end


def time_axes(section: Cube, zone: tzinfo, start: int, end: int) -> dict[str, TimeAxis]:
    axes = {step: Clock(parse_duration(step), standard_offset(zone)).axis(start, end) for step in section.steps}
    if (length := axes[section.steps[0]].length) > MAX_STEPS:
        raise WqgeoError(
            f"cube.steps: {section.steps[0]} from {format_moment(start, zone)} to {format_moment(end, zone)} is "
            f"{length:,} steps; the limit is {MAX_STEPS:,}. Use a longer step, or set cube.start and cube.end."
        )
    return axes
