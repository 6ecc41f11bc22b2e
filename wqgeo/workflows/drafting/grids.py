"""Drafting the rain grid."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from wqgeo.config.products import PRODUCTS
from wqgeo.core.errors import WqgeoError, reading
from wqgeo.core.units import convertible
from wqgeo.sources.grids.formats import Selection, grid_format
from wqgeo.workflows.drafting.paths import with_wild_numbers
from wqgeo.workflows.drafting.tables import quoted

# How publishers name their files. ERA5's have no fixed names.
PRODUCT_NAMES = {
    "imerg": r"^3B-HHR",
    "imerg_daily": r"^3B-DAY",
    "chirps": r"^chirps.*(\d{4}\.?\d\d\.?\d\d|days)",
    "chirps_monthly": r"^chirps.*\d{4}\.\d\d\.tif",
    "prism": r"^PRISM_ppt.*_\d{8}\D",
    "daymet": r"^daymet.*prcp",
    "nldas": r"^NLDAS_FORA0125_H",
    "aorc": r"^AORC_APCP",
    "mrms": r"QPE_01H",
    "stage_iv": r"^ST4.*01h",
    "cmorph": r"^CMORPH",
}
NAME_TIMES = {
    r"\d{4}([-_.]?)\d\d\1\d\d([ T_-]?)\d\d([-_:]?)\d\d\3\d\d": "%Y{0}%m{0}%d{1}%H{2}%M{2}%S",
    r"\d{4}([-_.]?)\d\d\1\d\d([ T_-]?)\d\d([-_:]?)\d\d": "%Y{0}%m{0}%d{1}%H{2}%M",
    r"\d{4}([-_.]?)\d\d\1\d\d([ T_-]?)\d\d": "%Y{0}%m{0}%d{1}%H",
    r"\d{4}([-_.]?)\d\d\1\d\d": "%Y{0}%m{0}%d",
}
RAIN_NAMES = ("precipitation", "Grid/precipitation", "precip", "prcp", "pr", "rain", "tp")
LATENCY = "# latency: 4h    # TODO: how long after its interval a frame really arrives"


def _dated_pattern(paths: Sequence[str]) -> str:
    for expression, time_format in NAME_TIMES.items():
        found = [match for path in paths if (match := re.search(f"{expression}(?=[^/]*$)", path))]
        if len(found) == len(paths):
            head = with_wild_numbers([match.string[: match.start()] for match in found])
            tail = with_wild_numbers([match.string[match.end() :] for match in found])
            return f"{head}{{time:{time_format.format(*found[0].groups())}}}{tail}"
    raise WqgeoError("no date was found in its name.")


def _rain_variable(path: Path) -> tuple[str | None, str | None, bool]:
    """Its name, if the file has other grids too; its units; and whether the file says what each frame covers."""
    for name in (None, *RAIN_NAMES):
        try:
            with (
                reading(path.name, "a grid"),
                closing(grid_format(path)(path, Selection([name] if name else []))) as file,
            ):
                times = file.times()
                return name, file.units(), times is not None and times.bounds is not None
        except WqgeoError:
            continue
    raise WqgeoError("no rain was found in it.")


def grid_lines(folder: Path, paths: Sequence[str]) -> list[str]:
    """The keys of a rain grid, for files whose names differ only in their numbers."""
    first = folder / paths[0]
    for product, expression in PRODUCT_NAMES.items():
        if re.search(expression, first.name, re.IGNORECASE):
            return [f"path: {quoted(with_wild_numbers(paths))}", f"product: {product}", LATENCY]
    keeps_time = grid_format(first).keeps_time
    lines = [f"path: {quoted(with_wild_numbers(paths) if keeps_time else _dated_pattern(paths))}"]
    variable, units, is_bounded = _rain_variable(first)
    if units and not (convertible(units, "mm") or convertible(units, "mm/s")):
        raise WqgeoError(f"its unit, {units}, is not one of rain.")
    lines += [f"variable: {variable}"] * bool(variable)
    lines += ["# units: mm/h    # TODO: a rate or a depth"] * (not units)
    lines += [
        f"# product: ...    # one of {', '.join(PRODUCTS)}; or else:",
        "# interval: 1h    # TODO: the time that one frame covers",
        "# stamp: start    # TODO: whether a frame's time is its start or its end",
    ] * (not is_bounded)
    lines += ["# timezone: UTC    # TODO: the clock of the times in the names"] * (not keeps_time)
    return [*lines, LATENCY]
