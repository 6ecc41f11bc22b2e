"""Times as people and instruments write them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl

from wqgeo.core.errors import WqgeoError
from wqgeo.sources.tables.table import LINE, Table

SPREADSHEET_EPOCH = -2_209_161_600  # 1899-12-30
MAX_SPELLINGS = 40

_DATES = (
    (r"\d{4}([-/.])\d\d?\1\d\d?", ["%Y{0}%m{0}%d"]),
    (r"\d{4}年\d\d?月\d\d?日", ["%Y年%m月%d日"]),
    (r"\d\d?\.\d\d?\.\d{4}", ["%d.%m.%Y"]),
    (r"\d\d?([-/])\d\d?\1\d{4}", ["%d{0}%m{0}%Y", "%m{0}%d{0}%Y"]),
    (r"\d\d?([- ])[a-zA-Z]{3}\1\d{4}", ["%d{0}%b{0}%Y"]),
    (r"\d\d?([- ])[a-zA-Z]{4,}\1\d{4}", ["%d{0}%B{0}%Y"]),
    (r"[a-zA-Z]{3} \d\d?(,?) \d{4}", ["%b %d{0} %Y"]),
    (r"[a-zA-Z]{4,} \d\d?(,?) \d{4}", ["%B %d{0} %Y"]),
    (r"(?:19|20)\d{6}", ["%Y%m%d"]),
)
_CLOCK = re.compile(
    r"(?P<gap>T|,? +|)(?P<hour>\d\d?)(?:(?P<colon>:?)(?P<minute>\d\d)(?P<second>(?P=colon)\d\d(?P<fraction>\.\d+)?)?)?"
    r"(?P<half> ?[AaPp][Mm])?(?P<zone> ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?"
)


@dataclass
class WrittenTimes:
    """Seconds as the file's clock shows them, or in UTC where a cell carries its offset."""

    seconds: np.ndarray
    has_offset: np.ndarray
    dates_only: bool


def _formats_like(example: str) -> list[str]:
    """The formats that could have written this text: two where day and month can be exchanged."""
    for expression, formats in _DATES:
        if not (date := re.match(expression, example)):
            continue
        tail = ""
        if rest := example[date.end() :]:
            if not (clock := _CLOCK.fullmatch(rest)):
                continue
            tail = clock["gap"] + ("%I" if clock["half"] else "%H")
            tail += f"{clock['colon']}%M" if clock["minute"] else ""
            tail += f"{clock['colon']}%S" if clock["second"] else ""
            tail += ".%f" if clock["fraction"] else ""
            tail += re.sub(r"\w+", "%p", clock["half"] or "")
            tail += re.sub(r"Z|[+-].*", "%z", clock["zone"] or "")
        return [template.format(*date.groups()) + tail for template in formats]
    return []


def _parse(texts: pl.Series, time_format: str) -> np.ndarray:
    """Seconds as floats, NaN where the format does not fit."""
    if re.fullmatch(r"%Y[-/]%m[-/]%d([ T]%H:%M(:%S)?)?Z?", time_format):
        # polars is several times faster, and agrees with Python on these. It accepts short years, though.
        parsed = texts.str.to_datetime(time_format, time_unit="ms", strict=False, cache=False)
        seconds = parsed.to_physical().to_numpy() / 1000
        return np.where(seconds > -3e10, seconds, np.nan)
    codes, distinct = pd.factorize(texts.to_pandas())
    try:
        stamps = pd.to_datetime(distinct, format=time_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise WqgeoError(f"time_format '{time_format}' is not valid ({error}). Use strftime codes.") from None
    return np.round(((stamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta("1s")).to_numpy())[codes]


def _choose(table: Table, texts: pl.Series, pending: np.ndarray, rejected: set[str]) -> str:
    """The format of the first unread cell. `rejected` remembers day and month orders that the file ruled out."""
    example, line = texts[int(pending[0])], table.rows[LINE][int(pending[0])]
    formats = [found for found in _formats_like(example) if found[:5] not in rejected]
    if len(formats) == 2:
        dates = texts.gather(pending).str.extract(r"^(\d\d?[-/]\d\d?)[-/]\d{4}").drop_nulls().unique()
        pairs = np.array([re.split("[-/]", date) for date in dates], dtype=int)
        fits = [pairs[:, 1].max() <= 12, pairs[:, 0].max() <= 12]
        if fits[0] == fits[1] and (pairs[:, 0] != pairs[:, 1]).any():
            raise WqgeoError(
                f"line {line}: '{example}' could have the day or the month first, and the file does not settle it. "
                f'Set `time_format` to "{formats[0]}" or "{formats[1]}".'
            )
        rejected.add(formats.pop(int(fits[0]))[:5])
    if example.endswith("Z"):
        formats = [found.replace("%z", "Z") for found in formats]
    return formats[0] if formats else ""


def parse_times(table: Table, texts: pl.Series, formats: Sequence[str]) -> WrittenTimes:
    """Read a column of times by the user's formats, first match winning, or else by how they look."""
    table.refuse(texts.is_null(), texts, "the time is empty. Fill it in, or remove the row.")
    if not formats and re.fullmatch(r"\d{5}([.,]\d+)?", texts[0]):
        days = texts.str.replace(",", ".").cast(pl.Float64, strict=False)
        table.refuse(days.is_null(), texts, "'{}' is not a spreadsheet date like those above it. Correct it.")
        # Spreadsheets save as few as five decimals of a day, which is not quite a second.
        seconds = days.to_numpy() * 86400 + SPREADSHEET_EPOCH
        minutes = np.round(seconds / 60) * 60
        seconds = np.where(np.abs(seconds - minutes) < 1, minutes, np.round(seconds))
        return WrittenTimes(seconds.astype(np.int64), np.zeros(len(days), bool), bool((seconds % 86400 == 0).all()))

    seconds = np.full(len(texts), np.nan)
    has_offset = np.zeros(len(texts), bool)
    pending = np.arange(len(texts))
    rejected: set[str] = set()
    dates_only = True
    for attempt in range(len(formats) or MAX_SPELLINGS):
        time_format = formats[attempt] if formats else _choose(table, texts, pending, rejected)
        if not time_format:
            break
        parsed = _parse(texts.gather(pending) if attempt else texts, time_format)
        read = ~np.isnan(parsed)
        if not formats and not read[0]:
            break
        seconds[pending] = parsed
        has_offset[pending] = bool(re.search("%z|Z$|UTC$|GMT$", time_format))
        dates_only &= not (read.any() and re.search("%[HI]", time_format))
        if not len(pending := pending[~read]):
            return WrittenTimes(seconds.astype(np.int64), has_offset, dates_only)
    row = int(pending[0])
    remedy = "add its spelling to `time_format`" if formats else 'set `time_format`, as in "%d/%m/%y %H:%M"'
    raise WqgeoError(
        f"line {table.rows[LINE][row]}: cannot read '{texts[row]}' as a time. Correct or remove the row, or {remedy}."
    )
