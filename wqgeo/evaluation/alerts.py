"""What an alert rule makes of a forecast, and how often it was right."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

from wqgeo.config.pipeline import Alert, count_steps
from wqgeo.core.quantiles import probability_below
from wqgeo.core.steps import HOUR, format_duration
from wqgeo.evaluation.scores import POOLED
from wqgeo.windows.freshness import fresh_values
from wqgeo.windows.panel import Panel

RULE_COLUMNS = ["variable", "condition", "limit", "within", "threshold"]


@dataclass(frozen=True)
class Rule:
    """An alert of the pipeline file, worked out for a panel."""

    section: Alert
    leads: int
    applies: np.ndarray  # to each station
    period: str  # as a duration, because a report's readers do not count in steps

    @classmethod
    def of(cls, section: Alert, step: int, horizon: int, applies: np.ndarray) -> "Rule":
        within = section.within or str(horizon)
        leads = count_steps(within, step)
        return cls(section, leads, applies, format_duration(leads * step) if within.isdecimal() else within)

    @property
    def names(self) -> dict[str, str | float]:
        section = self.section
        condition = "above" if section.below is None else "below"
        values = (section.variable, condition, self.limit, self.period, section.probability)
        return dict(zip(RULE_COLUMNS, values, strict=True))

    @property
    def limit(self) -> float:
        limit = self.section.above if self.section.below is None else self.section.below
        assert limit is not None
        return limit

    def breached(self, values: np.ndarray) -> np.ndarray:
        limit = np.float32(self.limit)  # as the cube holds it, so that a value equal to the limit is no breach
        return values > limit if self.section.below is None else values < limit

    def probabilities(self, forecast: xr.Dataset) -> np.ndarray:
        """``(issue, lead, station)``, within the rule's period."""
        quantiles = forecast[self.section.variable].to_numpy()[:, : self.leads]
        if self.section.below is None:
            return probability_below(-quantiles[..., ::-1], -self.limit)
        return probability_below(quantiles, self.limit)


@dataclass
class Verification:
    """Each rule's record over a backtest, gathered a block of issue times at a time."""

    rules: Sequence[Rule]
    panel: Panel
    max_age: int
    cases: list[pd.DataFrame] = field(default_factory=list)

    def add(self, forecast: xr.Dataset, issues: np.ndarray, observed: np.ndarray) -> None:
        """A case counts if the station was fresh, and a breach or at least half of the period was observed."""
        if not self.rules:
            return
        latest, _, fresh = fresh_values(self.panel, issues, self.max_age)
        for number, rule in enumerate(self.rules):
            target = self.panel.targets.index(rule.section.variable)
            values, chances = observed[:, : rule.leads, :, target], rule.probabilities(forecast).max(axis=1)
            breaches = rule.breached(values)
            decided = breaches.any(axis=1) | (np.isfinite(values).mean(axis=1) >= 0.5)
            issue, station = cells = np.nonzero(decided & fresh[..., target] & rule.applies & np.isfinite(chances))
            first = breaches.argmax(axis=1)[cells]
            columns = {"rule": number, "station": station, "chance": chances[cells], "steps_ahead": first}
            columns |= {"happened": breaches[issue, :, station].any(axis=1), "onset": issues[issue] + first}
            columns |= {"raised": chances[cells] >= rule.section.probability}
            self.cases.append(pd.DataFrame(columns | {"was_within": ~rule.breached(latest[..., target][cells])}))

    def _record(self, cases: pd.DataFrame) -> dict[str, float]:
        raised, happened = cases["raised"], cases["happened"]
        onsets = cases[happened & cases["was_within"]]
        warned = onsets[onsets["raised"]].groupby(["station", "onset"])["steps_ahead"].max()
        return {
            "hits": (raised & happened).sum(),
            "misses": (~raised & happened).sum(),
            "false_alarms": (raised & ~happened).sum(),
            "correct_negatives": (~raised & ~happened).sum(),
            "brier": ((cases["chance"] - happened) ** 2).mean(),
            "brier_base_rate": happened.mean() * (1 - happened.mean()),
            "onsets": len(onsets.drop_duplicates(["station", "onset"])),
            "onsets_warned": len(warned),
            "warning_hours": warned.mean() * self.panel.axis.step / HOUR,
        }

    def table(self, model: str) -> pd.DataFrame:
        """A row for each rule and station, and `all` for the pooled ones."""
        rows = []
        for number, cases in pd.concat(self.cases).groupby("rule") if self.cases else ():
            by_station = [(self.panel.stations[index], part) for index, part in cases.groupby("station")]
            for station, part in [(POOLED, cases), *by_station]:
                rows.append({"model": model} | self.rules[number].names | {"station": station} | self._record(part))
        return pd.DataFrame(rows, columns=None if rows else ["model", *RULE_COLUMNS, "station"])


def _in_words(row: pd.Series) -> str:
    warning = f", on average {row['warning_hours']:.0f} h ahead" if row["onsets_warned"] else ""
    return (
        f"{row['model']}, {row['variable']} {row['condition']} {row['limit']:g} within {row['within']}: "
        f"{row['hits']} hits, {row['misses']} misses, {row['false_alarms']} false alarms; "
        f"Brier score {row['brier']:.3f}. It warned of {row['onsets_warned']} of {row['onsets']} onsets{warning}."
    )


def describe_records(table: pd.DataFrame, models: Sequence[str]) -> list[str]:
    pooled = table[(table["station"] == POOLED) & table["model"].isin(models)]
    return [_in_words(row) for _, row in pooled.iterrows()]
