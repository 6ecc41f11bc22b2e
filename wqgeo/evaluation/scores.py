"""Scores, summed block by block so that they depend on neither block size nor memory."""

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.core.forecasts import targets_of
from wqgeo.core.metrics import covered, crps

COLUMNS = ["model", "target", "station", "lead", "metric", "scale", "value", "n"]
POOLED = "all"

# The power of the unit that each mean is in.
POWERS = {"crps": 1, "mae": 1, "mse": 2, "bias": 1, "coverage80": 0}


class ScoreSheet:
    """One model's errors. Only observed values are scored."""

    def __init__(self, model: str, deviations: np.ndarray) -> None:
        """`deviations` is each ``(station, target)``'s standard deviation before the first issue time."""
        self.model, self.deviations = model, deviations
        self.sums: dict[str, np.ndarray] = {}  # by target: (metric, lead, station), with the count last
        self.stations: list[str] = []

    def add(self, forecast: xr.Dataset, observed: np.ndarray) -> None:
        """`observed` is ``(issue_time, lead, station, target)``."""
        self.stations = forecast["station"].to_numpy().tolist()
        for index, target in enumerate(targets_of(forecast)):
            quantiles = forecast[target].to_numpy().astype(float)
            error = forecast[f"{target}_mean"].to_numpy().astype(float) - observed[..., index]
            truth = np.where(np.isnan(error), np.nan, observed[..., index])
            terms = [
                crps(quantiles, truth),
                np.abs(error),
                error**2,
                error,
                covered(quantiles, truth),
                ~np.isnan(error),
            ]
            self.sums[target] = self.sums.get(target, 0) + np.nansum(terms, axis=1)

    def table(self) -> pd.DataFrame:
        """A long table with a row for each station and lead, and `all` for the pooled ones."""
        parts = []
        for index, (target, sums) in enumerate(self.sums.items()):
            powers = np.array([*POWERS.values(), 0])[:, None, None]
            for scale, scaled in (
                ("physical", sums),
                ("standardized", sums / self.deviations[:, index] ** powers),
            ):
                for axis in (1, 2):
                    scaled = np.concatenate([scaled.sum(axis, keepdims=True), scaled], axis)
                lead, station = np.nonzero(scaled[-1])
                count = scaled[-1, lead, station]
                means = dict(zip(POWERS, scaled[:-1, lead, station] / count, strict=True))
                means["rmse"] = np.sqrt(means["mse"])
                labels = {
                    "model": self.model,
                    "target": target,
                    "station": np.array([POOLED, *self.stations], object)[station],
                    "lead": np.where(lead == 0, POOLED, lead.astype(str)),
                    "scale": scale,
                    "n": count.astype(int),
                }
                parts += [pd.DataFrame(labels | {"metric": name, "value": values}) for name, values in means.items()]
        return pd.concat(parts, ignore_index=True)[COLUMNS]


def headline(scores: pd.DataFrame) -> pd.DataFrame:
    """One row for each model and target: errors over all stations and leads, in standard deviations."""
    pooled = scores[(scores["station"] == POOLED) & (scores["lead"] == POOLED) & (scores["scale"] == "standardized")]
    wide = pooled.pivot_table(index=["target", "model", "n"], columns="metric", values="value", aggfunc="first")
    return wide.reset_index().sort_values(["target", "crps"])[
        ["target", "model", "crps", "mae", "rmse", "coverage80", "n"]
    ]
