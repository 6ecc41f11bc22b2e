"""Path patterns that fit some files, and will fit the next ones that are named alike."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from wqgeo.config.fields import literal_pattern
from wqgeo.geo.stations import match_ids

DATE = re.compile(r"(?<!\d)(?:19[5-9]|20[0-4])\d(?:(?:[-_.]?[01]\d)?[-_.]?[0-3]\d|[-_][01]\d)?(?!\d)")
ANY_DIGIT = "\0"  # stands for `?` until the pattern is escaped
BETWEEN_FIELDS = re.compile(rf"([-_ ]?{ANY_DIGIT}(?:[-_.]?{ANY_DIGIT})*[-_ ]?|[/.])")


@dataclass(frozen=True)
class Naming:
    """How some files are named."""

    paths: Sequence[str]
    pattern: str
    stations: list[str]  # what `{station}` captures; or else the one name that may be the station's
    parameters: list[str]  # what `{parameter}` captures


def with_wild_numbers(texts: Sequence[str]) -> str:
    """A pattern for texts that differ only in their numbers."""
    columns = zip(*(re.split(r"(\d+)", text) for text in texts), strict=True)
    return "".join(
        "*" if len(set(column)) > 1 or DATE.fullmatch(column[0]) else literal_pattern(column[0]) for column in columns
    )


def _split(path: str, ids: Collection[str]) -> list[str]:
    """A path's fields, with what stands between them. A date is no field, unless it is a listed id."""

    def masked(date: re.Match[str]) -> str:
        return date[0] if date[0] in ids else re.sub(r"\d", ANY_DIGIT, date[0])

    return BETWEEN_FIELDS.split(DATE.sub(masked, path))


def _naming(
    paths: Sequence[str],
    rows: Sequence[list[str]],
    ids: Collection[str],
    station: bool,
    variable: Callable[[str], object],
) -> Naming:
    columns = [list(column) for column in zip(*rows, strict=True)]
    fields = [index for index in range(0, len(columns) - 1, 2) if all(columns[index])]

    def varies(index: int) -> bool:
        return len(set(columns[index])) > 1

    parameter = next((index for index in reversed(fields) if any(map(variable, columns[index]))), None)
    others = [index for index in fields if index != parameter]
    listed = [index for index in others if match_ids(columns[index], ids)]
    named = [*listed, *filter(varies, others)]
    if station and parameter is not None and not named and all("_" in text for text in columns[parameter]):
        parts = [list(part) for part in zip(*(text.partition("_") for text in columns[parameter]), strict=True)]
        if any(map(variable, parts[0])) != any(map(variable, parts[2])):  # `A_turbidity`, or `turbidity_A`
            columns[parameter : parameter + 1] = parts
            parameter, other = (parameter, parameter + 2)[:: 1 if any(map(variable, parts[0])) else -1]
            named = [other]

    texts = [
        "*" if varies(index) else literal_pattern(column[0]).replace(ANY_DIGIT, "?")
        for index, column in enumerate(columns)
    ]
    if parameter is not None:
        texts[parameter] = "{parameter}"
    parameters = [] if parameter is None else sorted(set(columns[parameter]))
    if station and named:
        texts[named[0]] = "{station}"
        return Naming(paths, "".join(texts), sorted(set(columns[named[0]])), parameters)
    stem = paths[0].rpartition("/")[2].partition(".")[0]
    if len(paths) == 1 and not parameters:
        return Naming(paths, literal_pattern(paths[0]), [stem], [])
    return Naming(paths, "".join(texts), [columns[others[0]][0] if others else stem], parameters)


def namings(
    paths: Sequence[str], ids: Collection[str], *, station: bool, variable: Callable[[str], object]
) -> Iterator[Naming]:
    """One for each way in which the files are named.

    `ids` are the listed stations, `station` is whether the name must give it, and `variable` tells a word that names
    what a file holds.
    """
    shapes: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for path in paths:
        row = _split(path, ids)
        shapes[(*row[1::2], row[-1].lower())][path] = [*row[:-1], row[-1].lower()]
    for alike in shapes.values():
        yield _naming(list(alike), list(alike.values()), ids, station, variable)
