"""A benchmark's runs, brought together: means and spreads over seeds, ranks, paired tests and published figures."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft, stats
from statsmodels.stats.multitest import multipletests

from wqgeo.config.models import Benchmark, Published
from wqgeo.core.metrics import METRICS
from wqgeo.evaluation.scores import POOLED
from wqgeo.evaluation.trials import PAIRED, Trial

CASE = ["target", "horizon"]
ENTRY = [*CASE, "model"]
BY_LEAD = ("crps", "mae", "mse", "bias", "variance")
FEWEST_PAIRS = 8


def paired_p_value(differences: np.ndarray, overlap: int) -> float:
    """The two-sided Diebold–Mariano test of a mean loss difference, for errors that persist over `overlap` issue times.

    The variance is the equal-weighted cosine estimate, with Student's t (Lazarus, Lewis, Stock and
    Watson). It uses only cycles several overlaps long, so long horizons leave few degrees of freedom.
    """
    count = len(differences)
    freedom = int(min(0.4 * count ** (2 / 3), count / (2 * overlap)))
    if count < FEWEST_PAIRS or freedom < 1:
        return np.nan
    variance = np.mean(fft.dct(differences, norm="ortho")[1 : freedom + 1] ** 2)
    if not variance:
        return float(not differences.any())
    return float(2 * stats.t.sf(abs(differences.mean()) / np.sqrt(variance / count), freedom))


def shortfall(values: pd.Series, metric: str) -> pd.Series:
    """How far a metric is from perfect."""
    return (values - METRICS[metric]).abs()


@dataclass(frozen=True)
class Comparison:
    runs: pd.DataFrame  # a row for each run
    leads: pd.DataFrame  # for each entry and lead
    stations: pd.DataFrame  # for each entry and station
    summary: pd.DataFrame  # for each entry: a model at a target and horizon
    overall: pd.DataFrame  # for each model
    details: list[dict[str, Any]]  # for each run: its names, loss curves and sample of forecasts
    tested: str  # the metric of the paired tests


def _paired_tests(
    summary: pd.DataFrame, details: Sequence[dict[str, Any]], section: Benchmark, metric: str, naive: Collection[str]
) -> pd.DataFrame:
    """Each model against the best naive one and against the first, with Holm's correction within a case."""
    losses: dict[tuple[Any, ...], list[np.ndarray]] = {}
    overlaps = {run["horizon"]: run["overlap"] for run in details}
    for run in details:
        sums = {name: np.array(values) for name, values in run["by_issue"][section.scale].items()}
        # Sums, not means, so that the tested difference is that of the table's figures.
        losses.setdefault(tuple(run[key] for key in ENTRY), []).append(sums[metric][sums["n"] > 0])
    tests = pd.DataFrame(np.nan, summary.index, ["p_naive", "p_first"])
    for (target, horizon), case in summary.groupby(CASE, sort=False):
        means = [np.mean(losses[target, horizon, model], axis=0) for model in case["model"]]
        baselines = np.flatnonzero(case["model"].isin(naive))
        references = {"p_first": 0} | (
            {"p_naive": baselines[case[metric].iloc[baselines].argmin()]} if len(baselines) else {}
        )
        for column, reference in references.items():
            values = pd.Series(
                {
                    row: paired_p_value(loss - means[reference], overlaps[horizon])
                    for index, (row, loss) in enumerate(zip(case.index, means, strict=True))
                    if index != reference and index not in baselines
                },
                dtype=float,
            ).dropna()
            if len(values):
                tests.loc[values.index, column] = multipletests(values, method="holm")[1]
    return tests


def _published(summary: pd.DataFrame, tables: Sequence[Published]) -> pd.DataFrame:
    """The first table that has a figure for an entry gives it."""

    def figures(target: str, horizon: int, model: str) -> dict[str, Any]:
        for table in tables:
            if table.target in (None, target) and (values := table.figures.get(model, {}).get(horizon)):
                named = {f"published_{metric}": value for metric, value in zip(table.metrics, values, strict=True)}
                return named | {"source": table.source}
        return {}

    return pd.DataFrame([figures(*entry) for entry in summary[ENTRY].itertuples(index=False)], summary.index)


def _overall(summary: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Means over the cases in which every model has finished, so that all face the same ones."""
    complete = summary[summary.groupby(CASE)["model"].transform("size") == summary["model"].nunique()]
    ranks = {
        f"{metric}_rank": shortfall(complete[metric], metric).groupby([complete[key] for key in CASE]).rank()
        for metric in metrics
    }
    by_model = complete.assign(**ranks).groupby("model", sort=False)
    means = by_model[[*metrics, *ranks, "seconds", "epoch_seconds", "parameters"]].mean()
    return means.assign(cases=by_model.size()).reset_index()


def compare(results: Iterable[tuple[Trial, pd.DataFrame]], section: Benchmark, naive: Collection[str]) -> Comparison:
    """A model of several targets gets the mean of their scores."""
    rows, leads, stations, details = [], [], [], []
    for trial, result in results:
        facts, result.attrs = result.attrs, {}  # pandas would copy them at every step
        scores = result[result["scale"] == section.scale]
        wide = scores.pivot_table("value", ["station", "lead"], "metric", sort=False).reindex(columns=list(METRICS))
        wide = wide.rename_axis(columns=None).reset_index().assign(**trial.names)
        every_station, every_lead = wide["station"] == POOLED, wide["lead"] == POOLED
        leads.append(wide[every_station & ~every_lead].astype({"lead": int}))
        stations.append(wide[every_lead & ~every_station])
        curves, stride = facts["curves"], np.diff(trial.issues).max(initial=1)
        costs = {
            "seconds": facts["seconds"],
            "epochs": len(curves) or np.nan,
            "epoch_seconds": np.mean([epoch["seconds"] for epoch in curves]) if curves else np.nan,
            "validation_loss": min((epoch["validation"] for epoch in curves), default=np.nan),
            "parameters": facts["parameters"],
            "windows": len(trial.issues),
        }
        rows.append(wide[every_station & every_lead].assign(**costs)[[*trial.names, *METRICS, *costs]])
        details.append(trial.names | facts | {"overlap": ceil(trial.model.task.horizon / stride)})

    runs = pd.concat(rows, ignore_index=True)
    by_entry = runs.drop(columns="seed").groupby(ENTRY, sort=False)
    summary = by_entry.mean().join(by_entry[list(METRICS)].std().add_suffix("_sd")).assign(seeds=by_entry.size())

    by_lead = pd.concat(leads).groupby([*ENTRY, "lead"], sort=False)
    width = 2 * stats.t.ppf(0.975, by_lead.size() - 1) * by_lead["mse"].sem()
    lead_table = by_lead[list(dict.fromkeys([*BY_LEAD, *section.metrics]))].mean().assign(mse_interval_width=width)
    last = lead_table.reset_index().query("lead == horizon").set_index(ENTRY)[section.metrics].add_suffix("_last_lead")
    summary = summary.join(last).reset_index()

    first = section.metrics[0]
    tested = first if first in PAIRED else "mse"
    summary = summary.join(_paired_tests(summary, details, section, tested, naive)).join(
        _published(summary, section.published)
    )
    station_table = pd.concat(stations).groupby([*ENTRY, "station"], sort=False)[list(METRICS)].mean().reset_index()
    overall = _overall(summary, section.metrics)
    return Comparison(runs, lead_table.reset_index(), station_table, summary, overall, details, tested)
