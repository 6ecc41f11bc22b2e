"""Path patterns: globs that may capture ``{station}`` or ``{time:%Y%m%d}`` from file names."""

import glob
import re
import tarfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

from wqgeo.config.fields import literal_pattern
from wqgeo.core.errors import WqgeoError, reading
from wqgeo.core.fingerprints import file_signature, fingerprint
from wqgeo.core.publishing import publishing

TOKEN = re.compile(r"\[\]?[^\]]*\]|\{(\w+)(?::([^}]*))?\}|\*\*/|.", re.DOTALL)
TIME_FIELDS = {"Y": r"\d{4}", "j": r"\d{3}", "b": r"[a-z]{3}", "B": "[a-z]+", "z": r"(?:Z|[+-]\d\d:?\d\d)"}
TIME_CAPTURES = ("time", "issued")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.bz2")
WILDCARDS = {"*": "[^/]*", "?": "[^/]", "**/": "(?:.*/)?"}


@dataclass(frozen=True)
class SourceFile:
    """A matched file, with what its path says."""

    path: Path
    fields: dict[str, str]
    time: datetime | None = None
    issued: datetime | None = None  # of a weather forecast


@cache
def _time_expression(time_format: str) -> str:
    return re.sub(
        r"%(.)|.",
        lambda part: TIME_FIELDS.get(part[1], r"\d{1,2}") if part[1] else re.escape(part[0]),
        time_format,
    )


def matching_files(pattern: str) -> list[SourceFile]:
    """The files that one pattern matches, if any, without looking into archives."""
    wildcard, expression = "", ""
    captures: list[tuple[str, str]] = []
    for token in TOKEN.finditer(Path(pattern).as_posix()):
        text = token[0]
        if token[1]:
            if token[1] in TIME_CAPTURES and not token[2]:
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
        # Excel keeps a `~$` file beside a workbook that is open.
        if not path.name.startswith("~$") and (match := matcher.fullmatch(path.as_posix())):
            files.append(_with_fields(path, captures, match.groups()))
    return files


@cache
def _time_fields(time_format: str) -> tuple[list[str], re.Pattern[str]]:
    pieces = re.findall(r"%.|.", time_format)
    groups = (f"({_time_expression(piece)})" if piece.startswith("%") else re.escape(piece) for piece in pieces)
    return [piece for piece in pieces if piece.startswith("%")], re.compile("".join(groups), re.IGNORECASE)


def _time_parts(text: str, time_format: str) -> dict[str, str]:
    codes, expression = _time_fields(time_format)
    values = expression.fullmatch(text)
    assert values is not None
    return dict(zip(codes, values.groups(), strict=True))


def _with_fields(path: Path, captures: Sequence[tuple[str, str]], texts: Sequence[str]) -> SourceFile:
    fields = {}
    # A date may be spread over folders and repeated in the name; its last mention of each part counts.
    parts: dict[str, dict[str, str]] = {}
    for (name, time_format), text in zip(captures, texts, strict=True):
        if name in TIME_CAPTURES:
            parts.setdefault(name, {}).update(_time_parts(text, time_format))
        else:
            fields[name] = text
    try:
        times = {name: datetime.strptime(" ".join(found.values()), " ".join(found)) for name, found in parts.items()}
    except ValueError as error:
        raise WqgeoError(f"{path}: its name holds no valid time ({error}). Correct the name or the pattern.") from None
    return SourceFile(path, fields, **times)


def time_in_name(path: Path, time_formats: Sequence[str]) -> datetime | None:
    """The time that a file's name holds, anywhere in it, in the first format that fits."""
    for time_format in time_formats:
        expression = _time_expression(time_format).replace("{1,2}", "{2}")
        if found := re.search(rf"(?<!\d){expression}(?!\d)", path.name, re.IGNORECASE):
            return _with_fields(path, [("time", time_format)], [found[0]]).time
    return None


def _safe_member(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    if member.issym():  # chains of links get past the `data` filter in some versions of Python
        raise WqgeoError(f"holds a link, '{member.name}'. Unpack it yourself, or pack it with `tar --dereference`.")
    return tarfile.data_filter(member, folder)


def _unpacked(archive: Path, cache: Path) -> Path:
    """A folder with an archive's contents, unpacked again only when the archive changes."""
    folder = cache / fingerprint(str(archive))[:8] / archive.name
    stamp, signature = folder / ".unpacked", file_signature(archive)
    if not (stamp.exists() and stamp.read_text() == fingerprint(signature)):
        with reading(archive, "an archive"), publishing(folder) as staging:
            if zipfile.is_zipfile(archive):
                with zipfile.ZipFile(archive) as zipped:
                    zipped.extractall(staging)  # it drops `..` and a leading `/` from names
            else:
                with tarfile.open(archive) as members:
                    members.extractall(staging, filter=_safe_member)
            (staging / stamp.name).write_text(fingerprint(signature))
    return folder


def _matches_anywhere(pattern: str, cache: Path) -> list[SourceFile]:
    if plain := matching_files(pattern):
        return plain
    pattern = Path(pattern).as_posix()
    for slash in (token for token in TOKEN.finditer(pattern) if token[0] == "/" and token.start()):
        outer = (found.path for found in matching_files(pattern[: slash.start()]))
        if archives := [path for path in outer if path.name.lower().endswith(ARCHIVE_SUFFIXES) and path.is_file()]:
            folders = (literal_pattern(str(_unpacked(archive, cache))) for archive in archives)
            return [file for folder in folders for file in matching_files(folder + pattern[slash.start() :])]
    return []


def find_files(patterns: Sequence[str], cache: Path, exclude: Sequence[str] = ()) -> list[SourceFile]:
    """The files that the patterns match, in name order. A pattern that matches nothing is an error.

    A pattern may lead through a ZIP or tar archive, which is unpacked into `cache`.
    """
    files: dict[Path, SourceFile] = {}
    for pattern in patterns:
        if re.search(r"/(https?|s?ftp):/", pattern):  # the message must not repeat it: it may hold a secret
            raise WqgeoError("`path` is a web address. Download the file, or use `erddap` or `usgs`.", "missing_file")
        if not (matches := _matches_anywhere(pattern, cache / "archives")):
            shown = re.sub(r"\[(.)\]", r"\1", pattern)
            raise WqgeoError(
                f"no file matches {shown}. Correct the path; it is relative to the pipeline file.", "missing_file"
            )
        files |= {match.path: match for match in matches}
    left_out = {match.path for pattern in exclude for match in _matches_anywhere(pattern, cache / "archives")}
    if not (kept := [file for path, file in files.items() if path not in left_out]):
        raise WqgeoError("`exclude` leaves no file. Narrow it.", "missing_file")
    return kept
