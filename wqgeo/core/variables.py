"""The canonical variables: their units and what is physically possible."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Variable:
    """A measured quantity. Values outside [lowest, highest] are impossible, not merely unusual."""

    label: str
    units: str | None = None
    lowest: float = -inf
    highest: float = inf
    skewed: bool = False  # spans orders of magnitude, so networks see its logarithm


VARIABLES = {
    "dissolved_oxygen": Variable("Dissolved oxygen", "mg/L", 0, 60),
    "water_temperature": Variable("Water temperature", "degC", -5, 100),
    "ph": Variable("pH", "pH", 0, 14),
    "conductivity": Variable("Conductivity", "uS/cm", 0, 300_000),
    "turbidity": Variable("Turbidity", "NTU", 0, 100_000, skewed=True),
    "salinity": Variable("Salinity", "PSU", 0, 450),
    "chlorophyll": Variable("Chlorophyll", "ug/L", 0, 20_000, skewed=True),
    "ammonia_nitrogen": Variable("Ammonia nitrogen", "mg/L", 0, 5000, skewed=True),
    "nitrate": Variable("Nitrate as N", "mg/L", 0, 2000),
    "total_nitrogen": Variable("Total nitrogen", "mg/L", 0, 5000),
    "total_phosphorus": Variable("Total phosphorus", "mg/L", 0, 1000, skewed=True),
    "permanganate_index": Variable("Permanganate index", "mg/L", 0, 5000),
    "air_temperature": Variable("Air temperature", "degC", -95, 65),
    "precipitation": Variable("Precipitation", "mm", 0, skewed=True),
}

# Codes that loggers and agencies write for "no value". None of them is ever a reading.
SENTINELS = (-999999.0, -99999.0, -9999.9, -9999.0, -7999.0, -999.9, -999.0, -888.88)


def describe(name: str) -> Variable:
    """What is known of a cube variable. Any other name passes through with no units or limits."""
    return VARIABLES.get(name.removeprefix("catchment_"), Variable(name))
