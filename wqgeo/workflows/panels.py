"""From the cube to the arrays that models work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from wqgeo.core.errors import WqgeoError, located, suggestion
from wqgeo.core.steps import to_instants
from wqgeo.cube.store import generation, measured_variables, time_axis
from wqgeo.geo.stations import match_ids
from wqgeo.windows.panel import Imagery, Panel
from wqgeo.windows.rain import WeatherForecasts

IMAGE_GRID = "precipitation"


@dataclass(frozen=True)
class _FrameReader:
    frames: xr.DataArray
    path: str | Path
    generation: str

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        first = int(rows.min())
        values = self.frames[first : int(rows.max()) + 1].to_numpy()[rows - first]
        refuse_if_rebuilt(self.path, self.generation)
        return values


def refuse_if_rebuilt(path: str | Path, expected: str) -> None:
    if generation(path) != expected:
        raise WqgeoError(f"{path} was rebuilt while it was being read. Run the command again.")


def find_station(name: str, stations: Sequence[str]) -> str:
    """The cube's id for a station that the user names."""
    if (found := match_ids([name], stations).get(name)) is None:
        raise WqgeoError(f"the cube has no station '{name}'. {suggestion(name, stations)}")
    return found


def all_series(cube: xr.Dataset) -> list[str]:
    """The stations' variables, and the catchment means of the grids that are not forecasts."""
    means = [f"catchment_{name}" for name in cube.data_vars if f"catchment_{name}_coverage" in cube]
    return [*measured_variables(cube), *sorted(name for name in means if "time" in cube[name].dims)]


def read_weather_forecasts(cube: xr.Dataset) -> WeatherForecasts | None:
    """The catchment means of the cube's rain forecast; by name the first, if it has several."""
    for grid in sorted(map(str, cube.data_vars)):
        means = cube.get(f"catchment_{grid}")
        if means is not None and means.ndim == 3 and means.attrs.get("units") == "mm":
            axis, issued = time_axis(cube), to_instants(cube[means.dims[0]].to_numpy())
            first, available = (
                axis.row(axis.clock.ceil(instants)) for instants in (issued, issued + cube[f"{grid}_delay"].to_numpy())
            )
            return WeatherForecasts(tuple(map(str, cube["station"].to_numpy())), means.to_numpy(), first, available)
    return None


def read_panel(
    cube: xr.Dataset,
    path: str | Path,
    targets: Sequence[str],
    inputs: Sequence[str],
    links: Mapping[str, Sequence[str]],
) -> Panel:
    """Load the named series. Rain frames stay in the store until a model asks for them."""
    axis = time_axis(cube)
    names = list(dict.fromkeys([*targets, *inputs]))
    for name in names:
        if name not in cube:
            raise WqgeoError(f"the cube has no {name}. {suggestion(name, measured_variables(cube))}")

    def available(delay: np.ndarray) -> np.ndarray:
        rows = np.arange(axis.length, dtype=np.int32).reshape(-1, *[1] * (delay.ndim - 1))
        return rows + 1 - (-delay // axis.step)

    delays = {name: f"{name if f'{name}_delay' in cube else name.removeprefix('catchment_')}_delay" for name in names}
    loaded = cube[[*names, *set(delays.values())]].load()
    values = np.stack([loaded[name].to_numpy() for name in names], axis=-1)
    delay = np.stack(
        [loaded[delays[name]].broadcast_like(loaded[name]).transpose("time", "station") for name in names], -1
    )
    imagery = None
    if IMAGE_GRID in cube and cube[IMAGE_GRID].dims == ("time", "y", "x"):
        reader = _FrameReader(cube[IMAGE_GRID], path, cube.attrs["generation"])
        imagery = Imagery(
            reader,
            available(cube[f"{IMAGE_GRID}_delay"].to_numpy()),
            cube["y"].to_numpy(),
            cube["x"].to_numpy(),
            cube.attrs["generation"],
        )
    refuse_if_rebuilt(path, cube.attrs["generation"])
    stations = tuple(map(str, cube["station"].to_numpy()))
    places = zip(stations, cube["lon"].to_numpy().tolist(), cube["lat"].to_numpy().tolist(), strict=True)
    with located("links"):
        pairs = [
            (find_station(upper, stations), find_station(lower, stations))
            for upper, lowers in links.items()
            for lower in lowers
        ]
    return Panel(
        axis=axis,
        stations=stations,
        variables=tuple(names),
        units=tuple(cube[name].attrs.get("units") for name in names),
        target_count=len(set(targets)),
        values=values,
        available=available(delay),
        imagery=imagery,
        positions={station: (lon, lat) for station, lon, lat in places if not np.isnan(lon + lat)},
        links=tuple(pairs),
    )
