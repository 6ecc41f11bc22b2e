"""Progress on long work: a bar on a terminal, plain log lines elsewhere."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("wqgeo")
_bar = threading.Lock()  # work within work that has a bar gets lines

SECONDS_BETWEEN_LINES = 15


def is_speaker() -> bool:
    """Of the processes that torchrun starts, only the first tells of its progress."""
    return os.environ.get("RANK", "0") == "0"


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of `total` units of work."""
    if (sys.stderr.isatty() or "ipykernel" in sys.modules) and _bar.acquire(blocking=False):
        from rich.console import Console
        from rich.progress import Progress

        try:
            with Progress(console=Console(stderr=True), transient=True, disable=not is_speaker()) as bars:
                task = bars.add_task(description, total=total)
                yield lambda: bars.advance(task)
        finally:
            _bar.release()
        return

    done, last_line = 0, time.monotonic()

    def advance() -> None:
        nonlocal done, last_line
        done += 1
        if time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %d of %d", description, done, total)

    yield advance
