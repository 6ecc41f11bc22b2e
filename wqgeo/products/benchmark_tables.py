"""A benchmark's tables, for reading and for papers."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from wqgeo.core.spreadsheets import write_csv
from wqgeo.evaluation.comparison import Comparison

NAMES = {"r2": "R2", "coverage80": "Coverage", "bias": "Bias", "variance": "Variance"}

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}"} | {mark: f"\\{mark}" for mark in "&%$#_{}"}


def metric_name(metric: str) -> str:
    return NAMES.get(metric, metric.upper())


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


def _markdown(text: str) -> str:
    # An underscore inside a word is never emphasis, and "<0.001" opens no tag.
    return re.sub(r"[\\`*\[\]>|&#~$]|<(?!\d)|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _text(values: pd.Series, form: str) -> pd.Series:
    return values.map(lambda value: "" if pd.isna(value) else format(value, form)).astype(str)


def _figures(values: pd.Series, like: pd.Series | None = None) -> pd.Series:
    return _text(values, ".3f" if (values if like is None else like).abs().median() >= 0.1 else ".5f")


def _costs(table: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        "Fit (s)": _text(table["seconds"], ".1f"),
        "Epoch (s)": _text(table["epoch_seconds"], ".1f"),
        "Weights": _text(table["parameters"].where(table["parameters"] > 0), ",.0f"),
    }


def _summary(summary: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    columns = {
        "Target": summary["target"],
        "Horizon (steps)": summary["horizon"].astype(str),
        "Model": summary["model"],
    }
    for metric in metrics:
        name, spread = metric_name(metric), _figures(summary[f"{metric}_sd"], summary[metric])
        columns[name] = _figures(summary[metric]) + spread.where(spread == "", " ± " + spread)
        if f"published_{metric}" in summary:
            columns[f"{name}, published"] = _text(summary[f"published_{metric}"], "g")
    columns[f"{metric_name(metrics[0])}, last lead"] = _figures(summary[f"{metrics[0]}_last_lead"])
    for column, name in (("p_naive", "p, naive"), ("p_first", "p, first")):
        columns[name] = _text(summary[column], ".3f").replace("0.000", "<0.001")
    return pd.DataFrame(columns | {"Seeds": summary["seeds"].astype(str)} | _costs(summary))


def _overall(overall: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    columns = {"Model": overall["model"]} | {metric_name(metric): _figures(overall[metric]) for metric in metrics}
    ranks = {f"Rank, {metric_name(metric)}": _text(overall[f"{metric}_rank"], ".2f") for metric in metrics}
    return pd.DataFrame(columns | ranks | _costs(overall))


def write_tables(
    folder: Path,
    title: str,
    comparison: Comparison,
    metrics: Sequence[str],
    notes: Sequence[str],
    labels: dict[str, str],
) -> None:
    """`notes` head the Markdown and LaTeX; `labels` are columns that every CSV row carries."""
    for name in ("summary", "overall", "runs", "leads", "stations"):
        write_csv(getattr(comparison, name).assign(**labels), folder / f"{name}.csv")

    tables = {"By target and horizon": _summary(comparison.summary, metrics)}
    if (cases := comparison.overall["cases"].max()) > 1:
        tables[f"Means over {cases} targets and horizons"] = _overall(comparison.overall, metrics)
    legend = (
        ("± is the standard deviation over seeds. " if comparison.summary["seeds"].max() > 1 else "")
        + "p is from a paired test of "
        f"{metric_name(comparison.tested)} over the issue times, against the best naive model or the first model, "
        "with Holm's correction."
    )
    sources = comparison.summary.get("source", pd.Series()).dropna().unique()
    notes = [*notes, legend, *([f"Published figures: {'; '.join(sources)}."] if len(sources) else [])]

    markdown = [f"# {_markdown(title)}", *map(_markdown, notes)]
    latex = [r"% Needs \usepackage{booktabs,longtable}, and a landscape page", *map(_latex, notes)]
    for heading, table in tables.items():
        table = table.loc[:, (table != "").any()]
        markdown += [f"## {heading}", table.map(_markdown).to_markdown(index=False, disable_numparse=True)]
        latex.append(table.map(_latex).to_latex(index=False, longtable=True, caption=_latex(f"{title}. {heading}")))
    for name, parts in (("tables.md", markdown), ("tables.tex", latex)):
        (folder / name).write_text("\n\n".join(parts) + "\n", encoding="utf-8")
