"""Reading a rain scenario such as ``50mm tomorrow``."""

import re

import numpy as np

from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import DAY, Clock, format_duration, parse_duration
from wqgeo.windows.panel import Panel
from wqgeo.windows.rain import RAIN_SERIES, Scenario

SCENARIO_MODEL = "auto_upper_bound"
STORM = re.compile(r"(\d+(?:\.\d+)?) ?mm(?: (?:over|in) (.+?))?(?: (tomorrow)| after (.+))?")


def rain_by_lead(text: str, clock: Clock, issued: int, horizon: int) -> np.ndarray:
    """The mm in each step. A storm lasts a day and begins at the issue time, unless it says otherwise."""
    ahead, rain = clock.axis(issued, issued + horizon * clock.step), np.zeros(horizon, np.float32)
    for part in re.split(r", | and ", " ".join(text.lower().split())):
        if not (storm := STORM.fullmatch(part)):
            raise WqgeoError(
                f"'{part}' is not a storm. Write it like 50mm, '50mm tomorrow' or '30mm over 6h after 12h'."
            )
        amount, length, tomorrow, delay = storm.groups()
        start = Clock(DAY, clock.offset).floor(issued) + DAY if tomorrow else issued + parse_duration(delay or "0")
        seconds = parse_duration(length or "1D")
        if start >= ahead.end or not seconds:
            raise WqgeoError(
                f"'{part}' brings no rain within the horizon of {format_duration(horizon * clock.step)}. Let it begin "
                "earlier, or lengthen forecast.horizon."
            )
        _, leads, shared = ahead.overlaps(np.array([start]), np.array([start + seconds]))
        rain[leads] += float(amount) * shared / seconds
    return rain


def scenario_notes(text: str, scenario: Scenario, panel: Panel) -> list[str]:
    notes = [f"This is a scenario, not a forecast. It assumes this rain over every catchment, and no other: {text}."]
    if not (rain := next((name for name in RAIN_SERIES if name in panel.variables), None)):
        return notes
    totals = np.nancumsum(panel.values[..., panel.variables.index(rain)], axis=0, dtype=float)
    horizon, assumed = len(scenario.by_lead), scenario.by_lead.sum()
    if assumed > (wettest := (totals[horizon:] - totals[:-horizon]).max(initial=0)):
        notes.append(f"The record's wettest spell of this length had {wettest:.0f} mm, so this is a guess beyond it.")
    return notes
