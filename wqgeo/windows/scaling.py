"""Scaling fitted on training rows."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from wqgeo.core.variables import describe


@contextmanager
def empty_is_nan() -> Iterator[None]:
    """NumPy warns when a NaN-aware statistic has nothing to work on. Here NaN is the answer wanted."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mean of empty slice|All-NaN|Degrees of freedom", RuntimeWarning)
        yield


def _pooled_where_missing(statistic: np.ndarray, last_resort: float) -> np.ndarray:
    with empty_is_nan():
        pooled = np.nan_to_num(np.nanmedian(statistic, axis=0), nan=last_resort)
    return np.where(np.isnan(statistic), pooled, statistic)


def centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation over time. An empty or flat series borrows the other stations'."""
    with empty_is_nan():
        centre, spread = np.nanmean(values, axis=0, dtype=float), np.nanstd(values, axis=0, dtype=float)
    spread = np.where(spread > 1e-6 * np.abs(centre), spread, np.nan)
    return _pooled_where_missing(centre, 0.0), _pooled_where_missing(spread, 1.0)


@dataclass(frozen=True)
class Scaler:
    """A z-score or a min–max scale for each series. Skewed variables first pass through asinh(value / knee)."""

    knee: np.ndarray  # all three are (station, variable); a knee of 0 leaves the variable linear
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(
        cls, values: np.ndarray, variables: Sequence[str], *, compress: bool = True, method: str = "zscore"
    ) -> "Scaler":
        skewed = np.array([compress and describe(name).skewed for name in variables])
        with empty_is_nan():
            typical = np.nanmedian(np.where(values > 0, values, np.nan), axis=0)
        knee = _pooled_where_missing(typical, 1.0) / 2 * skewed
        values = cls(knee, np.zeros_like(knee), np.ones_like(knee)).forward(values)
        if method == "zscore":
            return cls(knee, *centre_and_spread(values))
        with empty_is_nan():
            low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        return cls(
            knee, _pooled_where_missing(low, 0.0), _pooled_where_missing(np.where(high > low, high - low, np.nan), 1.0)
        )

    def part(self, stations: np.ndarray, variable: int) -> "Scaler":
        """The scaler of one variable at these stations' positions."""
        return Scaler(*(part[stations, variable, None] for part in (self.knee, self.centre, self.spread)))

    def forward(self, values: np.ndarray) -> np.ndarray:
        if self.knee.any():
            values = np.where(self.knee > 0, np.arcsinh(values / np.where(self.knee > 0, self.knee, 1)), values)
        return ((values - self.centre) / self.spread).astype(np.float32)

    def backward(self, scaled: np.ndarray) -> np.ndarray:
        """Physical values of ``(..., station, target, quantile)``."""
        parts = (part[:, : scaled.shape[-2], None] for part in (self.knee, self.centre, self.spread))
        knee, centre, spread = (part.astype(np.promote_types(scaled.dtype, np.float32)) for part in parts)
        values = scaled * spread + centre
        return np.where(knee > 0, np.sinh(values.clip(-30, 30)) * knee, values) if knee.any() else values
