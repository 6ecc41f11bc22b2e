"""Audits of the station variables."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any

import numpy as np
import xarray as xr

from wqgeo.core.errors import listing
from wqgeo.core.findings import Finding, Severity
from wqgeo.core.flags import FAIL
from wqgeo.core.steps import DAY, HOUR, TimeAxis, format_duration, format_moment
from wqgeo.core.variables import describe
from wqgeo.cube.audits.calendar import PEAK_HOURS, USUAL_PEAK_HOUR, by_day, peak_hours, swapped_dates
from wqgeo.cube.quality import run_lengths
from wqgeo.cube.store import measured_variables, time_axis

VALUES_PER_BATCH = 10_000_000
LONG_GAP = 14 * DAY
STUCK_FOR = 3 * DAY
STUCK_STEPS = 6
STRAIGHT_STEPS = 6
MIN_STRAIGHT_SHARE = 0.01

# By code: the severity, what is wrong at the stations, and the remedy.
WORDING: dict[str, tuple[Severity, str, str]] = {
    "no_readings": ("warning", "no value at all", "Check the files, `keep` and the units."),
    "low_coverage": ("info", "values in under half of the steps", "A longer step may suit these stations better."),
    "gap": ("info", "a long gap", "Gaps stay gaps; add the missing files if they exist."),
    "rejected": ("warning", "over 1% of the steps fail the quality tests", "Check `units`, `missing` and `quality`."),
    "suspect_units": (
        "warning",
        "a level that suggests another unit",
        "Check the source, and set the variable's `units`.",
    ),
    "stuck_sensor": (
        "warning",
        "one value for days on end",
        "To drop such runs, set quality.<variable>.reject to flat_line.",
    ),
    "interpolated": (
        "warning",
        "straight-line stretches that look filled in, not measured",
        "They flatter every score; set `drop_interpolated: true` on the source.",
    ),
    "day_month_swap": (
        "warning",
        "the series is far smoother with day and month exchanged wherever the day is 12 or less",
        'List the exchanged spelling first, as in `time_format: ["%Y/%d/%m %H:%M", "%Y/%m/%d %H:%M"]`.',
    ),
    "clock_offset": (
        "warning",
        "a daily peak at an unnatural hour",
        "Check the source's `timezone`, and the pipeline's.",
    ),
}


@dataclass
class SeriesAudit:
    axis: TimeAxis
    zone: tzinfo
    coverage: list[dict[str, Any]] = field(default_factory=list)
    notes: dict[tuple[str, str], dict[str, str]] = field(default_factory=lambda: defaultdict(dict))

    def findings(self) -> Iterator[Finding]:
        for (code, name), details in self.notes.items():
            severity, problem, remedy = WORDING[code]
            where = listing((f"{station} ({detail})" if detail else station for station, detail in details.items()), 6)
            yield Finding(code, severity, name, f"{problem}, at {where}.", remedy, tuple(details))

    def _time(self, row: int) -> str:
        return format_moment(self.axis.instant(int(row)), self.zone)

    def station(self, name: str, station: str, values: np.ndarray, failed: int, *, is_sum: bool) -> None:
        def note(code: str, detail: str = "") -> None:
            self.notes[code, name][station] = detail

        rows = np.flatnonzero(~np.isnan(values))
        if failed > 0.01 * (len(rows) + failed):
            note("rejected", f"{failed / (len(rows) + failed):.0%}")
        if not len(rows):
            note("no_readings")
            return
        step, kept, gaps = self.axis.step, values[rows], np.diff(rows, append=rows[-1] + 1) - 1
        record = {
            "variable": name,
            "station": station,
            "steps": len(rows),
            "coverage": len(rows) / len(values),
            "first": self._time(rows[0]),
            "last": self._time(rows[-1]),
            "longest_gap_hours": int(gaps.max()) * step / HOUR,
        }
        self.coverage.append(record)
        if (share := len(rows) / (rows[-1] - rows[0] + 1)) < 0.5:
            note("low_coverage", f"{share:.0%}")
        elif gaps.max() * step >= max(LONG_GAP, 7 * step):
            note("gap", f"{int(gaps.max()) * step // DAY} days after {self._time(rows[gaps.argmax()])[:10]}")
        lowest, highest = describe(name).typical
        if not lowest <= (median := np.median(kept)) <= highest or failed > len(rows):
            note("suspect_units", f"median {median:.3g} {describe(name).units or ''}".strip())
        if is_sum or len(rows) < 3:
            return

        change = np.diff(kept)
        repeats = run_lengths(change == 0)
        end = int(repeats.argmax())
        if (
            repeats[end] + 1 >= STUCK_STEPS
            and (held := int(rows[end + 1] - rows[end + 1 - repeats[end]]) * step) >= STUCK_FOR
        ):
            note(
                "stuck_sensor",
                f"{kept[end]:.4g} for {format_duration(held // DAY * DAY)} to {self._time(rows[end + 1])[:10]}",
            )
        tolerance = 4 * np.spacing(np.abs(kept[2:]))  # the cube is single precision
        straight = (
            (np.abs(np.diff(change)) <= tolerance)
            & (np.abs(change[1:]) > 5 * tolerance)
            & (gaps[:-2] + gaps[1:-1] == 0)
        )
        runs = run_lengths(straight)
        share = ((runs >= STRAIGHT_STEPS - 2).sum() + (STRAIGHT_STEPS - 3) * (runs == STRAIGHT_STEPS - 2).sum()) / len(
            rows
        )
        if share >= MIN_STRAIGHT_SHARE:
            note("interpolated", f"at least {share:.0%}")

    def calendar(
        self, name: str, stations: np.ndarray, values: np.ndarray, longitudes: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Notes a clock offset, and returns which stations look as if day and month were exchanged."""
        step, offset = self.axis.step, self.axis.clock.offset
        if DAY % step:
            return np.zeros(len(stations), bool)
        dates, days = by_day(values, self.axis)
        if name in PEAK_HOURS and step <= 6 * HOUR:
            # A lone reading is usually at the start of its step, and several are spread over it.
            within = step * (1 - 1 / np.maximum(counts, 1)) / 2 / HOUR
            to_solar = np.nan_to_num(longitudes / 15 - offset / HOUR)
            peaks = (peak_hours(days, np.arange(0, DAY, step)) + within + to_solar) % 24
            earliest, latest = PEAK_HOURS[name]
            for column in np.flatnonzero((peaks < earliest) | (peaks > latest)):
                shift = (peaks[column] - USUAL_PEAK_HOUR + 12) % 24 - 12
                clock = "local" if np.isnan(longitudes[column]) else "solar"
                self.notes["clock_offset", name][stations[column]] = (
                    f"{peaks[column]:.0f}:00 {clock} time, about {shift:+.0f} h"
                )
        return swapped_dates(dates, days)


