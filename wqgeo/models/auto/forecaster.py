"""`auto` and its kin: the core, averaged with any models that the user names."""

from itertools import combinations
from math import comb
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from wqgeo.config.fields import Several
from wqgeo.config.models import ModelChoice
from wqgeo.core.errors import WqgeoError
from wqgeo.core.quantiles import QUANTILES, mean_of
from wqgeo.models.auto.blending import blend, fit_blend
from wqgeo.models.auto.core import AutoCore, CoreOptions
from wqgeo.models.base import Forecaster, Task
from wqgeo.models.registry import create_model
from wqgeo.models.storage import prefixed, unprefixed
from wqgeo.windows.features.series import Windows
from wqgeo.windows.features.table import GROUPS, OWN, FeatureMaker
from wqgeo.windows.panel import Panel
from wqgeo.windows.rain import Scenario
from wqgeo.windows.scaling import centre_and_spread
from wqgeo.windows.splits import thinned, usable_issues
from wqgeo.windows.streams import Stream

WEIGHED_ISSUES = 24  # few, because a large member is slow
CAUTION = 0.3
NAMED_MEMBERS = "named_members"


class AutoOptions(CoreOptions):
    members: Several[ModelChoice] = Field(default_factory=list)
    _folder: Path | None = PrivateAttr(None)  # which the members' paths are relative to

    @model_validator(mode="after")
    def _remember_folder(self, info: ValidationInfo) -> Self:
        self._folder = (info.context or {}).get("folder")
        return self


class Auto(AutoCore):
    Options: ClassVar[type[AutoOptions]] = AutoOptions

    def __init__(self, name: str, task: Task, options: Any, cache: Path | None = None) -> None:
        super().__init__(name, task, options, cache)
        self.members = [
            create_model(
                x.name, task, x.options, folder=options._folder, cache=cache, place=f"forecast.model.members.{n}"
            )
            for n, x in enumerate(options.members)
        ]
        for member in self.members:
            if isinstance(member, Auto):
                raise WqgeoError(f"forecast.model.members: {member.name} cannot be a member. Name its members instead.")

    @property
    def needs_frames(self) -> bool:
        return any(member.needs_frames for member in self.members)

    @property
    def may_use_gpu(self) -> bool:
        return any(member.may_use_gpu for member in self.members)

    @property
    def uses_rain(self) -> bool:
        return super().uses_rain or any(member.uses_rain for member in self.members)

    def rainless(self) -> Forecaster:
        twin = super().rainless()
        assert isinstance(twin, Auto)
        twin.members = [member.rainless() for member in self.members]
        return twin

    def suits(self, details: dict[str, Any], panel: Panel) -> bool:
        saved = zip(self.members, details.get("members", []), strict=True)
        return all(member.suits(state["details"], panel) for member, state in saved)

    def fetch(self) -> list[Path]:
        return [path for member in self.members for path in member.fetch()]

    def require_data(self, record: Panel | Stream, validation: int) -> None:
        super().require_data(record, validation)
        for member in self.members:
            member.require_data(record, validation)

    def _with_members(self, panel: Panel, issues: np.ndarray, own: np.ndarray) -> np.ndarray:
        """``(member, issue, lead, station, target, quantile)``. The core's stands in where a member has none."""
        forecasts = (member.uncalibrated(panel, issues)[1] for member in self.members)
        return np.stack([own, *(np.where(np.isnan(quantiles), own, quantiles) for quantiles in forecasts)])

    def _fit(self, panel: Panel, validation: int) -> None:
        super()._fit(panel, validation)
        if not self.members:
            return
        for index, member in enumerate(self.members):
            member.fit(panel, validation)
            self.arrays |= prefixed(f"member.{index}", member.arrays)
        self.details["members"] = [{"stations": member.stations, "details": member.details} for member in self.members]

        horizon, prior = self.task.horizon, np.full(1 + len(self.members), 1 / (1 + len(self.members)))
        issues = thinned(usable_issues(panel, validation, len(panel), self.lookback, horizon), WEIGHED_ISSUES)
        forecasts = self._with_members(panel, issues, self._quantiles(panel, issues, held_out=True)[0])
        observed, importance = panel.future(issues, horizon), 1 / centre_and_spread(panel.target_values)[1]
        weights = [
            fit_blend(
                forecasts[..., target, :].swapaxes(2, 3).reshape(len(prior), -1, horizon, len(QUANTILES)),
                observed[..., target].swapaxes(1, 2).reshape(-1, horizon),
                np.tile(importance[:, target], len(issues)),
                prior,
                CAUTION,
            )
            for target in range(panel.target_count)
        ]
        self.arrays["member_weights"] = np.array(weights)
        for state, shares in zip(self.details["members"], np.mean(weights, 2).T[1:], strict=True):
            state["weights"] = dict(zip(panel.targets, shares.round(3).tolist(), strict=True))

    def _restore(self) -> None:
        for index, (member, state) in enumerate(zip(self.members, self.details.get("members", []), strict=True)):
            member.stations, member.details = tuple(state["stations"]), state["details"]
            member.arrays = unprefixed(f"member.{index}", self.arrays)
            member._restore()

    def _predict(self, panel: Panel, issues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        quantiles = self._quantiles(panel, issues)[0]
        if self.members:
            forecasts, weights = self._with_members(panel, issues, quantiles), self.arrays["member_weights"]
            quantiles = np.stack([blend(weights[n], forecasts[..., n, :]) for n in range(len(weights))], -2)
        return mean_of(quantiles), quantiles

    def explain(self, panel: Panel, issue: int, mean: np.ndarray) -> dict[str, np.ndarray]:
        """Shapley's values of the other input groups, on top of a forecast from the station's own history."""
        panel, others = panel.select(self.stations), [group for group in GROUPS if group != OWN]
        variants = [frozenset(part) for size in range(len(others) + 1) for part in combinations(others, size)]
        means = dict(zip(variants, mean_of(self._quantiles(panel, np.array([issue]), variants))[:, 0], strict=True))
        parts = {"usual": np.broadcast_to(self.arrays["means"], mean.shape)}
        parts[OWN] = means[frozenset(others)] - parts["usual"]
        for group in others:
            parts[group] = np.sum(
                [
                    (means[withheld] - means[withheld | {group}]) / (len(others) * comb(len(others) - 1, len(withheld)))
                    for withheld in variants
                    if group not in withheld
                ],
                axis=0,
            )
        return parts | ({NAMED_MEMBERS: mean - means[frozenset()]} if self.members else {})


class AutoLarge(Auto):
    class Options(AutoOptions):
        members: Several[ModelChoice] = Field([ModelChoice(name="chronos2")])


class AutoUpperBound(Auto):
    """Is told the rain that will fall. That bounds what a rain forecast could bring, and answers scenarios."""

    looks_ahead = True

    def _coming_rain(self, maker: FeatureMaker, windows: Windows) -> np.ndarray | None:
        if maker.rain is None:
            raise WqgeoError(
                f"{self.name} and --scenario need a record of rain to learn from. Add grids.precipitation, and name "
                "catchment_precipitation if you give forecast.inputs."
            )
        fallen, scenario = maker.rain.future(windows, self.task.horizon), maker.panel.coming_rain
        if isinstance(scenario, Scenario):
            return np.where(np.isnan(assumed := scenario(*windows, self.task.horizon)), fallen, assumed)
        return fallen
