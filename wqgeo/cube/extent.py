"""The stretch of time that a cube covers, and the dates that cannot be meant."""

import time
from collections.abc import Sequence
from datetime import tzinfo

import numpy as np

from wqgeo.config.grids import Grid
from wqgeo.config.pipeline import Cube
from wqgeo.core.errors import WqgeoError, located
from wqgeo.core.limits import FIRST_YEAR, LAST_YEAR, MAX_GAP_YEARS, MAX_LEAD_YEARS, MAX_STEPS
from wqgeo.core.steps import DAY, YEAR, Clock, TimeAxis, format_moment, parse_duration, parse_moment, standard_offset
from wqgeo.cube.staging import PERIOD, StagedFile
from wqgeo.sources.grids.frames import Frames

# A reset clock or a mistyped year leaves a few dates alone, far from a record that is much shorter than the gap.
LONE_PERIODS = 2
LONE_GAP = 5 * YEAR
FUTURE_GAP = 60 * DAY


def _day(instant: int) -> str:
    return str(np.datetime64(int(instant), "s").astype("datetime64[D]"))


def _stray_period(periods: np.ndarray, *, may_be_early: bool, may_be_late: bool) -> tuple[int, str] | None:
    """Of the sorted weeks that hold data, one whose date must be wrong, and how far it is from the others."""
    starts, now = periods * PERIOD, time.time()
    for index in np.flatnonzero((gaps := np.diff(starts)) > FUTURE_GAP):
        before, after, gap = starts[: index + 1], starts[index + 1 :], gaps[index]
        is_future = before[-1] < now < after[0] - DAY
        is_late = is_future or len(after) < len(before)
        few, rest = (after, before) if is_late else (before, after)
        is_lone = len(few) <= LONE_PERIODS < len(rest) and gap > max(LONE_GAP, 2 * (rest[-1] - rest[0]))
        if (may_be_late if is_late else may_be_early) and (is_future or is_lone or gap > MAX_GAP_YEARS * YEAR):
            distance = f"{gap / YEAR:.0f} years" if gap > 2 * YEAR else f"in the future, {gap // DAY} days"
            return int(periods[index + is_late]), f"{distance} from the others"
    return None


def _refuse_stray_reading(files: Sequence[StagedFile], section: Cube, start: int, end: int) -> None:
    origins = {int(period): file for file in files for period in file.periods(start, end)}
    if stray := _stray_period(np.sort(list(origins)), may_be_early=not section.start, may_be_late=not section.end):
        period, distance = stray
        rows = origins[period].read(period * PERIOD, (period + 1) * PERIOD)
        row = rows["start"].argmax()
        with located(origins[period].origin):
            raise WqgeoError(
                f"line {rows['line'][row]}: a reading near {_day(rows['start'][row])} is {distance}. Correct "
                "its date, or set cube.start and cube.end.",
                "stray_date",
            )


def refuse_stray_frame(frames: Frames, grid: Grid) -> None:
    moments = frames.issued if grid.is_forecast else frames.starts
    periods, firsts = np.unique(moments // PERIOD, return_index=True)
    if stray := _stray_period(periods, may_be_early=not grid.start, may_be_late=not grid.end):
        index = firsts[np.searchsorted(periods, stray[0])]
        problem = f"{_day(moments[index])} is {stray[1]}. Correct its date, or set the grid's `start` and `end`."
    elif grid.is_forecast and (leads := frames.ends - frames.issued).max() > MAX_LEAD_YEARS * YEAR:
        index = leads.argmax()
        problem = f"{_day(frames.ends[index])} is over {MAX_LEAD_YEARS} years after its issue time. Correct its date."
    else:
        return
    with located(frames.paths[index]):
        raise WqgeoError(f"a frame near {problem}", "stray_date")


def refuse_stray_issue(issue_time: int, end: int) -> None:
    """`end` is where the readings end, which for simulated ones may be in the future."""
    if issue_time > max(end, time.time()) + YEAR:
        raise WqgeoError(
            f"--as-of: {_day(issue_time)} is over a year in the future, and the readings end on {_day(end)}. "
            "Correct the date."
        )


def readings_span(files: Sequence[StagedFile], section: Cube, zone: tzinfo) -> tuple[int, int]:
    """`start` and `end` as the pipeline sets them, or else as the readings do."""
    if not (filled := [file for file in files if file.rows]):
        place = files[0].origin if files else "observations"
        raise WqgeoError(
            f"{place}: no station file holds a reading. Check the files, `variables` and `keep`.", "no_readings"
        )
    first, last = min(file.first for file in filled), max(file.end for file in filled)
    start = parse_moment(section.start, zone) if section.start else first
    end = parse_moment(section.end, zone) if section.end else last
    record = f"The readings run from {_day(first)} to {_day(last - 1)} (UTC)."
    if start >= last or end <= first or not any(file.periods(start, end) for file in filled):
        raise WqgeoError(f"cube: no reading lies between `start` and `end`. {record}")
    for key, beyond in (("start", first - start), ("end", end - last)):
        if beyond > MAX_GAP_YEARS * YEAR:
            raise WqgeoError(
                f"cube.{key}: {getattr(section, key)} is over {MAX_GAP_YEARS} years beyond the readings. Correct it, "
                f"or leave it out. {record}"
            )
    _refuse_stray_reading(filled, section, start, end)
    if start < (FIRST_YEAR - 1970) * YEAR or end > (LAST_YEAR - 1970) * YEAR:
        with located(min(filled, key=lambda file: file.first).origin):
            raise WqgeoError(
                f"a cube must lie between the years {FIRST_YEAR} and {LAST_YEAR}. Check `time_format`. {record}",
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
