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
    "uS/cm": ("us/cm", "μs/cm", "umho/cm", "umhos/cm", "umho", "us", "us/cm @25c"),
    "mS/cm": ("ms/cm", "mmho/cm"),
    "NTU": ("ntu", "fnu", "_fnu", "ftu", "ntru"),
    "PSU": ("psu", "ppt", "pss-78", "1e-3", "g/kg", "‰"),
    "pH": ("ph", "ph units", "std units", "standard units", "none", "su", "1", "无量纲"),
    "mm": ("mm", "kg/m2", "kg/m^2", "kg m-2", "kg m**-2", "kg m^-2"),
    "mm/h": ("mm/h", "mm/hr", "mm h-1", "mm hr-1"),
    "mm/day": ("mm/day", "mm/d", "mm d-1", "mm day-1"),
    "mm/s": ("kg/m2/s", "kg/m^2/s", "kg m-2 s-1", "kg m**-2 s**-1"),
}
_SPELLINGS = {spelling: unit for unit, spellings in ALIASES.items() for spelling in spellings}

# The element that each form is counted as, and the form's molar mass.
SPECIES = {
    "N": ("N", 14.007),
    "NO3": ("N", 62.004),
    "NO2": ("N", 46.005),
    "NH3": ("N", 17.031),
    "NH4": ("N", 18.039),
    "P": ("P", 30.974),
    "PO4": ("P", 94.971),
    "O2": ("O2", 31.998),
}
OXYGEN_MG_PER_ML = 1.42903
_FORMS = "|".join(sorted(SPECIES, key=len, reverse=True))
# `mg/L as NO3`, `mg NO3/L`, `mg-N/L` and `mg/L NO3-N`.
_FORM = re.compile(rf"(?:[ _-]+(?:as ?)?|(?<=g))(?:(?:{_FORMS})-)?({_FORMS})(?=/| l-1|$)", re.IGNORECASE)
# Every rain grid needs one of these, and starting pint for it would be a tenth of a short build.
_RAIN = {"mm": ("depth", 1), "m": ("depth", 1000), "mm/s": ("rate", 86400), "mm/h": ("rate", 24), "mm/day": ("rate", 1)}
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
    if source in _RAIN and target in _RAIN:
        (kind, size), (target_kind, target_size) = _RAIN[source], _RAIN[target]
        return (size / target_size, 0.0) if kind == target_kind else None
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


def _without_form(units: str) -> tuple[str, str | None]:
    form = _FORM.search(units)
    return (units[: form.start()] + units[form.end() :], form[1].upper()) if form else (units, None)


def conversion(source: str, target: str, species: str | None = None) -> tuple[float, float]:
    """The scale and offset that take values in `source` units to `target` units.

    `species` is what the target's mass is counted as, unless it says so itself. A source that names
    another form of that element (``mg/L as NO3``), or counts moles, is converted by molar mass.
    """
    if (line := _line(source, target)) is not None:
        return line
    (plain, form), (plain_target, target_form) = _without_form(source), _without_form(target)
    species = target_form or species or form
    if species and SPECIES[form or species][0] == SPECIES[species][0]:
        mass = SPECIES[species][1]
        if line := _line(plain, plain_target):
            return line[0] * mass / SPECIES[form or species][1], 0.0
        if to_target := _line("mg/L", plain_target):
            # A kilogram of water is taken for a litre, which is right to 3% even in the sea.
            if moles := _line(plain, "mmol/L") or _line(plain, "mmol/kg"):
                return moles[0] * mass * to_target[0], 0.0
            if species == "O2" and _spelled(plain).casefold() in ("ml/l", "ml l-1"):
                return OXYGEN_MG_PER_ML * to_target[0], 0.0
    raise WqgeoError(f"cannot convert '{source}' to {target}. Set `units` to what the values are in.", "units")
