"""How far a prediction is from an ensemble's, as the share by which that is expected to raise the error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from automl_forest.data.dataset import SMALLEST_PROBABILITY
from automl_forest.ensemble.correction import FLOOR


@dataclass(frozen=True)
class Error:
    """The ensemble's own error on new rows."""

    size: np.ndarray
    """The log loss, or the root mean squared error of each target."""
    is_log_loss: bool

    @classmethod
    def of_probabilities(cls, probabilities: np.ndarray) -> "Error":
        """If they are calibrated, their entropy is their log loss."""
        entropy = -np.nanmean(rel_entr(probabilities, 1).sum(axis=1), dtype=np.float64)
        return cls(np.array(max(entropy, SMALLEST_PROBABILITY)), is_log_loss=True)

    @classmethod
    def of_values(cls, rmse: np.ndarray) -> "Error":
        return cls(np.maximum(rmse, 1e-30, dtype=np.float64), is_log_loss=False)


@dataclass(frozen=True)
class Distance:
    """A squared difference adds to the squared error, and a Kullback-Leibler divergence to the log loss."""

    target: np.ndarray
    error: Error

    def __call__(self, prediction: np.ndarray) -> float:
        if self.error.is_log_loss:
            target, prediction = (_smoothed(each) for each in (self.target, prediction))
            return float(rel_entr(target, prediction).sum(axis=1).mean() / self.error.size)
        return float(np.mean(np.sqrt(1 + np.mean(((prediction - self.target) / self.error.size) ** 2, axis=0))) - 1)

    def coordinates(self, prediction: np.ndarray) -> np.ndarray:
        """A point whose squared Euclidean distance from the target's is, to second order, this distance."""
        if not self.error.is_log_loss:
            return (prediction / self.error.size).ravel() / np.sqrt(2 * prediction.size)
        logs = np.log(prediction + FLOOR, dtype=np.float64)
        logs -= (self.target * logs).sum(axis=1, keepdims=True)
        return (logs * np.sqrt(self.target)).ravel() / np.sqrt(2 * len(prediction) * self.error.size)

    def deviation(self, prediction: np.ndarray) -> np.ndarray:
        return self.coordinates(prediction) - self.coordinates(self.target)


def _smoothed(probabilities: np.ndarray) -> np.ndarray:
    lifted = probabilities.astype(np.float64) + SMALLEST_PROBABILITY
    return lifted / lifted.sum(axis=1, keepdims=True)
