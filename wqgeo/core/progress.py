"""Progress on long work: a bar on a terminal, plain log lines elsewhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

log = logging.getLogger("wqgeo")
console = Console(stderr=True)

SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of `total` units of work."""
    if console.is_terminal or console.is_jupyter:
        with Progress(console=console, transient=True) as bars:
            task = bars.add_task(description, total=total)
            yield lambda: bars.advance(task)
        return

    done, last_line = 0, time.monotonic()

    def advance() -> None:
        nonlocal done, last_line
        done += 1
        if time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %d of %d", description, done, total)

    yield advance
