"""Generalised linear models whose coefficients may be held to a sign, which scikit-learn's cannot."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

MOST_STEPS = 200
LARGEST_SCORE = 30.0
"""Keeps a line search from overflowing the exponential."""

RowLoss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From the targets and the scores to each row's loss, up to a constant, and its slope in the score."""


def squared(y: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (scores - y) ** 2 / 2, scores - y


def logistic(y: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.logaddexp(0, scores) - y * scores, expit(scores) - y


def tweedie(y: np.ndarray, scores: np.ndarray, power: float) -> tuple[np.ndarray, np.ndarray]:
    """Half the deviance of the mean ``exp(scores)``."""
    scores = np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE)

    def integral(exponent: float) -> np.ndarray:
        return np.expm1(exponent * scores) / exponent if exponent else scores

    slopes = np.exp((1 - power) * scores) * (np.exp(scores) - y)
    return integral(2 - power) - y * integral(1 - power), slopes


def fit_glm(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray, row_loss: RowLoss, alpha: float, signs: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """The coefficients and the intercept with the least weighted loss plus ``alpha / 2`` times their squares."""
    X, total = np.asarray(X, np.float64), weight.sum()
    # In these units every coefficient has about the same curvature, also that of a rare category.
    units = np.append(np.sqrt(total / (np.einsum("i,ij,ij->j", weight, X, X) + alpha + 1e-12)), 1)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = (point * units)[:-1]
        losses, slopes = row_loss(y, X @ coefficients + point[-1])
        gradient = np.append((weight * slopes) @ X + alpha * coefficients, weight @ slopes)
        return (weight @ losses + alpha / 2 * coefficients @ coefficients) / total, gradient * units / total

    signs = np.zeros(len(units)) if signs is None else np.append(signs, 0)
    bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    options = {"maxiter": MOST_STEPS, "gtol": 1e-5}
    best = minimize(objective, np.zeros(len(units)), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return (best * units)[:-1], best[-1]
