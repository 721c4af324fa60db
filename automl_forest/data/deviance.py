"""The Tweedie deviance, for counts and amounts. Their variance grows as a power of the mean, which is positive.

A power of 1 is Poisson's and 2 is the gamma's. Between them lie amounts that are often exactly zero.
"""

import numpy as np
from scipy.special import xlogy

FLOOR_SHARE = 1e-3


def deviance(y: np.ndarray, mean: np.ndarray, power: float) -> np.ndarray:
    """Of each value."""
    if power == 1:
        return 2 * (xlogy(y, y) - y * np.log(mean) - y + mean)
    if power == 2:
        return 2 * (np.log(mean / y) + y / mean - 1)
    low, high = 1 - power, 2 - power
    return 2 * (y**high / (low * high) - mean**low * (y / low - mean / high))


def floor_of(y: np.ndarray) -> float:
    """The least mean worth predicting. At zero, one row with an event would make the deviance infinite."""
    return float(min(FLOOR_SHARE * y.mean(axis=0).min(), y[y > 0].min()))
