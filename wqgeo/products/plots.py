"""The report's pictures, as matplotlib figures."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from matplotlib import dates
from matplotlib.figure import Figure

from wqgeo.core.quantiles import HIGH, LOW, MEDIAN
from wqgeo.core.steps import DAY
from wqgeo.core.variables import describe
from wqgeo.geo.catchments import Catchment
from wqgeo.products.drawing import BLUE, GREY, INK, STATUS_STYLES, VERMILION, panels
from wqgeo.products.pages import shown_unit

MAX_LABELS = 40


def _with_unit(label: str, unit: str | None) -> str:
    return f"{label} ({shown_unit(unit)})" if shown_unit(unit) else label


def plot_stations(stations: pd.DataFrame, catchments: Mapping[str, Catchment]) -> Figure:
    """A map of the stations that have a position, by status if the table has one, over their catchments."""
    placed = stations.dropna(subset=["lon", "lat"])
    figure = Figure(figsize=(7.5, 5.5), layout="constrained")
    axes = figure.subplots()
    for catchment in catchments.values():
        for part in shapely.get_parts(catchment.shape):
            style = ":" if catchment.is_circle else "-"
            axes.fill(
                *part.exterior.xy,
                facecolor=(0, 0.45, 0.7, 0.06),
                edgecolor="#7d9db3",
                linestyle=style,
                linewidth=0.8,
            )
    few = len(placed) <= MAX_LABELS
    for status, group in placed.groupby(placed.get("status", np.full(len(placed), "clear"))):
        colour, marker, _ = STATUS_STYLES[status]
        label = status.replace("_", " ")
        axes.scatter(
            group["lon"],
            group["lat"],
            70 if few else 18,
            colour,
            marker=marker,
            label=label,
            edgecolors="white",
            zorder=3,
        )
    for row in placed.itertuples() if few else ():
        axes.annotate(row.name, (row.lon, row.lat), (6, 5), textcoords="offset points", fontsize=9, parse_math=False)
    axes.margins(0.12)
    axes.set_aspect(1 / max(np.cos(np.radians(placed["lat"].mean())), 0.1), adjustable="datalim")
    axes.set(xlabel="Longitude (°E)", ylabel="Latitude (°N)")
    axes.ticklabel_format(useOffset=False)
    axes.grid(color="#eeeeee")
    axes.set_axisbelow(True)
    if "status" in placed:
        axes.legend(loc="best", framealpha=0.9)
    return figure


def plot_forecast(
    forecast: xr.Dataset, target: str, history: pd.Series, rain: pd.Series | None, limits: Sequence[float], zone: tzinfo
) -> Figure:
    """One station's recent values, then its median forecast with the 10–90% and 2.5–97.5% bands.

    `forecast` holds one issue time and one station, and `history` is indexed by UTC time.
    """
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    if rain is not None:
        above = axes.twinx()
        above.bar(rain.index, rain.to_numpy(), np.diff(rain.index[:2])[0], align="edge", color="#02818a")
        above.set(ylim=(4 * np.fmax(rain.max(), 5), 0), ylabel="Rain (mm)")
    times, quantiles = forecast["valid_time"].to_numpy(), forecast[target].to_numpy()
    axes.plot(history.index, history.to_numpy(), ".-", color=INK, linewidth=1, markersize=3)
    for low, high, alpha in ((0, -1, 0.12), (LOW, HIGH, 0.22)):
        axes.fill_between(times, quantiles[:, low], quantiles[:, high], color=BLUE, alpha=alpha, linewidth=0)
    axes.plot(times, quantiles[:, MEDIAN], color=BLUE, linewidth=1.6, marker="o" if len(times) < 3 else "")
    axes.axvline(times[0], color=GREY, linewidth=0.8)
    for limit in limits:
        axes.axhline(limit, color=VERMILION, linestyle="--", linewidth=1)
    locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)
    axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, zone))
    axes.set_ylabel(_with_unit(describe(target).label, forecast[target].attrs.get("units")))
    axes.set_title(forecast["station_name"].item(), loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return figure


def plot_record(record: pd.DataFrame, units: Mapping[str, str], step: int) -> Figure:
    """The mean absolute error by time ahead, for each target of an `issued_record`."""
    targets = list(record["target"].unique())
    figure, cells = panels([describe(target).label for target in targets], 2, (5.2, 2.8))
    lines = {"model": ("The forecasts", BLUE, "-"), "persistence": ("No change", INK, ":")}
    lines |= {"seasonal_naive": ("As the day before", GREY, "--")} if step < DAY else {}
    for axes, target in zip(cells, targets, strict=True):
        leads = record[record["target"] == target]
        for column, (label, colour, style) in lines.items():
            axes.plot(leads["lead"] * step / DAY, leads[column], style, marker=".", color=colour, label=label)
        axes.set(xlabel="Days ahead", ylabel=_with_unit("Typical error", units[target]), ylim=0)
        axes.locator_params("x", integer=True)
    figure.legend(*cells[0].get_legend_handles_labels(), loc="outside upper left", ncols=3, frameon=False)
    return figure
