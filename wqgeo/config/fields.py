"""The value types of the pipeline file, and how a section reports its mistakes."""

import glob
import os
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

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
from wqgeo.core.spelling import respelled
from wqgeo.core.steps import iso_text, parse_duration, parse_zone, tidy_duration
from wqgeo.core.variables import VARIABLES

Item = TypeVar("Item")

MAX_NAME_BYTES = 200  # file systems take 255, and suffixes are added
SECRET_NAME = re.compile(r"(.*_)?(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PAT)", re.IGNORECASE)


def literal_words(annotation: Any) -> list[str]:
    """The fixed words that a type allows."""
    if get_origin(annotation) is Literal:
        return [word for word in get_args(annotation) if isinstance(word, str)]
    return [word for part in get_args(annotation) for word in literal_words(part)]


@cache
def _vocabulary(section: type[BaseModel]) -> dict[str, list[str]]:
    return {key: literal_words(field.annotation) for key, field in section.model_fields.items()}


def _in_words(value: Any, words: list[str]) -> Any:
    if words and isinstance(value, list):
        return [_in_words(item, words) for item in value]
    return respelled(value, words) if words and isinstance(value, str) else value


def rekeyed(data: Any, spell: Callable[[str], str]) -> Any:
    """A block with its keys spelled as they are known. Two that become one are a mistake."""
    if not isinstance(data, dict):
        return data
    typed: dict[str, Any] = {}
    for key in data:
        if (first := typed.setdefault(spell(str(key)), key)) != key:
            raise ValueError(f"the key '{key}' is given twice, also as '{first}'. Keep one, or join the two.")
    return {known: data[key] for known, key in typed.items()}


class Section(BaseModel):
    """A strict block of settings. An empty key counts as left out, and case and spacing make no difference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def from_text(cls, text: str) -> Any:
        """The keys that a bare word stands for, in sections that have a short form."""
        return text

    @model_validator(mode="wrap")  # which runs ahead of the subclasses' "before" validators
    @classmethod
    def _respelled(cls, data: Any, handler: Callable[[Any], Self]) -> Self:
        data = cls.from_text(data) if isinstance(data, str) else data
        if isinstance(data, dict):
            vocabulary = _vocabulary(cls)
            data = rekeyed(data, lambda key: respelled(key, vocabulary))
            data = {key: _in_words(value, vocabulary.get(key, [])) for key, value in data.items()}
        return handler(data)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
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
    if isinstance(typed := problem["input"], str) and re.search(r"\d,\d", typed):
        message += " Write numbers with a decimal point and no thousands separator."
    elif isinstance(typed, str) and re.search("[，：–]", typed):
        message += " Use the ASCII comma, colon and hyphen."
    return f"{'.'.join(keys)}: {message}" if keys else message


def _parsed(function: Callable[[str], Any]) -> BeforeValidator:
    def parse(value: Any) -> Any:
        try:
            return function(str(value))
        except WqgeoError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(parse)


def _length(text: str) -> int:
    if (seconds := parse_duration(text)) == 0:
        raise WqgeoError("must be longer than zero.")
    return seconds


def _interval(text: str) -> int | str:
    return text if text == "month" else _length(text)


def _signed(text: str) -> int:
    return -parse_duration(text[1:]) if text.startswith("-") else parse_duration(text)


def _length_text(text: str) -> str:
    _length(text)
    return tidy_duration(text)


def _span(text: str) -> str:
    return text if text.isdecimal() and int(text) > 0 else _length_text(text)


def _zone_name(text: str) -> str:
    return re.sub(r"^UTC(?=[+-])", "", str(parse_zone(text)))


def _plain_name(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    # Indian scripts and Thai write vowels as marks, which are not word characters.
    letters = "".join("a" if unicodedata.category(letter).startswith("M") else letter for letter in text)
    if len(text.encode(errors="replace")) > MAX_NAME_BYTES or not re.fullmatch(r"\w([\w .,'’&()+-]*[\w)])?", letters):
        raise ValueError(
            f"'{text}' cannot name a folder. Use letters, digits, spaces, '_', '-' and '.', in {MAX_NAME_BYTES} bytes."
        )
    return text


def series_name(text: str) -> str:
    """A variable, a grid or a `catchment_<grid>`, spelled canonically if it is a canonical one."""
    text = unicodedata.normalize("NFKC", text)
    return respelled(text, [*VARIABLES, *(f"catchment_{name}" for name in VARIABLES)])


def _expand(text: str, escape: Callable[[str], str]) -> str:
    def value(match: re.Match[str]) -> str:
        if SECRET_NAME.fullmatch(match[1]):
            raise ValueError(f"{match[1]} is named like a secret, and paths are logged and saved. Use another name.")
        found = os.environ.get(match[1]) or match[2]
        if found is None:
            raise ValueError(f"the environment variable {match[1]} is not set. Set it, or write the path out.")
        return escape(found)

    if re.search("[\0-\x1f\x85\xa0\u2028\u2029]", text):
        raise ValueError(f"{text!r} has a backslash between double quotation marks. Write the path with / instead.")
    if os.name != "nt" and re.match(r"[A-Za-z]:[/\\]", text):
        raise ValueError(f"{text} is on a Windows drive. Give the path on this machine, from the pipeline file.")
    return os.path.expanduser(re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value, text.replace("\\", "/")))  # noqa: PTH111


def literal_pattern(text: str) -> str:
    """A path pattern that matches exactly this text."""
    return re.sub(r"[{}]", r"[\g<0>]", glob.escape(text))


def _folder(info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path.cwd())


def resolve_file(text: Any, info: ValidationInfo) -> Path:
    """One file, relative to the pipeline file, with ``${VARIABLES}`` filled in."""
    if isinstance(text, list | dict):
        raise ValueError(f"expected one file, not {text!r:.60}.")
    return _folder(info) / _expand(str(text), str)


def _resolve_pattern(text: str, info: ValidationInfo) -> str:
    # The folder and the variables are places, so brackets in their names are not wildcards.
    return str(Path(literal_pattern(str(_folder(info)))) / _expand(text, literal_pattern))


def _several(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _words(value: Any) -> Any:
    return re.split(r",\s+|(?<!\d),", value) if isinstance(value, str) else _several(value)


Duration = Annotated[int, _parsed(parse_duration)]
Length = Annotated[int, _parsed(_length)]
Interval = Annotated[int | Literal["month"], _parsed(_interval)]
SignedDuration = Annotated[int, _parsed(_signed)]
LengthText = Annotated[str, _parsed(_length_text)]
Span = Annotated[str, _parsed(_span)]  # a duration, or a whole number of steps
Zone = Annotated[str, _parsed(_zone_name)]
GridZone = Annotated[str, _parsed(lambda text: "local" if text.lower() == "local" else _zone_name(text))]
Time = Annotated[str, _parsed(iso_text)]
FolderName = Annotated[str, AfterValidator(_plain_name)]
SeriesName = Annotated[str, AfterValidator(series_name)]
Name = Annotated[FolderName, AfterValidator(series_name)]  # of something that the cube stores
File = Annotated[Path, BeforeValidator(resolve_file)]
Pattern = Annotated[str, AfterValidator(_resolve_pattern)]
Several = Annotated[list[Item], BeforeValidator(_several)]
Words = Annotated[list[Item], BeforeValidator(_words)]  # may also be written `a, b`
