"""Times as people and instruments write them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl

from wqgeo.core.errors import WqgeoError
from wqgeo.core.steps import DAY
from wqgeo.sources.tables.table import LINE, Habits, Table, Unsettled

SPREADSHEET_EPOCH = -2_209_161_600  # 1899-12-30
MAX_SPELLINGS = 40

_DATES = (
    (r"\d{4}([-/.])\d\d?\1\d\d?", ["%Y{0}%m{0}%d"]),
    (r"\d{4}年\d\d?月\d\d?日", ["%Y年%m月%d日"]),
    (r"\d\d?\.\d\d?\.\d{4}", ["%d.%m.%Y"]),
    (r"\d\d?([-/])\d\d?\1\d{4}", ["%d{0}%m{0}%Y", "%m{0}%d{0}%Y"]),
    (r"\d\d?([- ])[a-zA-Z]{3}\1\d{4}", ["%d{0}%b{0}%Y"]),
    (r"\d\d?-[a-zA-Z]{3}-\d\d(?!\d)", ["%d-%b-%y"]),  # a spreadsheet's short form
    (r"\d\d?([- ])[a-zA-Z]{4,}\1\d{4}", ["%d{0}%B{0}%Y"]),
    (r"[a-zA-Z]{3} \d\d?(,?) \d{4}", ["%b %d{0} %Y"]),
    (r"[a-zA-Z]{4,} \d\d?(,?) \d{4}", ["%B %d{0} %Y"]),
    (r"(?:19|20)\d{6}", ["%Y%m%d"]),
)
_CLOCK = re.compile(
    r"(?P<gap>T|,? +|)(?P<hour>\d\d?)(?:(?P<colon>:?)(?P<minute>\d\d)(?P<second>(?P=colon)\d\d(?P<fraction>\.\d+)?)?)?"
    r"(?P<half> ?[AaPp][Mm])?(?P<zone> ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?"
)
_SERIAL = r"^(\d{5}(?:[.,]\d+)?)([- +].*|$)"  # days, and any clock or offset from another column

# Ways of writing the clock that strftime has no code for.
_RESPELLINGS = {
    r"[时点](\d+)分(\d+)秒": ":${1}:${2}",
    r"[时点](\d+)分": ":${1}",
    r"[时点]| Uhr": "",
    r"上午 ?([\d:]+)": "${1} AM",
    r"下午 ?([\d:]+)": "${1} PM",
    r"(?i)([ap])\. ?m\.": "${1}m",
    r"^(\d\d?)\. (\d\d?)\. ": "${1}.${2}.",
}


@dataclass
class WrittenTimes:
    """Seconds as the file's clock shows them, or in UTC where a cell carries its offset."""

    seconds: np.ndarray
    has_offset: np.ndarray
    is_date: np.ndarray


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


def is_bare_date(text: str) -> bool:
    """Whether a cell shows no time of day."""
    return not re.search(r"[:时点]|^\d{5}[.,]", text) and not any("%H" in found for found in _formats_like(text))


def _parse(texts: pl.Series, time_format: str) -> np.ndarray:
    """Seconds as floats, NaN where the format does not fit."""
    if re.fullmatch(r"%Y[-/]%m[-/]%d([ T]%H:%M(:%S)?)?Z?|%s", time_format):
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


def _day_comes_first(table: Table, texts: pl.Series, row: int, formats: Sequence[str]) -> bool | None:
    """None if no date in the column depends on it."""
    dates = texts.str.extract(r"^(\d\d?[-/]\d\d?)[-/]\d{4}").drop_nulls().unique()
    pairs = np.array([re.split("[-/]", date) for date in dates], dtype=int)
    day_first, month_first = pairs[:, 1].max() <= 12, pairs[:, 0].max() <= 12
    if day_first != month_first:
        return bool(day_first)
    if (pairs[:, 0] == pairs[:, 1]).all():
        return None
    raise (Unsettled if day_first else WqgeoError)(
        f"line {table.rows[LINE][row]}: '{texts[row]}' could have the day or the month first, and the file does not "
        f'settle it. Set `time_format` to "{formats[0]}" or "{formats[1]}".'
    )


def _choose(table: Table, texts: pl.Series, row: int, habits: Habits) -> str | None:
    """The format of one cell."""
    formats = _formats_like(texts[row])
    if len(formats) == 2:
        if habits.day_first is None:
            habits.day_first = _day_comes_first(table, texts, row, formats)
        formats = formats[1:] if habits.day_first is False else formats[:1]
    return next((found.replace("%z", "Z") if texts[row].endswith("Z") else found for found in formats), None)


