"""The analysis page's pictures. A table of values has a row for each local time and a column for each station."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wqgeo.evaluation import cycles
from wqgeo.products.drawing import BLUE, COLOURS, GREY, INK, VERMILION, panels
from wqgeo.windows.splits import Boundaries

HEAT_MAP_COLUMNS = 700
MAX_LABELS = 40
THIN: dict[str, Any] = {"linewidth": 0.7, "rasterized": True}


def _time_axis(axes: Axes) -> None:
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))


def _by_station(values: pd.DataFrame, draw: Callable[[Axes, pd.Series], object], **labels: str) -> Figure:
    figure, cells = panels(list(values.columns))
    for axes, (_, series) in zip(cells, values.items(), strict=True):
        draw(axes, series)
        axes.set(**labels)
    if cells[0].get_legend_handles_labels()[0]:
        cells[0].legend(framealpha=0.8, fontsize=8)
    return figure


def plot_heat_map(values: pd.DataFrame, units: str) -> Figure:
    means = values.groupby(np.arange(len(values)) * min(HEAT_MAP_COLUMNS, len(values)) // len(values)).mean()
    figure, [axes] = panels([""], size=(11.1, 1.4 + 0.18 * min(values.shape[1], MAX_LABELS)))
    start, end = dates.date2num(values.index[[0, -1]])
    low, high = np.nanpercentile(means, [1, 99])
    extent = (start, end, values.shape[1] - 0.5, -0.5)
    image = axes.imshow(means.T, aspect="auto", interpolation="none", extent=extent, vmin=low, vmax=high)
    labelled = range(0, values.shape[1], -(-values.shape[1] // MAX_LABELS))
    axes.set_yticks(labelled, values.columns[labelled])
    figure.colorbar(image, label=units, extend="both", pad=0.01)
    _time_axis(axes)
    return figure


def plot_periodograms(values: pd.DataFrame, step: int) -> Figure:
    def draw(axes: Axes, series: pd.Series) -> None:
        spectrum = cycles.periodogram(series, step)
        axes.loglog(spectrum["power"], color=BLUE, linewidth=0.7)
        axes.loglog(spectrum["trend"], color=VERMILION, label="LOESS")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()

    return _by_station(values, draw, xlabel="Period (days)", ylabel="Power")


def plot_envelopes(values: pd.DataFrame, step: int, units: str) -> Figure:
    def draw(axes: Axes, series: pd.Series) -> None:
        for colour, (band, envelope) in zip(COLOURS, cycles.band_envelopes(series, step).items(), strict=False):
            axes.plot(envelope, color=colour, label=band, **THIN)
        _time_axis(axes)

    return _by_station(values, draw, ylabel=f"Amplitude {units}")


def plot_autocorrelations(values: pd.DataFrame, step: int) -> Figure:
    def draw(axes: Axes, series: pd.Series) -> None:
        axes.axhline(0, color=GREY, linewidth=0.7)
        axes.plot(cycles.autocorrelation(series, step), color=BLUE, linewidth=1)

    return _by_station(values, draw, xlabel="Lag (days)", ylabel="Correlation")


def plot_volatility(values: pd.DataFrame, step: int, units: str) -> Figure:
    def draw(axes: Axes, series: pd.Series) -> None:
        table = cycles.volatility(series, step)
        axes.plot(table["deviation"], color=BLUE, **THIN)
        anomalies = table["deviation"][table["anomaly"]]
        axes.plot(anomalies, ".", color=VERMILION, markersize=3, label="beyond 3 deviations", rasterized=True)
        _time_axis(axes)

    return _by_station(values, draw, ylabel=f"Standard deviation {units}")


def plot_decompositions(values: pd.DataFrame, step: int, units: str) -> Figure:
    def draw(axes: Axes, series: pd.Series) -> None:
        parts = cycles.decompose(series, step)
        axes.plot(series, color="#cccccc", label="observed", **THIN)
        axes.plot(parts["trend"], color=INK, label="trend", **THIN)
        axes.plot(parts["rest"], color=BLUE, label="the rest", **THIN)
        _time_axis(axes)

    return _by_station(values, draw, ylabel=units)


def plot_months(values: pd.DataFrame, units: str) -> Figure:
    def draw(axes: Axes, series: pd.Series) -> None:
        months = [series[series.index.month == month].dropna() for month in range(1, 13)]
        axes.boxplot(months, tick_labels=list("JFMAMJJASOND"), showfliers=False, medianprops={"color": VERMILION})

    return _by_station(values, draw, ylabel=units)


def plot_quarters(values: pd.DataFrame, units: str) -> Figure:
    def draw(axes: Axes, series: pd.Series) -> None:
        for quarter, means in (table := series.resample("QS").mean()).groupby(table.index.quarter):
            axes.bar(means.index, means, 80, align="edge", color=COLOURS[quarter - 1], label=f"Q{quarter}")
        _time_axis(axes)

    return _by_station(values, draw, ylabel=units)


def plot_shifts(values: pd.DataFrame, rows: Boundaries, units: str) -> Figure:
    def draw(axes: Axes, series: pd.Series) -> None:
        bins = np.histogram_bin_edges([], 40, tuple(series.quantile([0.005, 0.995])))
        parts = {"training": series.iloc[: rows.validation], "test": series.iloc[rows.test : rows.end]}
        for colour, (name, part) in zip(COLOURS, parts.items(), strict=False):
            shares = np.histogram(part.dropna(), bins)[0] / max(1, part.count())
            axes.stairs(shares, bins, fill=True, alpha=0.5, color=colour, label=name)

    return _by_station(values, draw, xlabel=units, ylabel="Share")


def plot_rain_responses(values: pd.DataFrame, rain: pd.DataFrame, step: int) -> Figure:
    def draw(axes: Axes, series: pd.Series) -> None:
        axes.axhline(0, color=GREY, linewidth=0.7)
        axes.plot(cycles.rain_response(series, rain[series.name], step), ".-", color=BLUE)

    return _by_station(values, draw, xlabel="Days after the rain", ylabel="Correlation with the change")


def plot_correlations(table: pd.DataFrame) -> Figure:
    side = 2.2 + 0.35 * min(len(table), 18)
    figure, [axes] = panels([""], size=(side + 1, side))
    figure.colorbar(axes.imshow(table, "RdBu_r", vmin=-1, vmax=1, interpolation="none"), shrink=0.7)
    axes.set_xticks(range(len(table)), table.columns, rotation=45, ha="right")
    axes.set_yticks(range(len(table)), table.index)
    for (row, column), value in np.ndenumerate(table.to_numpy()) if len(table) <= 16 else ():
        text = "" if np.isnan(value) else f"{value:.2f}"
        axes.text(column, row, text, ha="center", va="center", fontsize=7, color="white" if abs(value) > 0.6 else INK)
    return figure


def plot_embedding(points: pd.DataFrame) -> Figure:
    figure, cells = panels(["Split at random", "Split by time"], size=(4.5, 4))
    for axes, column in zip(cells, ("at_random", "by_time"), strict=True):
        for is_test, name, colour, marker in ((False, "training", BLUE, "o"), (True, "test", VERMILION, "^")):
            part = points[points[column] == is_test]
            axes.scatter(part["x"], part["y"], 9, colour, marker=marker, label=name, linewidths=0)
        axes.set(xticks=[], yticks=[])
    cells[0].legend()
    return figure
