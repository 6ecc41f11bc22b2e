"""Path patterns: globs that may capture ``{station}`` or ``{time:%Y%m%d}`` from file names."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from wqgeo.core.errors import WqgeoError

TOKEN = re.compile(r"\[\]?[^\]]*\]|\{(\w+)(?::([^}]*))?\}|\*\*/|.", re.DOTALL)
TIME_FIELDS = {"Y": r"\d{4}", "j": r"\d{3}", "b": r"[a-z]{3}", "B": "[a-z]+", "z": r"(?:Z|[+-]\d\d:?\d\d)"}
WILDCARDS = {"*": "[^/]*", "?": "[^/]", "**/": "(?:.*/)?"}


@dataclass(frozen=True)
class SourceFile:
    """A matched file, with what its path says."""

    path: Path
    fields: dict[str, str]
    time: datetime | None = None


def _time_expression(time_format: str) -> str:
    return re.sub(
        r"%(.)|.",
        lambda part: TIME_FIELDS.get(part[1], r"\d{1,2}") if part[1] else re.escape(part[0]),
        time_format,
    )


def _matches(pattern: str) -> list[SourceFile]:
    wildcard, expression = "", ""
    captures: list[tuple[str, str]] = []
    for token in TOKEN.finditer(Path(pattern).as_posix()):
        text = token[0]
        if token[1]:
            if token[1] == "time" and not token[2]:
                raise WqgeoError(f"{pattern}: say how the time is written, as in {{time:%Y%m%d}}.")
            captures.append((token[1], token[2] or ""))
            wildcard += "/".join("?*" for _ in text.split("/"))
            expression += f"({_time_expression(token[2]) if token[2] else '[^/]+?'})"
        else:
            wildcard += text
            is_set = len(text) > 2 and text[0] == "["
            expression += "[^/]" if is_set else WILDCARDS.get(text, re.escape(text))

    # Windows and loggers write extensions in either case.
    wildcard = re.sub(
        r"(\.[a-zA-Z0-9]+)+$",
        lambda suffix: "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in suffix[0]),
        wildcard,
    )
    matcher = re.compile(expression, re.IGNORECASE)
    files = []
    for name in sorted(glob.glob(wildcard, recursive=True)):  # noqa: PTH207
        path = Path(name)
        if match := matcher.fullmatch(path.as_posix()):
            files.append(_with_fields(path, captures, match.groups()))
    return files


def _with_fields(path: Path, captures: list[tuple[str, str]], texts: Sequence[str]) -> SourceFile:
    fields = {name: text for (name, _), text in zip(captures, texts, strict=True) if name != "time"}
    # A date may be spread over folders and repeated in the name; its last mention of each part counts.
    parts: dict[str, str] = {}
    for (name, time_format), text in zip(captures, texts, strict=True):
        if name == "time":
            grouped = re.sub(r"%.|.", lambda part: f"({_time_expression(part[0])})", time_format)
            values = re.fullmatch(grouped, text, re.IGNORECASE)
            assert values is not None
            parts |= dict(zip(re.findall(r"%.|.", time_format), values.groups(), strict=True))
    parts = {key: value for key, value in parts.items() if key.startswith("%")}
    if not parts:
        return SourceFile(path, fields)
    try:
        return SourceFile(path, fields, datetime.strptime(" ".join(parts.values()), " ".join(parts)))
    except ValueError as error:
        raise WqgeoError(f"{path}: its name holds no valid time ({error}). Correct the name or the pattern.") from None


def find_files(patterns: Sequence[str]) -> list[SourceFile]:
    """The files that the patterns match, in name order. A pattern that matches nothing is an error."""
    files: dict[Path, SourceFile] = {}
    for pattern in patterns:
        if not (matches := _matches(pattern)):
            shown = re.sub(r"\[(.)\]", r"\1", pattern)
            raise WqgeoError(f"no file matches {shown}. Correct the path; it is relative to the pipeline file.")
        files |= {match.path: match for match in matches}
    return list(files.values())