def _uniform(seconds: np.ndarray, *, has_offset: bool, is_date: bool) -> WrittenTimes:
    return WrittenTimes(seconds.astype(np.int64), np.full(len(seconds), has_offset), np.full(len(seconds), is_date))


def _respelled(texts: pl.Series) -> pl.Series:
    """Spreadsheets' day numbers as ISO times, and clocks in words as plain ones."""
    days, rest = texts.str.extract_groups(_SERIAL).struct.unnest()
    if days.count() < len(texts):
        texts = texts.str.normalize("NFKC")
        for written, plain in _RESPELLINGS.items():
            texts = texts.str.replace(written, plain)
    # Spreadsheets save as few as five decimals of a day, which is not quite a second.
    seconds = days.str.replace(",", ".").cast(pl.Float64) * DAY + SPREADSHEET_EPOCH
    minutes = (seconds / 60).round() * 60
    seconds = minutes.zip_with((seconds - minutes).abs() < 1, seconds.round()).cast(pl.Int64)
    is_timed = (seconds % DAY != 0).any() or rest.str.contains("^[-+]").any()
    times = (seconds * 1000).cast(pl.Datetime("ms")).dt.strftime("%Y-%m-%d %H:%M:%S" if is_timed else "%Y-%m-%d")
    return (times + rest).zip_with(days.is_not_null(), texts)


def _refuse_half_converted(table: Table, texts: pl.Series) -> None:
    """A spreadsheet set to the other order converts the dates that it can, wrongly, and leaves the rest as text."""
    month, day = texts.str.extract_groups(r"^\d{4}-(\d\d)-(\d\d)").struct.unnest().cast(pl.Int8)
    first, second = texts.str.extract_groups(r"^(\d\d?)[-/.](\d\d?)[-/.]\d{4}").struct.unnest().cast(pl.Int8)
    if (day <= 12).all() and (day != month).any() and ((first > 12) | (second > 12)).all():
        table.refuse(
            first.is_not_null(),
            texts,
            "'{}' is spelled unlike the dates up to the 12th, so a spreadsheet may have exchanged their day and "
            "month. Import the original with the right order, or list both spellings in `time_format`.",
        )


def parse_times(table: Table, cells: pl.Series, formats: Sequence[str], habits: Habits) -> WrittenTimes:
    """Read a column of times by the user's formats, first match winning, or else by how they look."""
    table.refuse(cells.is_null(), cells, "the time is empty. Fill it in, or remove the row.")
    if cells.dtype.is_temporal():
        zoned = getattr(cells.dtype, "time_zone", None) is not None
        return _uniform(
            (cells.dt.epoch("ms").to_numpy() + 500) // 1000, has_offset=zoned, is_date=cells.dtype == pl.Date
        )
    texts = cells.cast(pl.String)
    if not formats and not _formats_like(texts[0]):
        texts = _respelled(texts)

    times = _uniform(np.zeros(len(texts)), has_offset=False, is_date=False)
    pending = np.arange(len(texts))
    for attempt in range(len(formats) or MAX_SPELLINGS):
        if attempt == 1 and not formats:
            texts = texts if _formats_like(texts[int(pending[0])]) else _respelled(texts)
            _refuse_half_converted(table, texts)
        if not (time_format := formats[attempt] if formats else _choose(table, texts, int(pending[0]), habits)):
            break
        unread = texts.gather(pending) if attempt else texts
        parsed = _parse(unread, time_format)
        if (failed := np.isnan(parsed)).any():  # loggers end a day at 24:00
            midnights = unread.filter(failed).str.replace(r"([ T])24(:00(?::00)?)$", "${1}00${2}")
            parsed[failed] = _parse(midnights, time_format) + DAY
            failed = np.isnan(parsed)
        if not formats and failed[0]:
            break
        rows = pending if attempt else slice(None)
        times.seconds[rows] = np.where(failed, 0, parsed)
        times.has_offset[rows] = bool(re.search("%[zs]|Z$|UTC$|GMT$", time_format))
        times.is_date[rows] = not re.search("%[HIs]", time_format)
        if not len(pending := pending[failed]):
            return times
    row = int(pending[0])
    remedy = "add its spelling to `time_format`" if formats else 'set `time_format`, as in "%d/%m/%y %H:%M"'
    raise WqgeoError(
        f"line {table.rows[LINE][row]}: cannot read '{cells[row]}' as a time. Correct or remove the row, or {remedy}."
    )
