"""Temperature scaling, which makes class probabilities mean what they say, and a floor for counts and amounts."""

from dataclasses import dataclass

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest.data.dataset import Dataset
from automl_forest.ensemble.forward import expanding_windows

SMOOTHINGS = (1e-6, 2e-3, 3e-2, 0.4)
POWERS = (0.1, 12.0)
MOST_CELLS = 150_000
RIDGE_PENALTY = 1.0
"""A pull towards leaving probabilities as they are, which only very small tables feel."""


@dataclass
class Calibration(Storable):
    """Mixes in a little of the class frequencies, then sharpens or flattens by a power: one over the temperature."""

    floor: np.ndarray
    power: float

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        lifted = probabilities + self.floor
        lifted = (lifted / lifted.max(axis=1, keepdims=True)) ** np.float32(self.power)
        return lifted / lifted.sum(axis=1, keepdims=True)

    @classmethod
    def fit(cls, probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray) -> "Calibration":
        counts = np.bincount(y, weights, probabilities.shape[1]) + 1
        prior = (counts / counts.sum()).astype(np.float32)
        sample = slice(None, None, probabilities.size // MOST_CELLS + 1)
        by_class, y, weights = np.ascontiguousarray(probabilities[sample].T), y[sample], weights[sample]
        fits = [_best_power(np.log(by_class + (each * prior)[:, None]), y, weights) for each in SMOOTHINGS]
        best = int(np.argmin([loss for loss, _ in fits]))
        return cls(SMOOTHINGS[best] * prior, fits[best][1])


@dataclass
class Floor(Storable):
    """Keeps a member's counts or amounts above zero, whatever loss its learner was trained on."""

    least: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(values, self.least)


def calibrate(probabilities: np.ndarray, rows: np.ndarray, data: Dataset) -> tuple[Calibration, np.ndarray]:
    """A calibration of these rows' probabilities, and them calibrated. In time order, each is by earlier rows."""
    y, weights = data.y[rows], data.weights(rows)
    calibration = Calibration.fit(probabilities, y, weights)
    if not data.plan.ordered:
        return calibration, calibration(probabilities)
    only_smoothing = Calibration(np.full(data.n_outputs, SMOOTHINGS[1] / data.n_outputs, np.float32), power=1.0)
    calibrated = only_smoothing(probabilities)
    for earlier, later in expanding_windows(data.plan, rows):
        calibrated[later] = Calibration.fit(probabilities[earlier], y[earlier], weights[earlier])(probabilities[later])
    return calibration, calibrated


def _best_power(logs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The least log loss and the power that gives it, by Newton's method: the loss is convex in it."""
    logs = logs - logs.max(axis=0)
    true = logs[y, np.arange(len(y))]
    power, best = 1.0, (np.inf, 1.0)
    for _ in range(8):
        odds = np.exp(np.float32(power) * logs)
        total = odds.sum(axis=0)
        best = min(best, (weights @ (np.log(total) - power * true) + RIDGE_PENALTY * (power - 1) ** 2 / 2, power))
        odds *= logs
        mean = odds.sum(axis=0) / total
        slope = weights @ (mean - true) + RIDGE_PENALTY * (power - 1)
        curvature = weights @ ((odds * logs).sum(axis=0) / total - mean**2) + RIDGE_PENALTY
        previous, power = power, float(np.clip(max(power - slope / curvature, power / 2), *POWERS))
        if abs(power - previous) < 0.01:
            break
    return best
