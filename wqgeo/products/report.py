"""The morning report and the map page: one HTML file each, with Leaflet and all their data inside."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from wqgeo.core.forecasts import targets_of
from wqgeo.core.quantiles import HIGH, LOW, MEDIAN
from wqgeo.core.steps import DAY, format_duration, parse_duration, to_instants
from wqgeo.core.variables import describe
from wqgeo.evaluation.alerts import Rule
from wqgeo.evaluation.record import NAIVE
from wqgeo.products.drawing import plain_text
from wqgeo.products.outlook import ALERT, CLEAR, NO_DATA
from wqgeo.products.pages import image_address, render_page, shown_unit
from wqgeo.products.plots import plot_record
from wqgeo.products.rain_maps import LEVELS, SHADES, rain_pictures
from wqgeo.products.situation import Situation
from wqgeo.windows.rain import RAIN_SERIES

MOST_CIRCLES = 60  # beyond this they hide the stations, and say nothing that the radius does not
MOST_VALUES = 1_500_000  # of history in the page
OUTLINE_DETAIL = 300  # parts of a catchment's width


@dataclass(frozen=True)
class Bulletin:
    forecast: xr.Dataset
    alerts: pd.DataFrame
    rules: Sequence[Rule]
    degraded: Sequence[str]
    record: pd.DataFrame  # of the forecasts that were issued
    skill: pd.DataFrame  # in the last backtest


def _rounded(values: np.ndarray) -> Any:
    """Nested lists with four digits for the largest of each row, and None for NaN."""
    largest = np.nan_to_num(np.abs(values)).max(-1, keepdims=True, initial=1e-9).astype(float)
    scale = 10 ** (3 - np.floor(np.log10(largest)))
    return np.where(np.isnan(values), np.array(None), np.round(values * scale) / scale).tolist()


def _outlines(situation: Situation) -> dict[str, Any]:
    circles, outlines = sum(found.is_circle for found in situation.catchments.values()), {}
    for station, found in situation.catchments.items():
        if not (found.is_circle and circles > MOST_CIRCLES):
            west, _, east, _ = found.shape.bounds
            simple = shapely.transform(
                found.shape.simplify((east - west) / OUTLINE_DETAIL), lambda points: points.round(4)
            )
            outlines[station] = {"shape": json.loads(shapely.to_geojson(simple)), "circle": found.is_circle}
    return outlines


def _local(instants: np.ndarray, situation: Situation) -> pd.DatetimeIndex:
    return pd.to_datetime(instants, unit="s", utc=True).tz_convert(situation.zone)


def _highest_chances(bulletin: Bulletin) -> np.ndarray:
    """Of a breach of any rule at each station, so that those nearest to an alert are drawn first."""
    chances = [rule.probabilities(bulletin.forecast)[0].max(0) * rule.applies for rule in bulletin.rules]
    return np.nanmax([np.zeros(bulletin.forecast.sizes["station"]), *chances], axis=0)


def _page_data(situation: Situation, bulletin: Bulletin | None) -> dict[str, Any]:
    """What the page's script draws. Arrays run over the stations, in the order of their table."""
    stations, forecast = situation.stations, bulletin.forecast.isel(issue_time=0) if bulletin else None
    names = [name for name in (targets_of(forecast) if forecast else situation.units) if name in situation.recent]
    recent = situation.recent.isel(time=slice(-max(12, MOST_VALUES // (len(stations) * (len(names) + 1))), None))
    instants = to_instants(np.concatenate([recent["time"], forecast["valid_time"]] if forecast else [recent["time"]]))
    step, times = int(instants[1] - instants[0]), _local(instants, situation)
    series = []
    for name in names:
        entry: dict[str, Any] = {"label": describe(name).label, "unit": shown_unit(situation.units[name])}
        entry["past"] = _rounded(recent[name].to_numpy().T)
        if bulletin and forecast:
            entry["band"] = _rounded(forecast[name].to_numpy()[..., [LOW, MEDIAN, HIGH]].transpose(1, 2, 0))
            rules = [rule for rule in bulletin.rules if rule.section.variable == name]
            entry["limits"] = [{"value": rule.limit, "at": rule.applies.astype(int).tolist()} for rule in rules]
        series.append(entry)
    rain = next((name for name in RAIN_SERIES if name in recent), None)
    pictures = rain_pictures(situation.rain) if situation.rain else None
    if pictures:
        pictures["ends"] = list(_local(pictures["ends"], situation).strftime("%a %d %b, %H:%M"))
    columns = [name for name in ("station", "name", "lon", "lat", "status", "class") if name in stations]
    listed = stations[columns].assign(chance=_highest_chances(bulletin) if bulletin else 0)
    return {
        "stations": json.loads(listed.to_json(orient="records", double_precision=5)),
        "times": list(times.strftime("%d %b" if step >= DAY else "%d %b %H:%M")),
        "days": np.flatnonzero(np.diff(times.day, prepend=times.day[0]) | (step >= DAY)).tolist(),
        "past": recent.sizes["time"],
        "step": format_duration(step),
        "series": series,
        "rain": _rounded(recent[rain].to_numpy().T.round(1)) if rain else None,
        "catchments": _outlines(situation),
        "links": situation.links,
        "frames": pictures,
    }


def _record_rows(record: pd.DataFrame) -> list[dict[str, Any]]:
    rows = []
    for target, leads in record.groupby("target", sort=False):
        means = {name: np.average(leads[name], weights=leads["n"]) for name in ("model", *NAIVE, "coverage80")}
        rows.append(means | {"target": target, "forecasts": leads["forecasts"].max()})
    return rows


def write_report(path: Path, situation: Situation, bulletin: Bulletin | None = None) -> None:
    """Without a `bulletin` it is a map of the network."""
    order = situation.stations["status"].map({ALERT: 0, NO_DATA: 1, CLEAR: 2}).sort_values(kind="stable").index
    stations = situation.stations.assign(number=range(len(order))).loc[order]
    leaflet = files("xstatic.pkg.leaflet") / "data"
    values: dict[str, Any] = {"bulletin": bulletin}
    if bulletin:
        step = parse_duration(bulletin.forecast.attrs["step"])
        with plain_text():
            chart = image_address(plot_record(bulletin.record, situation.units, step)) if len(bulletin.record) else None
        values |= {
            "alerts": bulletin.alerts.merge(stations.drop(columns=["data"], errors="ignore")).to_dict("records"),
            "until": situation.time + pd.Timedelta(seconds=step * bulletin.forecast.sizes["lead"]),
            "trained": pd.Timestamp(bulletin.forecast.attrs.get("trained_until")),
            "record": _record_rows(bulletin.record),
            "record_chart": chart,
        }
    render_page(
        "report.html.jinja",
        path,
        situation.recent.attrs,
        situation.zone,
        situation=situation,
        hourly=int(np.diff(to_instants(situation.recent["time"]))[0]) < DAY,
        stations=stations.to_dict("records"),
        fresh=situation.fresh.to_dict("list"),
        unplaced=int(stations["lon"].isna().sum()),
        data=_page_data(situation, bulletin),
        rain_key=list(zip(LEVELS, SHADES, strict=True)),
        leaflet={kind: (leaflet / f"leaflet.{kind}").read_text(encoding="utf-8") for kind in ("js", "css")},
        script=(files(__package__) / "report.js").read_text(encoding="utf-8"),
        **values,
    )