def audit_series(cube: xr.Dataset, zone: tzinfo) -> SeriesAudit:
    """Audit a cube's base step, a batch of stations at a time."""
    audit = SeriesAudit(time_axis(cube), zone)
    size = max(1, VALUES_PER_BATCH // cube.sizes["time"])
    for name in measured_variables(cube):
        swapped = []
        is_sum = cube[name].attrs["cell_methods"].endswith("sum")
        for first in range(0, cube.sizes["station"], size):
            part = cube[[name, f"{name}_flag", f"{name}_count"]].isel(station=slice(first, first + size)).load()
            stations, values = part["station"].to_numpy(), part[name].to_numpy()
            failed = (part[f"{name}_flag"].to_numpy() == FAIL).sum(axis=0)
            for station, series, count in zip(stations, np.ascontiguousarray(values.T), failed, strict=True):
                audit.station(name, station, series, int(count), is_sum=is_sum)
            counts = part[f"{name}_count"].to_numpy().max(axis=0)
            swapped += list(stations[audit.calendar(name, stations, values, part["lon"].to_numpy(), counts)])
        if swapped:
            audit.notes["day_month_swap", name] = dict.fromkeys(swapped, "")
    # A station need not measure everything, so long as it measures something and the variable is measured somewhere.
    reporting = {record["station"] for record in audit.coverage}
    for name in dict.fromkeys(record["variable"] for record in audit.coverage):
        if silent := audit.notes.pop(("no_readings", name), {}).keys() - reporting:
            audit.notes["no_readings", name] = dict.fromkeys(sorted(silent), "")
    # Oxygen can peak at dawn where temperature governs it, so a plausible temperature clears the clock.
    timed = {record["station"] for record in audit.coverage if record["variable"] == "water_temperature"}
    doubted = audit.notes.pop(("clock_offset", "dissolved_oxygen"), {})
    if remaining := {station: detail for station, detail in doubted.items() if station not in timed}:
        audit.notes["clock_offset", "dissolved_oxygen"] = remaining
    return audit
