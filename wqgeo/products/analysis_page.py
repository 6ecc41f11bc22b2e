"""The analysis page: what each section shows, and what it says of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from wqgeo.core.steps import format_duration, to_datetimes
from wqgeo.core.variables import describe
from wqgeo.evaluation import cycles
from wqgeo.evaluation.distributions import embed_windows, little_test, shift, summary
from wqgeo.products import analysis_plots as plots
from wqgeo.products.pages import image_address, render_page
from wqgeo.products.plots import plot_stations
from wqgeo.products.tables import station_table
from wqgeo.windows.panel import Panel
from wqgeo.windows.rain import RAIN_SERIES
from wqgeo.windows.selection import correlations
from wqgeo.windows.splits import Boundaries

DRAWN_STATIONS = 3
FEWEST_VALUES = 30
MAX_TESTED_STATIONS = 12


@dataclass(frozen=True)
class Part:
    title: str
    text: str
    content: Figure | pd.DataFrame | None = None


@dataclass(frozen=True)
class Analysis:
    """The panel's targets get a chapter each. `stations` are drawn singly; by default, the fullest few."""

    panel: Panel
    rows: Boundaries
    stations: Sequence[str] = ()

    def values(self, variable: str) -> pd.DataFrame:
        axis = self.panel.axis
        column = self.panel.values[..., self.panel.variables.index(variable)]
        return pd.DataFrame(
            column, pd.DatetimeIndex(to_datetimes(axis.starts + axis.clock.offset)), self.panel.stations, float
        )

    def drawn(self, values: pd.DataFrame, limit: int = DRAWN_STATIONS) -> pd.DataFrame:
        usable = values.loc[:, (values.count() >= FEWEST_VALUES) & (values.max() > values.min())]
        named = [station for station in self.stations if station in usable]
        return usable[named if self.stations else usable.count().nlargest(limit).index]

    def by_station(self, variable: str) -> pd.DataFrame:
        values = self.values(variable).dropna(axis=1, how="all")
        return summary(values).join(shift(values, self.rows)).rename_axis("station")

    def by_variable(self) -> pd.DataFrame:
        pooled = {name: self.values(name).dropna(axis=1, how="all").to_numpy().ravel() for name in self.panel.variables}
        table = pd.concat(summary(pd.DataFrame({name: values})) for name, values in pooled.items())
        return table.assign(units=self.panel.units).rename_axis("variable")

    def gap_tests(self) -> pd.DataFrame:
        """Across the variables of each drawn station, and across the stations of each target."""
        measured = {name: self.values(name) for name in self.panel.variables if not name.startswith("catchment_")}
        tables = {
            f"variables at {station}": pd.DataFrame({name: values[station] for name, values in measured.items()})
            for station in self.drawn(self.values(self.panel.targets[0]))
        }
        tables |= {
            f"stations of {name}": self.drawn(self.values(name), MAX_TESTED_STATIONS) for name in self.panel.targets
        }
        tests = {name: test for name, table in tables.items() if table.shape[1] > 1 and (test := little_test(table))}
        return pd.DataFrame(list(tests.values()), pd.Index(list(tests), name="across"))

    def overview(self) -> Iterator[Part]:
        yield Part("Summary", "Over the stations that measure each variable.", self.by_variable())
        if len(self.panel.variables) > 1:
            table = pd.DataFrame(correlations(self.panel.values), self.panel.variables, self.panel.variables)
            yield Part(
                "Correlations between variables", "Pearson's r, within stations.", plots.plot_correlations(table)
            )
        if len(tests := self.gap_tests()):
            text = (
                "Little's test. A small p-value says that the gaps depend on the values. It takes the steps to be "
                "independent, so it overstates the evidence when gaps are long."
            )
            yield Part("Do gaps fall at random?", text, tests)
        else:
            yield Part("Do gaps fall at random?", "Little's test needs series whose gaps differ, and there are none.")
        if len(points := embed_windows(self.panel, self.rows)):
            text = "t-SNE of short stretches. Test points that gather apart only on the right show a shift over time."
            yield Part("Shift from training to test", text, plots.plot_embedding(points))
        else:
            yield Part("Shift from training to test", "There are too few stretches without gaps for t-SNE.")

    def chapter(self, variable: str) -> Iterator[Part]:
        values, step = self.values(variable).dropna(axis=1, how="all"), self.panel.axis.step
        unit = self.panel.units[self.panel.variables.index(variable)]
        units = f"({unit})" if unit else ""
        if values.empty:
            yield Part("No values", f"The cube has no {describe(variable).label} at a step of {format_duration(step)}.")
            return
        text = "KS is the Kolmogorov–Smirnov distance between training and test rows: 0 for none, 1 for no overlap."
        yield Part("By station", text, self.by_station(variable))
        yield Part("Stations over time", "White is a gap.", plots.plot_heat_map(values, unit or ""))
        if (many := self.drawn(values, plots.MAX_LABELS)).shape[1] > 1:
            yield Part("Correlations between stations", "Pearson's r.", plots.plot_correlations(many.corr()))
        if (few := self.drawn(values)).empty:
            yield Part("Cycles", f"No station chosen has {FEWEST_VALUES} values that vary.")
            return
        yield Part("Periodogram", "A peak above the trend is a cycle.", plots.plot_periodograms(few, step))
        if not cycles.band_envelopes(few.iloc[:, 0], step).empty:
            yield Part("Band envelopes", "The size of each cycle over time.", plots.plot_envelopes(few, step, units))
        yield Part("Autocorrelation", "Slow decay is long memory.", plots.plot_autocorrelations(few, step))
        text = "Over the preceding week, or 30 steps if that is longer."
        yield Part("Rolling volatility", text, plots.plot_volatility(few, step, units))
        text = "The trend is a centred mean over one cycle: a day, or a week for daily data."
        yield Part("Decomposition", text, plots.plot_decompositions(few, step, units))
        yield Part("By month", "Quartiles and whiskers, without outliers.", plots.plot_months(few, units))
        yield Part("Quarterly means", "", plots.plot_quarters(few, units))
        yield Part("Training and test values", "", plots.plot_shifts(few, self.rows, units))
        rains = [name for name in RAIN_SERIES if name in self.panel.variables and name != variable]
        if rains and np.isfinite(rain := self.values(rains[0])[few.columns]).any(axis=None):
            text = "Between a step's rain and the change from just before it, with the daily cycles taken out."
            yield Part("Response to rain", text, plots.plot_rain_responses(few, rain, step))
        else:
            yield Part("Response to rain", "The cube has no rain for these stations.")


def _shown(part: Part) -> dict[str, Any]:
    shown: dict[str, Any] = {"title": part.title, "text": part.text}
    if isinstance(part.content, Figure):
        shown["image"] = image_address(part.content)
    elif part.content is not None:
        shown["table"] = part.content.reset_index().to_dict("split")
    return shown


def write_analysis_page(path: Path, cube: xr.Dataset, analysis: Analysis, zone: tzinfo, note: str | None) -> None:
    panel, rows = analysis.panel, analysis.rows
    chapters = {"All variables": analysis.overview()}
    chapters |= {describe(name).label: analysis.chapter(name) for name in panel.targets}
    extent = (
        f"{len(panel):,} steps of {format_duration(panel.axis.step)}. Training rows: "
        f"{panel.describe(0, rows.validation)}. Test rows: {panel.describe(rows.test, rows.end)}."
    )
    shown = {title: [_shown(part) for part in parts] for title, parts in chapters.items()}
    stations = station_table(cube)
    picture = image_address(plot_stations(stations, {})) if stations["lon"].notna().any() else None
    render_page("analysis.html.jinja", path, cube.attrs, zone, chapters=shown, extent=extent, note=note, map=picture)
