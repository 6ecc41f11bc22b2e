"""Fetching from a service: retries, and replies kept as files for as long as they hold."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import requests

from wqgeo.config.services import Service
from wqgeo.core.errors import WqgeoError
from wqgeo.core.progress import progress
from wqgeo.core.publishing import publishing_file
from wqgeo.core.steps import calendar_start
from wqgeo.sources.paths import SourceFile

Reply = TypeVar("Reply")

ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 2.0
LONGEST_PAUSE_SECONDS = 120.0
TIMEOUT_SECONDS = 120
BUSY_STATUSES = (429, 500, 502, 503, 504)


class Incomplete(WqgeoError):
    """A reply that was cut short, or a server that was busy. Another attempt may succeed."""

    pause = 0.0  # what the server asked for


def fetch(session: requests.Session, url: str, read: Callable[[requests.Response], Reply]) -> Reply:
    """Get a URL and `read` the reply. A reply that stays incomplete is an error, never a short table.

    Requests go one at a time, since servers refuse an address that sends several.
    """
    for attempt in range(ATTEMPTS):
        try:
            return read(session.get(url, timeout=TIMEOUT_SECONDS))
        except Incomplete as error:
            reason, pause = str(error), error.pause
        except requests.RequestException as error:
            reason, pause = f"the connection failed or was cut short ({type(error).__name__})", 0.0
        if pause > LONGEST_PAUSE_SECONDS:
            break
        if attempt + 1 < ATTEMPTS:
            time.sleep(max(pause, FIRST_PAUSE_SECONDS * 2**attempt))
    raise WqgeoError(f"{url}: {reason}. Try again later; what arrived whole is kept.", "download_failed")


def asked_url(reply: requests.Response) -> str:
    """For messages. The address that a server redirects to may hold a token."""
    return [*reply.history, reply][0].url


def refuse_status(reply: requests.Response, message: str) -> None:
    """Raise unless the reply is a success. `message` is what the server said."""
    text = f"the server answered {reply.status_code} ({' '.join(message.split())[:300]})"
    if reply.status_code in BUSY_STATUSES:
        busy = Incomplete(text)
        asked = reply.headers.get("Retry-After", "")
        busy.pause = float(asked) if asked.isdecimal() else 0.0
        raise busy
    if reply.status_code != 200:
        remedy = (
            "Check the key, or the login in ~/.netrc."
            if reply.status_code in (401, 403)
            else "Check the names in the pipeline against the server's."
        )
        raise WqgeoError(f"{asked_url(reply)}: {text}. {remedy}", "download_failed")


def iso(instant: int) -> str:
    return f"{datetime.fromtimestamp(instant, UTC):%Y-%m-%dT%H:%M:%SZ}"


def cached_file(path: Path, service: Service, covers_until: float, download: Callable[[], bytes]) -> Path:
    """A reply's file. It is fetched again until a copy is made after the period has settled."""
    fetched = path.stat().st_mtime if path.exists() else -np.inf
    if fetched < covers_until + service.settles_after and time.time() - fetched >= service.refresh:
        content = download()
        with publishing_file(path) as staging:
            staging.write_bytes(content)
    return path


def _periods(start: int, end: int, service: Service, whole_years: bool) -> Iterator[tuple[int, int]]:
    """Calendar years while they are settled, then months, so that a daily job fetches little."""
    while start < end:
        year, month = (int(calendar_start(start, unit, 1)) for unit in "YM")
        stop = min(year if whole_years and year + service.settles_after < time.time() else month, end)
        yield start, stop
        start = stop


def download_periods(
    folder: Path,
    suffix: str,
    service: Service,
    span: tuple[int, int],
    download: Callable[[int, int], bytes],
    *,
    whole_years: bool,
) -> list[SourceFile]:
    """Fetch a span of time, period by period, and return the files that hold something."""
    periods = list(_periods(*span, service, whole_years))
    files = []
    with progress(f"Downloading from {service.server}", len(periods)) as advance:
        for start, end in periods:
            path = folder / f"{iso(start)}_{iso(end)}{suffix}".replace(":", "")
            files.append(cached_file(path, service, end, partial(download, start, end)))
            advance()
    return [SourceFile(path, {}) for path in files if path.stat().st_size]


def end_of_this_month() -> int:
    return int(calendar_start(int(time.time()), "M", 1))
