"""The default model: whichever baseline does best on the validation rows."""

import numpy as np

from wqgeo.core.metrics import crps
from wqgeo.models.base import Forecaster
from wqgeo.models.registry import BASELINES, create_model
from wqgeo.models.spread import issue_budget
from wqgeo.windows.panel import Panel
from wqgeo.windows.scaling import centre_and_spread
from wqgeo.windows.splits import thinned, usable_issues


class Auto(Forecaster):
    @property
    def method(self) -> str:
        return f"{self.name} ({self.details['chosen']})"

    def _member(self, name: str, arrays: dict[str, np.ndarray]) -> Forecaster:
        member = create_model(name, self.task)
        member.arrays = arrays
        return member

    def _fit(self, panel: Panel, validation: int) -> None:
        horizon = self.task.horizon
        scale = centre_and_spread(panel.target_values[:validation])[1]
        issues = usable_issues(panel, validation, len(panel), self.lookback, horizon)
        issues = thinned(issues, issue_budget(horizon, scale.size) // 8)
        scores = {}
        for name in BASELINES:
            member = self._member(name, {})
            member._fit(panel.as_of(validation), validation)
            errors = crps(member._predict(panel, issues)[1], panel.future(issues, horizon))
            scores[name] = float(np.nanmean(errors / scale))
        self.details = {"chosen": min(scores, key=scores.__getitem__), "validation_crps": scores}
        self._member(self.details["chosen"], self.arrays)._fit(panel, len(panel))

    def _predict(self, panel: Panel, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._member(self.details["chosen"], self.arrays)._predict(panel, issues)
