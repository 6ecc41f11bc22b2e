"""The state of a network at one time: what the layers and the pages are made from."""

from dataclasses import dataclass, field
from datetime import tzinfo

import pandas as pd
import xarray as xr

from wqgeo.geo.catchments import Catchment
from wqgeo.products.rain_maps import RecentRain


@dataclass(frozen=True)
class Situation:
    recent: xr.Dataset  # each series' last steps, as they were known then, with the study's attributes
    units: dict[str, str]  # of every measured variable
    stations: pd.DataFrame  # a row for each station
    fresh: pd.DataFrame  # whether each station's newest value of each variable is current
    catchments: dict[str, Catchment]
    links: tuple[tuple[str, str], ...]
    rain: RecentRain | None
    zone: tzinfo
    time: pd.Timestamp
    findings: list[str] = field(default_factory=list)  # what the audit warns of
