"""How much better one model did than another, with an interval from a block bootstrap."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from wqgeo.evaluation.scores import POOLED

MOST_BLOCKS, FEWEST_BLOCKS = 24, 4
HORIZONS_PER_BLOCK = 2
RESAMPLES = 400
CELLS_AT_ONCE = 10_000
WITHOUT_RAIN, WITHOUT_RAIN_FORECAST = "without rain", "without the rain forecast"


def time_blocks(issues: np.ndarray, horizon: int) -> np.ndarray:
    """Each issue row's block. Blocks are long enough for errors in different ones to be nearly independent."""
    span = issues[-1] - issues[0] + 1
    count = np.clip(min(span // (HORIZONS_PER_BLOCK * horizon), len(issues)), 1, MOST_BLOCKS)
    return (issues - issues[0]) * count // span


@np.errstate(divide="ignore", invalid="ignore")
def _skill(own: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """One less the ratio of two ``(block, cell)`` sums, and its 95% interval.

    The bootstrap gives the spread of the ratio's logarithm. With so few blocks percentiles would be
    too narrow, so the interval is Student's.
    """
    blocks, filled = len(own), np.count_nonzero(reference, axis=0)
    draws = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES).astype(float)
    ratio = own.sum(0) / reference.sum(0)
    logs = np.ma.masked_invalid(np.log((draws @ own) / (draws @ reference)))
    reach = stats.t.ppf(0.975, filled - 1) * logs.std(0).filled(np.nan) * np.sqrt(filled / (filled - 1))
    reach = np.where(filled >= FEWEST_BLOCKS, reach, np.nan)
    return 1 - ratio * np.exp([np.zeros_like(reach), reach, -reach])


def skill_table(
    own: np.ndarray, reference: np.ndarray, targets: Sequence[str], stations: Sequence[str]
) -> pd.DataFrame:
    """From two models' ``(block, target, lead, station)`` sums of standardised CRPS, with `all` for pooled rows."""
    both = np.stack([own, reference])
    for axis in (3, 4):
        both = np.concatenate([both.sum(axis, keepdims=True), both], axis)
    cells = both.reshape(2, len(own), -1)
    parts = np.split(cells, range(CELLS_AT_ONCE, cells.shape[2], CELLS_AT_ONCE), 2)
    labels = {
        "target": targets,
        "lead": [POOLED, *map(str, range(1, own.shape[2] + 1))],
        "station": [POOLED, *stations],
    }
    index = pd.MultiIndex.from_product(labels.values(), names=list(labels))
    table = pd.DataFrame(np.concatenate([_skill(*part) for part in parts], 1).T, index, ["skill", "low", "high"])
    return table[np.isfinite(table["skill"])].reset_index()[["target", "station", "lead", "skill", "low", "high"]]


def statements(skill: pd.DataFrame) -> list[str]:
    """For each model and target, in words: its skill over the hardest naive model, and whether rain helped."""

    def amount(row: pd.Series) -> str:
        interval = (
            "too short a test for an interval" if np.isnan(row["low"]) else f"{row['low']:+.1%} to {row['high']:+.1%}"
        )
        return f"{row['skill']:+.1%} ({interval})"

    lines = []
    pooled = skill[(skill["station"] == POOLED) & (skill["lead"] == POOLED)]
    for (model, target), rows in pooled.groupby(["model", "target"], sort=False):
        rows = rows.set_index("reference")
        hardest = rows.drop([WITHOUT_RAIN, WITHOUT_RAIN_FORECAST], errors="ignore")["skill"].idxmin()
        lines.append(f"{model}, {target}: skill over {hardest} is {amount(rows.loc[hardest])}.")
        for control, subject in ((WITHOUT_RAIN, "Rain"), (WITHOUT_RAIN_FORECAST, "The rain forecast")):
            if control in rows.index:
                row = rows.loc[control]
                verdict = "helped" if row["low"] > 0 else "did harm" if row["high"] < 0 else "made no clear difference"
                lines[-1] += f" {subject} {verdict}: {amount(row)}."
    return lines
