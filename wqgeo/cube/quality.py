"""Quality flags, in QARTOD's codes. A flag never depends on a later reading."""

from collections.abc import Mapping

import numpy as np

from wqgeo.config.inputs import Limits
from wqgeo.core.variables import describe

PASS, NOT_EVALUATED, SUSPECT, FAIL, MISSING = 1, 2, 3, 4, 9
FLAG_ATTRIBUTES = {
    "flag_values": [PASS, NOT_EVALUATED, SUSPECT, FAIL, MISSING],
    "flag_meanings": "pass not_evaluated suspect fail missing",
}


def flag_readings(name: str, values: np.ndarray, quality: Mapping[str, Limits] | None) -> np.ndarray:
    """Flag each reading. Unless the user sets limits, only the impossible fails."""
    if quality is None:
        return np.full(len(values), NOT_EVALUATED, np.uint8)
    variable, limits = describe(name), quality.get(name, Limits())
    lowest = variable.lowest if limits.min is None else limits.min
    highest = variable.highest if limits.max is None else limits.max
    untested = np.isinf(lowest) and np.isinf(highest)
    return np.where((values < lowest) | (values > highest), FAIL, NOT_EVALUATED if untested else PASS).astype(np.uint8)
