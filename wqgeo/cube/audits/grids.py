"""Audits of the grids."""

from collections import Counter
from collections.abc import Iterator
from datetime import tzinfo
from functools import cache

import numpy as np
import xarray as xr

from wqgeo.config.grids import Grid
from wqgeo.core.errors import listing
from wqgeo.core.findings import Finding, Severity
from wqgeo.core.steps import DAY, format_moment
from wqgeo.cube.store import time_axis
from wqgeo.sources.grids.frames import Frames, open_grid

SAMPLED_FRAMES = 17
MAX_MASK_CELLS = 1_000_000
MASK_DIFFERENCE = 0.2
PLAUSIBLE_MM_A_YEAR = (5, 12_000)  # wetter than this are only a few mountainsides


def audit_frames(name: str, grid: Grid, frames: Frames, zone: tzinfo) -> Iterator[Finding]:
    """Compare a sample of the files with one another. A different export often hides a different meaning."""

    @cache
    def traits(index: int) -> tuple[str, np.ndarray | None]:
        with open_grid(frames.paths[index], grid) as file:
            rows, columns = file.cells().shape
            mask = None
            if rows * columns <= MAX_MASK_CELLS:
                position = int(frames.positions[index])
                mask = np.isnan(file.read(slice(position, position + 1), slice(0, rows), slice(0, columns)))
            return file.declared() + (
                f" in {units}" if (units := file.units()) else ""
            ), None if mask is None or mask.all() else mask

    def differences(first: int, second: int) -> list[str]:
        (style, mask), (other_style, other_mask) = traits(first), traits(second)
        found = [f"they have {other_style}, the others {style}"] if style != other_style else []
        if (
            mask is not None
            and other_mask is not None
            and mask.shape == other_mask.shape
            and (mask != other_mask).mean() > MASK_DIFFERENCE
        ):
            found.append(f"{other_mask.mean():.0%} of their cells are masked, against {mask.mean():.0%}")
        return found

    def edge(usual: int, odd: int) -> int:
        """The odd frame that adjoins the usual ones."""
        while abs(odd - usual) > 1:
            middle = (usual + odd) // 2
            usual, odd = (usual, middle) if differences(reference, middle) else (middle, odd)
        return odd

    sample = np.unique(np.linspace(0, len(frames) - 1, SAMPLED_FRAMES).astype(int)).tolist() if len(frames) > 1 else []
    agreeing = Counter({first: sum(not differences(first, second) for second in sample) for first in sample})
    for reference, _ in agreeing.most_common(1):
        if odd := [place for place, index in enumerate(sample) if differences(reference, index)]:
            first = edge(sample[odd[0] - 1], sample[odd[0]]) if odd[0] else 0
            last = edge(sample[odd[-1] + 1], sample[odd[-1]]) if odd[-1] + 1 < len(sample) else len(frames) - 1
            yield Finding(
                "frames_disagree",
                "warning",
                f"grids.{name}",
                f"frames from {format_moment(frames.starts[first], zone)} ({frames.paths[first].name}) to "
                f"{format_moment(frames.ends[last], zone)} differ from the rest: "
                f"{'; '.join(differences(reference, sample[odd[0]]))}.",
                "Look at one in a GIS; if it is misplaced or in other units, leave them out with `start` or `end`.",
            )


def _is_sawtooth(rain: np.ndarray, hours: np.ndarray) -> bool:
    """Whether mean rain climbs through each UTC day and drops after midnight, as a running total does."""
    phases = np.unique(hours)
    if len(phases) < 3 or len(rain) < 5 * len(phases):
        return False
    means = np.array([rain[hours == phase].mean() for phase in phases])
    return bool(
        (np.diff(means[1:]) > 0).all()
        and means[-1] > 3 * means[:2].min()
        and (np.diff(rain)[np.diff(hours) > 0] >= 0).mean() > 0.85
    )


def audit_catchments(name: str, cube: xr.Dataset, zone: tzinfo) -> Iterator[Finding]:
    """Audit what a grid gave each station."""
    axis, place = time_axis(cube), f"grids.{name}"
    stations, placed = cube["station"].to_numpy(), cube["lon"].notnull().to_numpy()
    means, coverage = cube[f"catchment_{name}"].load(), cube[f"catchment_{name}_coverage"]
    summary = xr.Dataset(
        {"best": coverage.max("time"), "known": means.count("station"), "total": means.sum("station")}
    ).load()
    best, known = summary["best"].to_numpy(), summary["known"].to_numpy() > 0
    if not placed.any() and not known.any():
        return
    if not known.any():
        remedy = "Check the grid's dates, and that its frames cover whole steps (`interval`, `min_coverage`)."
        yield Finding("frames_missing", "warning", place, "no catchment has a value at any step.", remedy)
        return
    if len(masked := stations[placed & (best == 0)]):
        message = f"the catchment of {listing(masked)} lies wholly in cells without data."
        yield Finding(
            "station_off_grid", "warning", place, message, "Check the position, or give `catchments`.", tuple(masked)
        )
    if len(partial := stations[(best > 0) & (best < 0.5)]):
        message = f"under half of the catchment of {listing(partial)} has data, and its mean is of that part."
        yield Finding(
            "partial_catchment", "info", place, message, "Use a wider grid, or give `catchments`.", tuple(partial)
        )
    if not known.all():
        first = format_moment(axis.instant(int(known.argmin())), zone)
        message = f"{(~known).sum():,} of {len(known):,} steps have no value, the first at {first}."
        severity: Severity = "warning" if known.mean() < 0.9 else "info"
        yield Finding(
            "frames_missing", severity, place, message, "They stay gaps; add the missing files if they exist."
        )

    if means.attrs.get("units") == "mm":
        rain = summary["total"].to_numpy()[known] / summary["known"].to_numpy()[known]
        yearly = rain.mean() * 365 * DAY / axis.step
        if _is_sawtooth(rain, axis.starts[known] % DAY):
            message = "rain climbs through each UTC day and drops at midnight, as a running total does."
            yield Finding(
                "running_total", "warning", place, message, "Set `product: era5_land`, or `accumulated: true`."
            )
        elif len(rain) * axis.step >= 90 * DAY and not PLAUSIBLE_MM_A_YEAR[0] <= yearly <= PLAUSIBLE_MM_A_YEAR[1]:
            yield Finding(
                "suspect_units",
                "warning",
                place,
                f"rain averages {yearly:,.0f} mm a year.",
                "Check `units` and `interval`.",
            )
