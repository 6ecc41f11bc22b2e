"""A benchmark's charts, as matplotlib figures."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wqgeo.evaluation.comparison import CASE, ENTRY, Comparison
from wqgeo.products.benchmark_tables import metric_name
from wqgeo.products.drawing import BLUE, GREY, VERMILION, line_style, panels

MAX_PANELS = 24


def plot_accuracy_against_time(overall: pd.DataFrame, metric: str) -> Figure:
    """Each model's mean score against its mean time to fit. A larger disc has more weights."""
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    axes = figure.subplots()
    for index, row in enumerate(overall.to_dict("records")):
        style = line_style(index)
        size = 30 + 25 * np.log10(1 + row["parameters"])
        place = row["seconds"], row[metric]
        axes.scatter(*place, size, style["color"], marker=style["marker"], edgecolors="white", label=f" {row['model']}")
    axes.set(xscale="log", xlabel="Seconds to fit", ylabel=metric_name(metric))
    axes.xaxis.set(major_formatter="{x:g}", minor_formatter="")
    axes.grid(color="#eeeeee")
    axes.set_axisbelow(True)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _lines(table: pd.DataFrame, by: Sequence[str], x: str, metric: str) -> Figure:
    groups = list(table.groupby(list(by), sort=False))[:MAX_PANELS]
    models = list(table["model"].unique())
    figure, cells = panels([", ".join(map(str, key)) for key, _ in groups])
    handles = {}
    for axes, (_, group) in zip(cells, groups, strict=True):
        for model, rows in group.sort_values(x, kind="stable").groupby("model", sort=False):
            style = line_style(models.index(model))
            [handles[model]] = axes.plot(rows[x], rows[metric], **style, markevery=max(1, len(rows) // 6))
        axes.set(xlabel=f"{x.capitalize()} (steps)", ylabel=metric_name(metric))
    figure.set_figwidth(figure.get_figwidth() + 2.5)
    figure.legend([handles[model] for model in handles], list(handles), loc="outside right center", frameon=False)
    return figure


def _by_run(runs: Sequence[dict[str, Any]]) -> tuple[Figure, Iterator[tuple[Axes, dict[str, Any]]]]:
    """A panel for the first seed of each entry."""
    firsts = {tuple(run[key] for key in ENTRY): run for run in reversed(runs)}
    chosen = list(reversed(firsts.values()))[:MAX_PANELS]
    figure, cells = panels([f"{run['model']}: {run['target']}, {run['horizon']}" for run in chosen])
    return figure, zip(cells, chosen, strict=True)


def plot_losses(runs: Sequence[dict[str, Any]]) -> Figure:
    figure, cells = _by_run(runs)
    for axes, run in cells:
        curves = pd.DataFrame(run["curves"])
        for part, colour in (("training", BLUE), ("validation", VERMILION)):
            axes.plot(curves["epoch"], curves[part], ".-", color=colour, label=part)
        axes.set(xlabel="Epoch", ylabel="Loss")
    figure.axes[0].legend(frameon=False)
    return figure


def plot_fits(runs: Sequence[dict[str, Any]]) -> Figure:
    """The last lead's forecasts against the observations, with the least-squares line."""
    figure, cells = _by_run(runs)
    for axes, run in cells:
        observed, forecast = np.reshape(run["scatter"], (-1, 2)).T
        axes.scatter(observed, forecast, 6, BLUE, alpha=0.5, linewidths=0)
        if len(ends := np.unique(observed)) > 1:
            axes.plot(ends[[0, -1]], ends[[0, -1]], color=GREY, linewidth=1)
            axes.plot(ends[[0, -1]], np.polyval(np.polyfit(observed, forecast, 1), ends[[0, -1]]), color=VERMILION)
        axes.set(xlabel="Observed", ylabel="Forecast, last lead")
    return figure


def benchmark_charts(comparison: Comparison, metric: str) -> Iterator[tuple[str, Figure]]:
    if len(comparison.overall):
        yield "accuracy_time", plot_accuracy_against_time(comparison.overall, metric)
    if len(comparison.leads):
        yield "leads", _lines(comparison.leads, CASE, "lead", metric)
    if comparison.summary["horizon"].nunique() > 1:
        yield "horizons", _lines(comparison.summary, ["target"], "horizon", metric)
    if trained := [run for run in comparison.details if run["curves"]]:
        yield "losses", plot_losses(trained)
    yield "fits", plot_fits(trained or comparison.details)
