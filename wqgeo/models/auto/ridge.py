"""Direct linear forecasts for all leads at once, with their penalty and errors from cross-validation."""

import numpy as np

PENALTIES = (0.003, 0.03, 0.3, 3)
ROUNDS = 2


def with_constant(inputs: np.ndarray) -> np.ndarray:
    return np.pad(inputs.clip(-30, 30), ((0, 0), (0, 1)), constant_values=1)


def fit_ridge(
    inputs: np.ndarray, outcomes: np.ndarray, folds: np.ndarray, importance: np.ndarray, *, robust: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The ``(input, lead)`` coefficients, and each window's forecast by a fit that left its fold out.

    A missing outcome takes the previous round's forecast. A `robust` fit plays down windows with large errors.
    """
    known, members = ~np.isnan(outcomes), [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    forecast, weights = np.zeros_like(outcomes), known.mean(1, dtype=np.float32)
    by_fold = [inputs[rows] for rows in members]
    calm = 1 / (1 + np.abs(inputs).mean(1) / 10)
    for round_number in range(1, ROUNDS + 1):
        errors = np.where(known, outcomes - forecast, 0)
        if robust:
            size = np.abs(errors).sum(0) / (known.sum(0) + 1e-6) + 1e-6
            weights = known.mean(1) * calm / (0.3 + (np.abs(errors) / size).sum(1) / known.sum(1).clip(1))
            errors = errors.clip(-4 * size, 4 * size)
        goals, roots = (
            (forecast + errors).astype(np.float32),
            np.sqrt(weights / weights.sum()).astype(np.float32)[:, None],
        )
        weighted = [part * roots[rows] for part, rows in zip(by_fold, members, strict=True)]
        grams = np.array([part.T @ part for part in weighted], float)
        moments = np.array(
            [part.T @ (goals * roots)[rows] for part, rows in zip(weighted, members, strict=True)], float
        )
        lowest = np.inf
        for penalty in PENALTIES if round_number == ROUNDS else PENALTIES[1:2]:
            gram, moment = grams.sum(0) + penalty * np.eye(inputs.shape[1]), moments.sum(0)
            held_out = np.empty_like(forecast)
            for part, rows, solved in zip(
                by_fold, members, np.linalg.solve(gram - grams, moment - moments), strict=True
            ):
                held_out[rows] = part @ solved.astype(np.float32)
            if (loss := importance @ np.nansum(np.abs(outcomes - held_out) ** (2 - robust), 1)) < lowest:
                lowest, forecast, coefficients = loss, held_out, np.linalg.solve(gram, moment)
    return coefficients.astype(np.float32), forecast
