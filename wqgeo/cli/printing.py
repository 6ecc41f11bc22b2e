"""What the commands print."""

import logging
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a progress bar swaps it to keep lines above itself.
        print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)


def show_log() -> None:
    log = logging.getLogger("wqgeo")
    log.handlers, log.propagate = [_Lines()], False
    log.setLevel(logging.INFO)


def show_scores(scores: "pd.DataFrame") -> None:
    from wqgeo.evaluation.scores import headline

    print("Errors over all stations and leads, in each station's standard deviations:")
    print(headline(scores).to_string(index=False, float_format="%.4f"))
