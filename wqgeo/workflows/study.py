"""A pipeline file with its output folder: what every workflow starts from."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from wqgeo.config.loading import Overrides, find_pipeline, load_pipeline
from wqgeo.config.pipeline import Forecast, Pipeline
from wqgeo.core.errors import WqgeoError
from wqgeo.core.publishing import CACHE
from wqgeo.core.steps import DAY, parse_duration
from wqgeo.geo.catchments import Catchment, read_catchments
from wqgeo.geo.links import nested_links
from wqgeo.geo.stations import Station
from wqgeo.sources.locating import Locator

Location = str | Path

STATION_COORDINATES = ("station", "station_name", "lon", "lat")

Items = str | int | Iterable[str | int] | None


def listed(items: Items) -> list[str]:
    """The items of an argument that may be a list, or text with commas."""
    parts = (
        items
        if isinstance(items, Iterable) and not isinstance(items, str)
        else str("" if items is None else items).split(",")
    )
    return [text for part in parts if (text := str(part).strip())]


@dataclass(frozen=True)
class Study:
    pipeline: Pipeline
    file: Path
    out: Path
    ready_cube: str | None = None  # the path or URL of a cube that was built elsewhere
    skipped: frozenset[Path] = frozenset()  # input files that this build leaves out
    kept_stations: tuple[str, ...] = ()  # and the stations that must stay in the cube nonetheless

    @classmethod
    def open(
        cls, pipeline: Location, out: Location | None, overrides: Overrides, cube: Location | None = None
    ) -> "Study":
        file = find_pipeline(pipeline)
        settings = load_pipeline(file, overrides)
        folder = Path(out).expanduser().absolute() if out else file.parent / "out" / settings.name
        if folder.is_file():
            raise WqgeoError(f"{folder} is a file. Choose a folder for --out.")
        return cls(settings, file, folder, str(cube) if cube else None)

    @property
    def cube(self) -> Location:
        return self.ready_cube or self.out / "cube.zarr"

    @property
    def cache(self) -> Path:
        return self.out / CACHE

    @property
    def locator(self) -> Locator:
        return Locator(self.cache, self.out / "downloads", self.pipeline.zone, self.skipped)

    @property
    def forecast(self) -> Forecast:
        if self.pipeline.forecast is None:
            raise WqgeoError(f"{self.file}: there is no `forecast` section. Add one with `targets` and `horizon`.")
        return self.pipeline.forecast

    @property
    def attributes(self) -> dict[str, str]:
        """What every dataset of the study says of itself."""
        label = {"simulated": "These data are simulated, not measured."} if self.pipeline.simulated else {}
        return {"title": self.pipeline.name, "timezone": self.pipeline.timezone} | label

    @property
    def max_age(self) -> int:
        given = self.pipeline.forecast and self.pipeline.forecast.max_age
        return given or max(2 * DAY, 3 * parse_duration(self.pipeline.forecast_step))

    def catchments(self, cube: xr.Dataset) -> dict[str, Catchment]:
        columns = (cube[name].to_numpy().tolist() for name in STATION_COORDINATES)
        return read_catchments(
            self.pipeline.catchments, [Station(*row) for row in zip(*columns, strict=True)], self.cache
        )

    def links(self, cube: xr.Dataset) -> dict[str, list[str]]:
        """The pipeline's, or else those that its catchments show. A cube built elsewhere may come without that file."""
        file = self.pipeline.catchments.file
        if self.pipeline.links or not file or (self.ready_cube and not file.exists()):
            return self.pipeline.links
        return nested_links(self.catchments(cube))


def station_labels(cube: xr.Dataset) -> dict[str, tuple[str, list[object], dict[str, object]]]:
    """The cube's names and positions, to put on a forecast."""
    return {name: ("station", cube[name].to_numpy().tolist(), cube[name].attrs) for name in STATION_COORDINATES[1:]}
