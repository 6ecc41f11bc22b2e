"""What the commands print."""

import logging
import sys
from typing import TYPE_CHECKING, Any

from wqgeo.core.progress import is_speaker

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 40


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a progress bar swaps it to keep lines above itself.
        print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)


def show_log() -> None:
    log = logging.getLogger("wqgeo")
    log.handlers, log.propagate = [_Lines()], False
    log.setLevel(logging.INFO if is_speaker() else logging.ERROR)


def show_scores(scores: "pd.DataFrame") -> None:
    from wqgeo.evaluation.scores import headline

    print("Errors over all stations and leads, in each station's standard deviations:")
    print(headline(scores).to_string(index=False, float_format="%.4f"))
    print("\nSkill is the share of CRPS saved, with its 95% interval:", *scores.attrs["statements"], sep="\n")


def show_benchmark(table: "pd.DataFrame") -> None:
    if "folder" in table.attrs:
        print((table.attrs["folder"] / "tables.md").read_text(encoding="utf-8"))
        print(f"Tables and charts: {table.attrs['folder']}")
    else:
        print(table.to_string(index=False))
        print(f"{len(table)} runs, of which {table['done'].sum()} are done")
    if "submit" in table.attrs:
        print(f"To submit them, with any options for sbatch: {table.attrs['submit']}")


def show_trials(table: "pd.DataFrame") -> None:
    print("CRPS on the validation rows, in standard deviations. Trial 0 is the pipeline as it is.")
    print(table.drop(columns="error").head(10).to_string(index=False, na_rep="-", float_format="{:.4g}".format))
    best = table.attrs["folder"] / "best.yaml"
    print(f"\nThe best settings, to put in the pipeline ({best}):", best.read_text(encoding="utf-8"), sep="\n")


def show_check(report: dict[str, Any]) -> None:
    import pandas as pd

    if report["coverage"]:
        table = pd.DataFrame(report["coverage"], dtype=object).drop(columns="steps")
        table["coverage"] = table["coverage"].map("{:.0%}".format)
        print(table.to_string(index=False, max_rows=MAX_ROWS, na_rep="-"), end="\n\n")
    for finding in report["findings"]:
        print("{severity} [{code}] {place}: {message}\n    {remedy}".format(**finding))
    severities = [finding["severity"] for finding in report["findings"]]
    print(f"{severities.count('error')} errors, {severities.count('warning')} warnings")
