"""What other stations, other variables and rain add. Zero always means "nothing known"."""

import numpy as np

from wqgeo.core.steps import HOUR
from wqgeo.windows.features.series import Series, Windows, carried, recent_means
from wqgeo.windows.panel import Panel
from wqgeo.windows.splits import thinned

ALIKE_STATIONS, LEADING_STATIONS = 4, 2
MAX_OTHER_VARIABLES = 4
SAMPLED_ROWS = 5000
MOVEMENT_SPANS = 16  # how many short spans `movement` looks back


def movement(series: Series, windows: Windows, short: int) -> np.ndarray:
    """``(window, 4)``: how a series has lately moved, by its own standards."""
    history = series.history(windows, MOVEMENT_SPANS * short)
    known, filled = (~np.isnan(history)).astype(np.float32), np.nan_to_num(carried(history))
    moves = filled[:, short:] - filled[:, :-short]
    unit = recent_means(np.abs(moves), known[:, short:], [8 * short]) + 0.02
    level = filled[:, -short:].mean(1, keepdims=True)
    signals = [
        moves[:, -1:] - moves[:, -2:-1],
        moves[:, -1:],
        level - recent_means(filled, known, [2 * short, 8 * short]),
    ]
    return np.arcsinh(np.concatenate(signals, 1) / unit) * known[:, -short:].any(1, keepdims=True)


def _changes(values: np.ndarray, short: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised, tamed changes before and after a sample of rows; zero in gaps."""
    rows = thinned(np.arange(short, len(values) - short), SAMPLED_ROWS)
    pairs = np.nan_to_num([values[rows] - values[rows - short], values[rows + short] - values[rows]])
    pairs = np.arcsinh(pairs / (np.abs(pairs).sum((0, 1)) / (np.count_nonzero(pairs, (0, 1)) + 1) + 1e-6))
    before, after = pairs / (np.sqrt(np.square(pairs).sum(1, keepdims=True)) + 1e-6)
    return before, after


def _strongest(ties: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    strength = np.square(ties.clip(0)) * (1 - np.eye(len(ties)))
    chosen = np.argsort(-strength, axis=1, kind="stable")[:, :count]
    weights = np.take_along_axis(strength, chosen, 1)
    return chosen, (weights / (weights.sum(1, keepdims=True) + 0.05)).astype(np.float32)


def choose_neighbours(panel: Panel, target: int, short: int) -> dict[str, np.ndarray]:
    """For each station, those that move with it, and those upstream or, without links, that move before it."""
    before, after = _changes(panel.values[..., target], short)
    leading = after.T @ before - np.diagonal(after.T @ before)[:, None] * (before.T @ before)
    position = {station: index for index, station in enumerate(panel.stations)}
    for upper, lower in panel.links:
        if upper in position and lower in position:
            leading[position[lower], position[upper]] = 1
    found = {
        "alike": _strongest(before.T @ before, ALIKE_STATIONS),
        "leading": _strongest(2 * leading, LEADING_STATIONS),
    }
    return {
        f"{kind}_{part}": array
        for kind, pair in found.items()
        for part, array in zip(("stations", "weights"), pair, strict=True)
    }


def neighbour_signals(series: Series, windows: Windows, neighbours: dict[str, np.ndarray], short: int) -> np.ndarray:
    signals = []
    for kind in ("alike", "leading"):
        stations, weights = (neighbours[f"{kind}_{part}"][windows.stations] for part in ("stations", "weights"))
        # Stations are each other's neighbours, so the same window comes up many times.
        codes, places = np.unique(windows.issues[:, None] * len(series.values) + stations, return_inverse=True)
        moved = movement(series, Windows(*np.divmod(codes, len(series.values))), short)
        signals.append(np.einsum("wn,wnf->wf", weights, moved[places.reshape(stations.shape)]))
    return np.concatenate(signals, 1)


def choose_variables(panel: Panel, target: int, candidates: list[str], short: int) -> list[str]:
    """The few whose changes go most with the target's, at the same time or before it."""
    own = np.stack(_changes(panel.values[..., target], short))
    strength = {}
    for name in candidates:
        before = _changes(panel.values[..., panel.variables.index(name)], short)[0]
        together, ahead = np.abs((own * before).sum(1)).mean(1)
        strength[name] = together / 3 + ahead
    return sorted((name for name in candidates if strength[name] > 0.02), key=lambda name: -strength[name])[
        :MAX_OTHER_VARIABLES
    ]


def _felt(rain: np.ndarray) -> np.ndarray:
    """1 for the mean rain. It levels off, so that a storm beyond all that were fitted does not run away."""
    return np.log2(1 + rain)


def rain_lags(rain: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Departures from the mean rain, in groups of steps that begin at the `edges`, for a linear model."""
    edges = np.unique(edges.astype(int))
    tamed = np.nan_to_num(2 * np.arcsinh(rain / 6) - 0.25)
    return np.add.reduceat(tamed, edges, axis=1) / np.sqrt(np.diff(edges, append=rain.shape[1]), dtype=np.float32)


class RainResponse:
    """Rain as rivers feel it: delayed and spread out, at four speeds."""

    def __init__(self, step: int, horizon: int) -> None:
        delays = max(0.4, 2 * HOUR / step) * 3.0 ** np.arange(4)
        self.length = int(min(6 * delays[-1], 1000))
        ages = (np.arange(-1, horizon) - np.arange(-self.length, horizon)[:, None] + 0.5).clip(0)[..., None] / delays
        self.kernels = (ages * np.exp(-np.minimum(ages, 30)) / delays).astype(np.float32)

    def __call__(self, past: np.ndarray, coming: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """From rain in units of its mean: the response now, its change by each lead, and what `coming` adds."""
        before = np.tensordot(past, self.kernels[: self.length], 1)
        now, ahead = _felt(before[:, 0]), _felt(before[:, 1:])
        if coming is None:
            return now, ahead - now[:, None], None
        total = before[:, 1:] + np.tensordot(coming, self.kernels[self.length :, 1:], 1)
        return now, ahead - now[:, None], _felt(total) - ahead
