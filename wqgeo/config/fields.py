"""The value types of the pipeline file, and how a section reports its mistakes."""

import glob
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from wqgeo.core.errors import WqgeoError, suggestion
from wqgeo.core.steps import parse_duration, parse_moment, parse_zone

Item = TypeVar("Item")


class Section(BaseModel):
    """A strict block of settings. An empty key counts as left out."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def from_text(cls, text: str) -> Any:
        """The keys that a bare word stands for, in sections that have a short form."""
        return text

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        data = cls.from_text(data) if isinstance(data, str) else data
        if not isinstance(data, dict):
            return data
        if cls.model_config.get("extra") == "forbid":
            for key in data:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggestion(str(key), cls.model_fields)}")
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def parse(cls, data: Any, *, folder: Path | None = None, place: str = "") -> Self:
        """Validate settings. Paths are relative to `folder`; `place` is the section's key, for messages."""
        try:
            return cls.model_validate(data, context={"folder": folder or Path.cwd()})
        except ValidationError as error:
            raise WqgeoError(_explain(error.errors()[0], place)) from None


def _explain(problem: Any, place: str) -> str:
    keys = [str(key) for key in (place, *problem["loc"]) if key not in ("", "[key]")]
    if problem["type"] == "missing":
        message = f"the key '{keys.pop()}' is required. Add it."
    elif problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] in ("model_type", "dict_type"):
        message = f"expected `key: value` lines, not {problem['input']!r:.60}."
    else:
        message = f"{problem['msg']}, not {problem['input']!r:.60}."
    return f"{'.'.join(keys)}: {message}" if keys else message


def _checked(function: Callable[[str], Any], *, keep_text: bool = True) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        try:
            parsed = function(str(value))
        except WqgeoError as error:
            raise ValueError(str(error)) from None
        return str(value) if keep_text else parsed

    return check


def _length(text: str) -> int:
    if (seconds := parse_duration(text)) == 0:
        raise WqgeoError("must be longer than zero.")
    return seconds


def _interval(text: str) -> int | str:
    return text if text == "month" else _length(text)


def _signed(text: str) -> int:
    return -parse_duration(text[1:]) if text.startswith("-") else parse_duration(text)


def _span(text: str) -> None:
    if not (text.isdecimal() and int(text) > 0):
        _length(text)


def _plain_name(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    if not re.fullmatch(r"\w([\w .()+-]{0,98}[\w)])?", text):
        raise ValueError(f"'{text}' cannot name a folder. Use letters, digits, spaces, '_', '-' and '.'.")
    return text


def _expand(text: str, escape: Callable[[str], str]) -> str:
    def value(match: re.Match[str]) -> str:
        found = os.environ.get(match[1]) or match[2]
        if found is None:
            raise ValueError(f"the environment variable {match[1]} is not set. Set it, or write the path out.")
        return escape(found)

    return os.path.expanduser(re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value, text))  # noqa: PTH111


def literal_pattern(text: str) -> str:
    """A path pattern that matches exactly this text."""
    return re.sub(r"[{}]", r"[\g<0>]", glob.escape(text))


def _folder(info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path.cwd())


def resolve_file(text: Any, info: ValidationInfo) -> Path:
    """One file, relative to the pipeline file, with ``${VARIABLES}`` filled in."""
    return _folder(info) / _expand(str(text), str)


def _resolve_pattern(text: str, info: ValidationInfo) -> str:
    # The folder and the variables are places, so brackets in their names are not wildcards.
    return str(Path(literal_pattern(str(_folder(info)))) / _expand(text, literal_pattern))


Duration = Annotated[int, BeforeValidator(_checked(parse_duration, keep_text=False))]
Length = Annotated[int, BeforeValidator(_checked(_length, keep_text=False))]
Interval = Annotated[int | Literal["month"], BeforeValidator(_checked(_interval, keep_text=False))]
SignedDuration = Annotated[int, BeforeValidator(_checked(_signed, keep_text=False))]
LengthText = Annotated[str, BeforeValidator(_checked(_length))]
Span = Annotated[str, BeforeValidator(_checked(_span))]  # a duration, or a whole number of steps
Zone = Annotated[str, BeforeValidator(_checked(parse_zone))]
GridZone = Annotated[str, BeforeValidator(_checked(lambda text: text == "local" or parse_zone(text)))]
Time = Annotated[str, BeforeValidator(_checked(lambda text: parse_moment(text, parse_zone("UTC"))))]
Name = Annotated[str, AfterValidator(_plain_name)]
File = Annotated[Path, BeforeValidator(resolve_file)]
Pattern = Annotated[str, AfterValidator(_resolve_pattern)]
Several = Annotated[list[Item], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]
