"""Weights for averaging members' quantiles, which change smoothly with the lead."""

import numpy as np
from scipy.special import softmax

from wqgeo.core.quantiles import DECILES, QUANTILES
from wqgeo.windows.splits import thinned

KNOTS = 3
ROUNDS = 40
MAX_VALUES = 20_000


def blend(weights: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
    """``(member, lead)`` weights applied to ``(member, window, lead, ...)``."""
    return np.einsum("ml,mwl...->wl...", weights, forecasts)


def fit_blend(
    quantiles: np.ndarray, observed: np.ndarray, importance: np.ndarray, prior: np.ndarray, caution: float
) -> np.ndarray:
    """``(member, lead)`` weights that minimise CRPS, from ``(member, window, lead, quantile)`` forecasts.

    Leaving the `prior` costs `caution` times the squared distance, as a share of the prior's CRPS.
    """
    horizon = observed.shape[1]
    places = np.sqrt(np.linspace(0, 1, horizon)) * (KNOTS - 1)
    nearness = (1 - np.abs(places - np.arange(KNOTS)[:, None])).clip(0)  # (knot, lead)
    known = np.flatnonzero(~np.isnan(observed + quantiles.sum((0, 3))))
    window, lead = np.divmod(thinned(known, MAX_VALUES), horizon)
    errors = (observed[window, lead, None] - quantiles[:, window, lead, DECILES]) * importance[window, None]
    levels, near = QUANTILES[DECILES].astype(np.float32), nearness[:, lead]
    logits = np.repeat(np.log(prior)[:, None], KNOTS, 1)
    for _ in range(ROUNDS):
        weights = softmax(logits, 0)
        slopes = levels - (np.einsum("mv,mvq->vq", (weights @ near).astype(np.float32), errors) < 0)
        gradient = np.einsum("mvq,vq->mv", errors, slopes) @ near.T
        relative = gradient / ((weights * gradient).sum(0) + 1e-12)
        logits -= 2 / (1 + caution) * (relative + 2 * caution * (weights - prior[:, None])).clip(-10, 10)
    return softmax(logits, 0) @ nearness
