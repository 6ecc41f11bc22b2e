"""Scores, summed block by block so that they depend on neither block size nor memory."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.core.forecasts import targets_of
from wqgeo.core.metrics import Terms, metrics
from wqgeo.windows.scaling import centre_and_spread

COLUMNS = ["model", "target", "station", "lead", "metric", "scale", "value", "n"]
POOLED = "all"

# The metrics that are also given for each lead of each station.
DETAILED = ("crps", "mae", "mse", "rmse", "bias", "coverage80")


class ScoreSheet:
    """One model's errors. Only observed values are scored."""

    def __init__(self, model: str, past: np.ndarray) -> None:
        """The ``(time, station, target)`` values in `past` give each series' centre and standard deviation."""
        self.model = model
        self.centres, self.deviations = centre_and_spread(past)
        self.sums: dict[str, np.ndarray] = {}  # by target: (term, lead, station)
        self.stations: list[str] = []

    def add(self, forecast: xr.Dataset, observed: np.ndarray) -> list[Terms]:
        """Take in ``(issue_time, lead, station, target)`` observations, and return each target's terms."""
        self.stations = forecast["station"].to_numpy().tolist()
        added = []
        for index, target in enumerate(targets_of(forecast)):
            point, quantiles = forecast[f"{target}_mean"].to_numpy(), forecast[target].to_numpy()
            added.append(Terms.of(point, quantiles, observed[..., index], self.centres[:, index]))
            self.sums[target] = self.sums.get(target, 0) + np.concatenate(added[-1].summed(0))
        return added

    def table(self, detailed: Collection[str] = DETAILED) -> pd.DataFrame:
        """A long table with `all` for pooled stations or leads. Rows that pool neither have the `detailed` metrics."""
        parts = []
        for index, (target, sums) in enumerate(self.sums.items()):
            terms = Terms._make(np.concatenate([sums.sum(1, keepdims=True), sums], 1))
            counts = np.concatenate([terms.n.sum(1, keepdims=True), terms.n], 1).astype(int)
            pooled = np.ones(counts.shape, bool)
            pooled[1:, 1:] = False
            for scale, unit in (("physical", np.ones(1)), ("standardized", self.deviations[:, index])):
                scores = metrics(terms.in_units_of(unit), self.centres[:, index] / unit, centred=scale != "physical")
                for name, values in scores.items():
                    lead, station = cells = np.nonzero(~np.isnan(values) & (pooled | (name in detailed)))
                    columns = (
                        *(self.model, target, np.array([POOLED, *self.stations], object)[station]),
                        *(np.where(lead == 0, POOLED, lead.astype(str)), name, scale, values[cells], counts[cells]),
                    )
                    parts.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))
        return pd.concat(parts, ignore_index=True)


def headline(scores: pd.DataFrame) -> pd.DataFrame:
    """One row for each model and target: errors over all stations and leads, in standard deviations."""
    pooled = scores[(scores["station"] == POOLED) & (scores["lead"] == POOLED) & (scores["scale"] == "standardized")]
    wide = pooled.pivot_table(index=["target", "model", "n"], columns="metric", values="value", aggfunc="first")
    return wide.reset_index().sort_values(["target", "crps"])[
        ["target", "model", "crps", "mae", "rmse", "coverage80", "n"]
    ]
