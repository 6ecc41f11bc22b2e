"""How values are distributed, how that shifts from training to test, and whether gaps fall at random."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.manifold import TSNE

from wqgeo.core.steps import cycle_steps
from wqgeo.windows.panel import Panel
from wqgeo.windows.scaling import centre_and_spread
from wqgeo.windows.splits import Boundaries, thinned

EMBEDDED_POINTS = 600
FEWEST_POINTS = 40


def summary(values: pd.DataFrame) -> pd.DataFrame:
    """A row for each column."""
    table = values.astype(float).describe(percentiles=[0.5]).T.rename(columns={"50%": "median"})
    return table.assign(missing=values.isna().mean()).astype({"count": int})


def shift(values: pd.DataFrame, rows: Boundaries) -> pd.DataFrame:
    """Each column's training and test means, and the Kolmogorov–Smirnov distance between the two.

    There is no p-value, because the test assumes independent values, and neighbouring steps are not.
    """
    shifts = {}
    for name, series in values.items():
        training, test = series.iloc[: rows.validation].dropna(), series.iloc[rows.test : rows.end].dropna()
        distance = (
            stats.ks_2samp(training, test, method="asymp").statistic if min(len(training), len(test)) > 2 else None
        )
        shifts[name] = (training.mean(), test.mean(), distance)
    return pd.DataFrame.from_dict(shifts, "index", float, ["training_mean", "test_mean", "ks"])


def embed_windows(panel: Panel, rows: Boundaries) -> pd.DataFrame:
    """t-SNE of a sample of gap-free stretches of the targets, one cycle long, and whether each is in the test rows."""
    length = min(cycle_steps(panel.axis.step), 24)
    centre, spread = centre_and_spread(panel.target_values[: rows.validation])
    usual = np.isnan(panel.target_values).mean(axis=(0, 1)) < 0.9
    scaled = ((panel.target_values - centre) / spread)[..., usual if usual.any() else slice(None)]
    starts = np.r_[0 : rows.validation - length : length, rows.test : rows.end - length : length]
    stretches = scaled[starts[:, None] + np.arange(length)].swapaxes(1, 2).reshape(-1, length * scaled.shape[2])
    chosen = thinned(np.flatnonzero(~np.isnan(stretches).any(axis=1)), EMBEDDED_POINTS)
    if len(np.unique(stretches[chosen], axis=0)) < FEWEST_POINTS or stretches.shape[1] < 2:
        return pd.DataFrame()
    places = TSNE(perplexity=min(30, len(chosen) // 4), max_iter=500, random_state=0).fit_transform(stretches[chosen])
    is_test = starts[chosen // len(panel.stations)] >= rows.test
    return pd.DataFrame(places, columns=["x", "y"]).assign(
        by_time=is_test, at_random=np.random.default_rng(0).permutation(is_test)
    )


class LittleTest(NamedTuple):
    statistic: float
    freedom: int
    p_value: float


def _normal_estimates(groups: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest mean and covariance of z-scores, by expectation-maximisation over the patterns of gaps."""
    size, total = len(groups[0][0]), sum(len(rows) for _, rows in groups)
    # With a 1 in front of each row, one matrix holds the count, the sums and the products.
    moments = [(np.r_[True, seen], (ones := np.c_[np.ones(len(rows)), rows]).T @ ones) for seen, rows in groups]
    expected = np.eye(size + 1)
    for _ in range(500):
        updated = np.zeros_like(expected)
        for seen, products in moments:
            regression = expected[:, seen] @ np.linalg.pinv(expected[np.ix_(seen, seen)], hermitian=True)
            updated += regression @ products @ regression.T + products[0, 0] * (expected - regression @ expected[seen])
        expected, change = updated / total, np.abs(updated / total - expected).max()
        if change < 1e-7:
            break
    return expected[0, 1:], expected[1:, 1:] - np.outer(expected[0, 1:], expected[0, 1:])


def little_test(values: pd.DataFrame) -> LittleTest | None:
    """Little's test that the gaps are completely at random. None if all rows that hold anything have one pattern."""
    values = values.loc[:, values.std() > 0].dropna(how="all").astype(float)
    scaled = ((values - values.mean()) / values.std()).to_numpy()
    patterns, members = np.unique(~np.isnan(scaled), axis=0, return_inverse=True)
    if (freedom := int(patterns.sum()) - scaled.shape[1]) <= 0:
        return None
    groups = [(seen, scaled[members == index][:, seen]) for index, seen in enumerate(patterns)]
    mean, covariance = _normal_estimates(groups)
    statistic = 0.0
    for seen, rows in groups:
        gap = rows.mean(axis=0) - mean[seen]
        statistic += len(rows) * gap @ np.linalg.pinv(covariance[np.ix_(seen, seen)], hermitian=True) @ gap
    return LittleTest(float(statistic), freedom, float(stats.chi2.sf(statistic, freedom)))
