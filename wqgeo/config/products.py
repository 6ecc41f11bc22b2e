"""Rain products, as presets for a grid's keys. Any key in the pipeline overrides its preset.

Latency is left out: it depends on which run of a product the user downloads, and on when.
"""

from typing import Any

_HOUR_ENDING = {"interval": "1h", "stamp": "end", "timezone": "UTC"}
_UTC_DAY = {"interval": "1D", "stamp": "date", "timezone": "UTC"}
_IMERG = ["Grid/precipitation", "Grid/precipitationCal", "precipitation", "precipitationCal"]
_CHIRPS = {"variable": "precip", "usual_units": "mm", "nodata": -9999, "crs": "EPSG:4326"}

PRODUCTS: dict[str, dict[str, Any]] = {
    "imerg": {
        "variable": _IMERG,
        "usual_units": "mm/h",
        "interval": "30min",
        "stamp": "start",
        "timezone": "UTC",
        "name_time": "%Y%m%d-S%H%M%S",
    },
    "imerg_daily": {"variable": _IMERG, "usual_units": "mm/day", **_UTC_DAY},
    "era5": {"variable": "tp", "usual_units": "m", **_HOUR_ENDING},
    "era5_land": {"variable": "tp", "usual_units": "m", "accumulated": True, **_HOUR_ENDING},
    # The publisher does not state the hour at which a CHIRPS day begins; midnight UTC is assumed.
    "chirps": {**_CHIRPS, **_UTC_DAY, "name_time": ["%Y.%m.%d", "%Y%m%d"]},
    "chirps_monthly": {**_CHIRPS, **_UTC_DAY, "interval": "month", "name_time": "%Y.%m.tif"},
    "prism": {"usual_units": "mm", "nodata": -9999, **_UTC_DAY, "day_start": "-12h", "name_time": "%Y%m%d"},
    "daymet": {"variable": "prcp", "usual_units": "mm/day", **_UTC_DAY, "timezone": "local"},
    # The files say 07 UTC; one independent comparison found 12 UTC.
    "gridmet": {"variable": "precipitation_amount", "usual_units": "mm", **_UTC_DAY, "day_start": "7h"},
    "nldas": {"variable": ["APCP", "Rainf"], "usual_units": "mm", **_HOUR_ENDING},
    "aorc": {"variable": "APCP_surface", "usual_units": "mm", **_HOUR_ENDING},
    "mrms": {"usual_units": "mm", "nodata": [-1, -3], **_HOUR_ENDING, "name_time": "%Y%m%d-%H%M%S"},
    "stage_iv": {
        "usual_units": "mm",
        "nodata": 9999,
        **_HOUR_ENDING,
        "name_time": "%Y%m%d%H.01h",
        "crs": "+proj=stere +lat_0=90 +lat_ts=60 +lon_0=-105 +R=6371200 +units=m",
    },
    # Its files come half-hourly, hourly and daily, and state their own unit and interval.
    "cmorph": {"variable": "cmorph", "timezone": "UTC"},
}
