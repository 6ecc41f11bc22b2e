"""One run of a benchmark: a model fitted and scored on one set of windows."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wqgeo.evaluation.backtests import forecast_blocks
from wqgeo.evaluation.scores import ScoreSheet
from wqgeo.models.base import Forecaster
from wqgeo.windows.panel import Panel
from wqgeo.windows.splits import Boundaries, thinned

ALL_TARGETS = "all"
SCATTER_POINTS = 300

# The metrics that are kept for each issue time, for paired tests, and the term that each is the mean of.
PAIRED = {"crps": "crps", "mae": "absolute", "mse": "squared"}


@dataclass(frozen=True)
class Trial:
    label: str
    model: Forecaster  # stays unfitted, so that a long benchmark holds one model at a time
    panel: Panel
    rows: Boundaries
    issues: np.ndarray
    calibrate: bool
    key: str  # changes with anything that would change the result

    @property
    def names(self) -> dict[str, str | int]:
        task = self.model.task
        target = task.targets[0] if len(task.targets) == 1 else ALL_TARGETS
        return {"target": target, "horizon": task.horizon, "model": self.label, "seed": task.seed}

    def run(self) -> pd.DataFrame:
        """The pooled scores, in the training rows' units. Its record and each issue time's losses are `attrs`."""
        model = deepcopy(self.model)
        model.fit(self.panel.as_of(self.rows.test), self.rows.validation)
        sheet = ScoreSheet(model.name, self.panel.target_values[: self.rows.validation])
        by_issue, last_leads = [], []
        for forecast, observed in forecast_blocks(model, self.panel, self.issues, calibrate=self.calibrate):
            by_target = []
            for terms, unit in zip(sheet.add(forecast, observed), sheet.deviations.T, strict=True):
                by_lead = terms.summed(1)
                scales = (by_lead.summed(2), by_lead.in_units_of(unit).summed(2))
                by_target.append([[getattr(sums, term).ravel() for term in ("n", *PAIRED.values())] for sums in scales])
            by_issue.append(np.sum(by_target, axis=0))
            last_leads.append([observed[:, -1, :, 0], forecast[f"{model.task.targets[0]}_mean"].to_numpy()[:, -1]])

        pairs = np.stack([np.concatenate(side).ravel() for side in zip(*last_leads, strict=True)], 1)
        scores = sheet.table(detailed=())
        scores.attrs = {
            "settings": model.settings,
            **model.details["run"],
            "parameters": model.size,
            "curves": model.details.get("losses", []),
            "scatter": pairs[thinned(np.flatnonzero(~np.isnan(pairs).any(axis=1)), SCATTER_POINTS)].tolist(),
            "by_issue": {
                scale: dict(zip(("n", *PAIRED), sums.tolist(), strict=True))
                for scale, sums in zip(("physical", "standardized"), np.concatenate(by_issue, axis=-1), strict=True)
            },
        }
        return scores
