"""Signs that the times are wrong. Arrays are ``(time, station)`` with NaN in gaps."""

import numpy as np

from wqgeo.core.steps import DAY, HOUR, TimeAxis

MIN_DAY_PAIRS = 30
SMOOTHER_BY = 0.8
MORE_NEIGHBOURS_BY = 1.15
MIN_CYCLE_DAYS = 20
MIN_CYCLE_SHARE = 0.1  # of the variation within days that the daily cycle must explain
# Solar hours between which the daily peak falls in natural water.
PEAK_HOURS = {"water_temperature": (11.0, 21.5), "dissolved_oxygen": (8.5, 20.5)}
USUAL_PEAK_HOUR = 15


def by_day(values: np.ndarray, axis: TimeAxis) -> tuple[np.ndarray, np.ndarray]:
    """The local dates, and ``(day, step of day, station)`` values. The step must divide a day."""
    first, rest = divmod(axis.start + axis.clock.offset, DAY)
    steps, before = DAY // axis.step, rest // axis.step
    padded = np.pad(values, ((before, -(before + len(values)) % steps), (0, 0)), constant_values=np.nan)
    days = padded.reshape(-1, steps, values.shape[1])
    return (first + np.arange(len(days))).astype("datetime64[D]"), days


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(known, values, 0).sum(axis) / known.sum(axis, dtype=values.dtype)


def swapped_dates(dates: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Which stations read better with day and month exchanged wherever the day is 12 or less.

    Water changes slowly, so the right reading of the dates has the smaller jumps from day to day or,
    in a record of a few months, the more days that adjoin.
    """
    years = np.arange(dates[0].astype("datetime64[Y]"), dates[-1].astype("datetime64[Y]") + 2).astype("datetime64[D]")
    whole = np.arange(years[0], years[-1])
    daily = np.full((len(whole), days.shape[2]), np.nan, np.float32)
    daily[np.searchsorted(whole, dates)] = _mean(days, 1)
    months = whole.astype("datetime64[M]")
    day, month = (whole - months).astype(int), months.astype(int) % 12
    partner = np.where(day < 12, (months - month + day).astype("datetime64[D]") + month, whole)
    affected = (day[1:] < 12) | (day[:-1] < 12)

    # Roots keep a few floods from deciding.
    jumps = [np.sqrt(np.abs(np.diff(order, axis=0))) for order in (daily, daily[np.searchsorted(whole, partner)])]
    given, exchanged = (_mean(jump[affected], 0) for jump in jumps)
    given_pairs, exchanged_pairs = ((~np.isnan(jump[affected])).sum(0) for jump in jumps)
    is_daily = (~np.isnan(jumps[0][~affected])).sum(0) >= MIN_DAY_PAIRS // 2
    smoother = (exchanged < SMOOTHER_BY * given) & (exchanged_pairs >= MIN_DAY_PAIRS)
    return is_daily & (smoother | (exchanged_pairs > MORE_NEIGHBOURS_BY * given_pairs + 3))


def peak_hours(days: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The hour of day at which each station peaks; NaN without a clear cycle. `times` is each step's, in seconds."""
    complete = ~np.isnan(days).any(axis=1, keepdims=True)
    departures = np.where(complete, days - days.mean(axis=1, keepdims=True), 0)
    wave = np.exp(2j * np.pi * times / DAY) @ departures.sum(0) / np.maximum(complete.sum((0, 1)), 1) / days.shape[1]
    variance = np.square(departures).sum((0, 1)) / np.maximum(complete.sum((0, 1)), 1) / days.shape[1]
    clear = (complete.sum((0, 1)) >= MIN_CYCLE_DAYS) & (2 * np.abs(wave) ** 2 > MIN_CYCLE_SHARE * variance)
    return np.where(clear, np.angle(wave) / (2 * np.pi) * DAY / HOUR % 24, np.nan)
