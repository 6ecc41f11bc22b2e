"""Unit conversion: pint, behind the spellings that this field uses."""

import re
import unicodedata
from functools import cache
from typing import Any

from wqgeo.core.errors import WqgeoError

# Bare pint reads `ppt` as picopint, `pH` as picohenry and `C` as coulomb.
ALIASES = {
    "degC": (
        "c",
        "°c",
        "degc",
        "deg c",
        "celsius",
        "degree_celsius",
        "degrees_celsius",
        "degrees c",
        "degree_c",
    ),
    "degF": ("f", "°f", "degf", "deg f", "fahrenheit", "degree_fahrenheit", "degrees f"),
    "mg/L": ("mg/l", "ppm", "mg l-1"),
    "ug/L": ("ug/l", "μg/l", "ppb", "ug l-1"),
    "uS/cm": ("us/cm", "μs/cm", "umho/cm", "umhos/cm"),
    "mS/cm": ("ms/cm", "mmho/cm"),
    "NTU": ("ntu", "fnu", "_fnu", "ftu", "ntru"),
    "PSU": ("psu", "ppt", "pss-78", "1e-3", "g/kg", "‰"),
    "pH": ("ph", "ph units", "std units", "su", "1", "无量纲"),
    "mm": ("mm", "kg/m2", "kg/m^2", "kg m-2", "kg m**-2"),
    "mm/s": ("kg/m2/s", "kg/m^2/s", "kg m-2 s-1", "kg m**-2 s**-1"),
}
_SPELLINGS = {spelling: unit for unit, spellings in ALIASES.items() for spelling in spellings}
_PINT_NAMES = {"NTU": "nephelometric", "PSU": "practical_salinity", "pH": "acidity"}


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    for name in _PINT_NAMES.values():
        registry.define(f"{name} = [{name}]")
    return registry


def _spelled(units: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", units).split())
    return _SPELLINGS.get(text.casefold(), text)


@cache
def _line(source: str, target: str) -> tuple[float, float] | None:
    source, target = _spelled(source), _spelled(target)
    if source == target:
        return 1.0, 0.0
    # CF writes powers without a sign: `mm h-1`.
    source, target = (
        _PINT_NAMES.get(text) or re.sub(r"(?<=[a-zA-Z])(-?\d)\b", r"**\1", text) for text in (source, target)
    )
    try:
        zero, one = (_registry().Quantity(value, source).to(target).magnitude for value in (0.0, 1.0))
    except Exception:  # pint's parser raises many unrelated types on free text
        return None
    return one - zero, zero


def convertible(source: str, target: str) -> bool:
    """Whether both units are understood and measure the same kind of thing."""
    return _line(source, target) is not None


def conversion(source: str, target: str) -> tuple[float, float]:
    """The scale and offset that take values in `source` units to `target` units."""
    if (line := _line(source, target)) is None:
        raise WqgeoError(f"cannot convert '{source}' to {target}. Set `units` to what the values are in.")
    return line
