"""Reading the state of the network at one time from the cube."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from rasterio.transform import from_origin

from wqgeo.core.errors import located
from wqgeo.core.steps import DAY, to_datetimes
from wqgeo.core.variables import VARIABLES
from wqgeo.cube.store import measured_variables, time_axis
from wqgeo.evaluation.scores import POOLED
from wqgeo.geo.stations import chosen_stations
from wqgeo.models.registry import BASELINES
from wqgeo.products.classes import class_limits, classify
from wqgeo.products.outlook import CLEAR, NO_DATA
from wqgeo.products.rain_maps import PERIODS, RecentRain
from wqgeo.products.situation import Situation
from wqgeo.products.tables import station_table
from wqgeo.sources.grids.cells import spacing
from wqgeo.windows.freshness import Freshness
from wqgeo.windows.rain import RAIN_SERIES
from wqgeo.workflows.panels import IMAGE_GRID, read_panel
from wqgeo.workflows.study import Study

COVERAGE_PERIOD = 30 * DAY
FEWEST_RECENT_STEPS, MOST_RECENT_STEPS = 30, 240


def _recent_rain(study: Study, cube: xr.Dataset, variable: str, issue: int) -> RecentRain | None:
    """The week before the newest frame that had arrived, if that is within a week of the issue time."""
    panel = read_panel(cube, study.cube, [variable], [], {})
    steps = max(7, PERIODS[-1] // panel.axis.step)
    rows = panel.frame_rows(np.array([issue]), 2 * steps)[0]
    if panel.imagery is None or (rows < 0).all():
        return None
    frames = np.full((len(rows), len(y := panel.imagery.y), len(x := panel.imagery.x)), np.nan, np.float32)
    frames[rows >= 0] = panel.imagery.read(rows[rows >= 0])
    stop = int(np.flatnonzero(~np.isnan(frames).all((1, 2))).max(initial=-1)) + 1
    if stop < steps or len(x) < 2 or len(y) < 2:
        return None
    width, height = abs(spacing(x)), abs(spacing(y))
    end = panel.axis.instant(issue - 2 * steps + stop)
    return RecentRain(
        frames[stop - steps : stop][:, np.argsort(-y)][..., np.argsort(x)],
        panel.axis.clock.axis(end - steps * panel.axis.step, end),
        from_origin(x.min() - width / 2, y.max() + height / 2, width, height),
        cube[cube[IMAGE_GRID].attrs.get("grid_mapping", "spatial_ref")].attrs["spatial_ref"],
    )


def backtest_skill(study: Study) -> pd.DataFrame:
    """The last backtest's skill of the pipeline's model over all leads, against the hardest naive model."""
    columns, file = ["target", "station", "reference", "skill", "low", "high"], study.out / "backtest" / "skill.csv"
    if study.pipeline.forecast is None or not file.exists():
        return pd.DataFrame(columns=columns)
    table = pd.read_csv(file, dtype=str, keep_default_na=False)
    table = table[
        (table["model"] == study.forecast.model.name) & (table["lead"] == POOLED) & table["reference"].isin(BASELINES)
    ]
    table = table.assign(**{name: pd.to_numeric(table[name]) for name in columns[3:]})
    table["station"] = table["station"].str.replace(r"^'(?=\s*[=+\-@])", "", regex=True)  # as written for spreadsheets
    return table.sort_values("skill").drop_duplicates(["target", "station"])[columns]


def read_situation(study: Study, cube: xr.Dataset, issue: int, recent_steps: int, findings: Sequence[str]) -> Situation:
    """As it was known at an issue row. Until a forecast says more, a station with any fresh value is `clear`."""
    axis, variables, stations = time_axis(cube), measured_variables(cube), station_table(cube)
    length, window = (
        int(np.clip(recent_steps, FEWEST_RECENT_STEPS, MOST_RECENT_STEPS)),
        max(1, COVERAGE_PERIOD // axis.step),
    )
    rain = next((name for name in RAIN_SERIES if name in cube), None)
    recent, fresh, newest = {}, {}, []
    for name in dict.fromkeys([*variables, *filter(None, [rain])]):  # one at a time, to need little memory
        panel = read_panel(cube, study.cube, [name], [], {}).as_of(issue)
        recent[name] = (("time", "station"), panel.history(np.array([issue]), length)[0, ..., 0], cube[name].attrs)
        if name in variables:
            state = Freshness.at(panel, issue, study.max_age)
            stations[f"{name}_latest"], fresh[name] = (
                state.value[:, 0],
                np.where(state.is_fresh, state.value, np.nan)[:, 0],
            )
            shares = np.isfinite(panel.values[-window:, :, 0]).mean(0)
            stations[f"{name}_coverage"] = np.where(np.isnat(state.time[:, 0]), np.nan, shares)
            newest.append(state.time[:, 0])
    stations["last_observed"] = pd.Series(np.fmax.reduce(newest)).dt.tz_localize("UTC")
    stations["status"] = np.where(pd.DataFrame(fresh).notna().any(axis=1), CLEAR, NO_DATA)

    if standard := study.pipeline.standard:
        with located(f"{study.file}: standard"):
            is_lake = chosen_stations(standard.lakes, stations["station"], stations["name"])
            stations = stations.join(
                classify(pd.DataFrame(fresh), is_lake, class_limits(standard, [*variables, *VARIABLES]))
            )
    else:
        stations["class"] = pd.Series(dtype="str")
    skill = backtest_skill(study).set_index("station")
    for target in study.forecast.targets if study.pipeline.forecast else ():
        stations[f"{target}_skill"] = stations["station"].map(skill["skill"][skill["target"] == target]).astype(float)

    coordinates = {
        "time": to_datetimes(axis.instant(np.arange(issue - length, issue))),
        "station": stations["station"].to_numpy(object),
    }
    panel = read_panel(cube, study.cube, variables[:1], [], study.links(cube))
    return Situation(
        xr.Dataset(recent, coordinates, study.attributes),
        {name: cube[name].attrs.get("units", "") for name in variables},
        stations,
        pd.DataFrame(fresh).notna(),
        study.catchments(cube),
        panel.links,
        _recent_rain(study, cube, variables[0], issue),
        study.pipeline.zone,
        pd.Timestamp(axis.instant(issue), unit="s", tz="UTC"),
        list(findings),
    )
