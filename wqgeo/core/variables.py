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
    species: str | None = None  # what its mass is counted as
    spike: float = inf  # a jump that is suspect, though possible
    typical: tuple[float, float] = (-inf, inf)  # a station's median lies outside this if its unit is wrong


VARIABLES = {
    "dissolved_oxygen": Variable("Dissolved oxygen", "mg/L", 0, 60, species="O2", spike=8, typical=(0, 25)),
    "water_temperature": Variable("Water temperature", "degC", -5, 100, spike=8, typical=(-2, 36)),
    "ph": Variable("pH", "pH", 0, 14, spike=2, typical=(2, 12)),
    "conductivity": Variable("Conductivity", "uS/cm", 0, 300_000, typical=(5, 100_000)),
    "turbidity": Variable("Turbidity", "NTU", 0, 100_000, skewed=True),
    "salinity": Variable("Salinity", "PSU", 0, 450, spike=20, typical=(0, 100)),
    "chlorophyll": Variable("Chlorophyll", "ug/L", 0, 20_000, skewed=True, typical=(0.05, 1000)),
    "ammonia_nitrogen": Variable("Ammonia nitrogen", "mg/L", 0, 5000, skewed=True, species="N", typical=(0, 100)),
    "nitrate": Variable("Nitrate as N", "mg/L", 0, 2000, species="N", typical=(0, 50)),
    "total_nitrogen": Variable("Total nitrogen", "mg/L", 0, 5000, species="N", typical=(0, 100)),
    "total_phosphorus": Variable("Total phosphorus", "mg/L", 0, 1000, skewed=True, species="P", typical=(0, 10)),
    "permanganate_index": Variable("Permanganate index", "mg/L", 0, 5000),
    "air_temperature": Variable("Air temperature", "degC", -95, 65, typical=(-60, 40)),
    "precipitation": Variable("Precipitation", "mm", 0, skewed=True),
}

# Codes that loggers and agencies write for "no value". None of them is ever a reading.
SENTINELS = (-999999.0, -99999.0, -9999.9, -9999.0, -7999.0, -999.9, -999.0, -888.88)


def describe(name: str) -> Variable:
    """What is known of a cube variable. Any other name passes through with no units or limits."""
    return VARIABLES.get(name.removeprefix("catchment_"), Variable(name))
