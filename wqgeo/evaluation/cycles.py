"""The cycles, memory and volatility of one series: a pandas Series at a regular step, with NaN in its gaps."""

import numpy as np
import pandas as pd
from scipy import signal
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.tsa.stattools import acf

from wqgeo.core.steps import DAY, HOUR, cycle_steps

# The shortest and longest period of each band.
BANDS = {"half-daily": (11 * HOUR, 14 * HOUR), "daily": (20 * HOUR, 30 * HOUR), "10 to 20 days": (10 * DAY, 20 * DAY)}
PERIOD_BINS = 400
ANOMALY_DEVIATIONS = 3


def periodogram(series: pd.Series, step: int) -> pd.DataFrame:
    """Power by period in days, and its LOESS trend. Gaps add nothing, so no fill can invent a cycle.

    Where frequencies crowd, `power` is the highest in a narrow bin, so that peaks survive.
    """
    frequencies, power = signal.periodogram((series - series.mean()).fillna(0), DAY / step, detrend=False)
    table = pd.DataFrame({"period": 1 / frequencies[1:], "power": power[1:] * len(series) / series.count()})
    table = table[table["power"] > 0]
    bins = table.groupby(pd.cut(np.log(table["period"]), PERIOD_BINS), observed=True)["power"]
    peaks = table.loc[bins.idxmax()].set_index("period")
    trend = lowess(np.log(bins.mean()), np.log(peaks.index), frac=min(1, max(0.2, 5 / len(peaks))), return_sorted=False)
    return peaks.assign(trend=np.exp(trend))


def band_envelopes(series: pd.Series, step: int) -> pd.DataFrame:
    """The amplitude in each band that the step resolves and the record holds: a Butterworth filter, then Hilbert's."""
    filled = series.interpolate(limit_direction="both").to_numpy(float)
    envelopes = {}
    for name, (shortest, longest) in BANDS.items():
        if 2 * step < shortest and 4 * longest <= len(series) * step:
            sections = signal.butter(2, [step / longest, step / shortest], "bandpass", fs=1, output="sos")
            envelopes[name] = np.abs(signal.hilbert(signal.sosfiltfilt(sections, filled, padlen=longest // step)))
    return pd.DataFrame(envelopes, series.index).where(series.notna(), axis=0)


def autocorrelation(series: pd.Series, step: int) -> pd.Series:
    """By lag in days, over the pairs in which both values were observed."""
    lags, known = min(len(series) // 4, max(30 * DAY // step, 60)), series.notna().to_numpy(float)
    pairs = signal.correlate(known, known)[len(series) - 1 :][: lags + 1].round()
    # statsmodels divides every lag by the count at lag 0, which makes gaps look like forgetting.
    values = acf(series, nlags=lags, missing="conservative") * pairs[0] / np.where(pairs >= 10, pairs, np.nan)
    return pd.Series(values, np.arange(lags + 1) * step / DAY)


def volatility(series: pd.Series, step: int) -> pd.DataFrame:
    """The standard deviation of the preceding week (30 steps at least), and whether a value is far outside it."""
    width = max(7 * DAY // step, 30)
    before = series.rolling(width, min_periods=width // 2, closed="left")
    deviation = before.std()
    far = (series - before.mean()).abs() > ANOMALY_DEVIATIONS * deviation
    return pd.DataFrame({"deviation": deviation, "anomaly": far & (deviation > 0)})


def decompose(series: pd.Series, step: int) -> pd.DataFrame:
    """A centred mean over one cycle, and what it leaves."""
    width = cycle_steps(step)
    trend = series.rolling(width, min_periods=-(-3 * width // 4), center=True).mean()
    return pd.DataFrame({"trend": trend, "rest": series - trend})


def rain_response(series: pd.Series, rain: pd.Series, step: int) -> pd.Series:
    """The correlation of log(1 + rain) in a step with the change since the step before, by lag in days.

    Both lose their mean for the time of day first, since storms and oxygen each keep hours of their own.
    """
    hours = np.arange(len(series)) * step % DAY
    level, wet = (part - part.groupby(hours).transform("mean") for part in (series, np.log1p(rain.clip(lower=0))))
    reach = max(5 * DAY // step, 10)
    lags = np.unique(np.linspace(0, reach, 60).round().astype(int))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = [wet.corr(level.shift(-lag) - level.shift(1), min_periods=30) for lag in lags]
    return pd.Series(values, lags * step / DAY)
