"""Reading a rain scenario such as ``50mm tomorrow``."""

import re
import unicodedata
from datetime import tzinfo

import numpy as np

from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import DAY, Clock, format_duration, format_moment, parse_duration
from wqgeo.windows.panel import Panel
from wqgeo.windows.rain import RAIN_SERIES

SCENARIO_MODEL = "auto_upper_bound"
MM_PER_UNIT = {"mm": 1, "cm": 10, "inch": 25.4, "inches": 25.4}
# A comma is a decimal mark unless three digits follow it, when it may as well separate thousands.
AMOUNT = re.compile(rf"(\d+(?:\.\d+|,\d\d?)?) ?({'|'.join(MM_PER_UNIT)})\b(?: of rain| rain)?")
LENGTH = re.compile(r" (?:over|in|for|within) (?:the next )?(\d[\d.]* ?[a-z]+)")
START = re.compile(r" (?:(today|tomorrow)|after (\d[\d.]* ?[a-z]+))")


def _storm(text: str, clock: Clock, issued: int) -> tuple[float, int, int]:
    """The mm, the start and the end. A storm lasts a day and begins at the issue time, unless it says otherwise."""
    amount, length, begins = AMOUNT.match(text), LENGTH.search(text), START.search(text)
    if not amount or sum(len(found[0]) for found in (amount, length, begins) if found) != len(text):
        raise WqgeoError(f"'{text}' is not a storm. Write it like 50mm, '50mm tomorrow' or '30mm over 6h after 12h'.")
    day, delay = begins.groups() if begins else (None, None)
    midnight = Clock(DAY, clock.offset).floor(issued) + DAY
    start = midnight if day == "tomorrow" else issued + parse_duration(delay or "0")
    end = start + parse_duration(length[1]) if length else midnight if day == "today" else start + DAY
    return float(amount[1].replace(",", ".")) * MM_PER_UNIT[amount[2]], start, end


def rain_by_lead(text: str, clock: Clock, issued: int, horizon: int) -> np.ndarray:
    """The mm in each step."""
    ahead, rain = clock.axis(issued, issued + horizon * clock.step), np.zeros(horizon, np.float32)
    words = " ".join(unicodedata.normalize("NFKC", text).lower().split()).rstrip(".?")
    for part in re.split(r" ?(?:(?<!\d),|[;+]) ?(?:and )?| and ", words):
        depth, start, end = _storm(part, clock, issued)
        if start >= ahead.end or end == start:
            raise WqgeoError(
                f"'{part}' brings no rain within the horizon of {format_duration(horizon * clock.step)}. Let it begin "
                "earlier, or lengthen forecast.horizon."
            )
        _, leads, shared = ahead.overlaps(np.array([start]), np.array([end]))
        rain[leads] += depth * shared / (end - start)
    return rain


def scenario_notes(by_lead: np.ndarray, panel: Panel, zone: tzinfo) -> list[str]:
    """How the scenario was understood, and whether the record has its like."""
    horizon, assumed, wet = len(by_lead), by_lead.sum(), len(panel) + np.flatnonzero(by_lead)
    words = "no rain"
    if len(wet):
        start, end = (format_moment(panel.axis.instant(row), zone) for row in (wet[0], wet[-1] + 1))
        words = f"{assumed:.4g} mm over every catchment between {start} and {end}, and no other rain"
    notes = [f"This is a scenario, not a forecast. It assumes {words}."]
    if not (rain := next((name for name in RAIN_SERIES if name in panel.variables), None)):
        return notes
    totals = np.nancumsum(panel.values[..., panel.variables.index(rain)], axis=0, dtype=float)
    if assumed > (wettest := (totals[horizon:] - totals[:-horizon]).max(initial=0)):
        notes.append(f"The record's wettest spell of this length had {wettest:.0f} mm, so this is a guess beyond it.")
    return notes
