"""The usual value for the time of year, taken from other years only, so that it never holds its own answer."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from wqgeo.core.steps import DAY, YEAR, TimeAxis

WIDTHS_IN_DAYS = (0.7, 10, 30)
DAYS_IN_YEAR = YEAR / DAY


def _days(axis: TimeAxis, rows: np.ndarray) -> np.ndarray:
    return (axis.instant(rows) + axis.clock.offset) // DAY


def fit_seasons(values: np.ndarray, axis: TimeAxis) -> dict[str, np.ndarray]:
    """From ``(time, station)`` z-scores, a table of days that runs a year beyond them.

    Smoothings of three widths are mixed by least squares, which also shrinks a season that does not repeat.
    """
    days = _days(axis, np.arange(len(values)))
    first, known = days[0], ~np.isnan(values)
    days, per_day = days - first, DAY / axis.step
    totals = np.zeros((days[-1] + 367, 2, values.shape[1]), np.float32)
    np.add.at(totals, days, np.stack([np.nan_to_num(values), known], 1))
    others = np.zeros_like(totals)
    for year in range(1, int(len(totals) / DAYS_IN_YEAR) + 1):
        shift = round(year * DAYS_IN_YEAR)
        others[shift:] += totals[:-shift]
        others[:-shift] += totals[shift:]
    smoothed = np.array([gaussian_filter1d(others, width, axis=0, mode="nearest") for width in WIDTHS_IN_DAYS])
    means = np.moveaxis(smoothed[:, :, 0] / (smoothed[:, :, 1] + 0.1 * per_day), 0, -1)
    products = np.einsum("ds,dsi,dsj->ij", totals[:, 1], means, means, dtype=float, optimize=True)
    penalty = (1e-3 * np.trace(products) + 1e-6) * np.eye(len(WIDTHS_IN_DAYS))
    mix = np.linalg.solve(products + penalty, np.einsum("ds,dsi->i", totals[:, 0], means, dtype=float))
    # How well other years cover each day, from 0 to 1.
    trust = smoothed[1, :, 1] / (smoothed[1, :, 1] + 0.5 * per_day)
    tables = {"usual": means @ mix, "smooth": means[..., 1], "trust": trust}
    return {"first_day": np.array(first)} | {name: table.astype(np.float32) for name, table in tables.items()}


def look_up(
    seasons: dict[str, np.ndarray], name: str, axis: TimeAxis, rows: np.ndarray, stations: np.ndarray
) -> np.ndarray:
    """A table's ``(window, step)`` values. A day beyond it takes the same day of its last year."""
    table, span = seasons[name], np.arange(rows.min(), rows.max() + 1)
    days = _days(axis, span) - seasons["first_day"]
    years = np.ceil(np.maximum(days - len(table) + 1, 0) / DAYS_IN_YEAR)
    days = np.round(days - years * DAYS_IN_YEAR).astype(int).clip(0, len(table) - 1)
    return table[days[rows - span[0]], stations[:, None]]
