"""Choosing inputs on the training rows."""

import numpy as np
import pandas as pd

from wqgeo.config.preparation import Preparation
from wqgeo.windows.scaling import centre_and_spread


def correlations(values: np.ndarray) -> np.ndarray:
    """Pearson's r between the variables of ``(time, station, variable)``, within stations, over shared rows."""
    centre, spread = centre_and_spread(values)
    return pd.DataFrame(((values - centre) / spread).reshape(-1, values.shape[-1])).corr().to_numpy()


def useful_variables(training: np.ndarray, targets: int, preparation: Preparation) -> np.ndarray:
    """The positions of the targets, and of the inputs that are complete enough and follow some target."""
    kept = np.ones(training.shape[-1], bool)
    if preparation.max_missing is not None:
        measured = ~np.isnan(training[..., :targets]).all(axis=-1)
        kept &= np.isnan(training[measured]).mean(axis=0) <= preparation.max_missing
    if preparation.min_correlation is not None:
        kept &= (np.abs(correlations(training)[:targets]) >= preparation.min_correlation).any(axis=0)
    kept[:targets] = True
    return np.flatnonzero(kept)
