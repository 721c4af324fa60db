"""How far a prediction is from an ensemble's, as the share by which that is expected to raise the error."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from automl_forest.data.dataset import SMALLEST_PROBABILITY, Dataset
from automl_forest.data.deviance import deviance
from automl_forest.data.scoring import covered
from automl_forest.ensemble.correction import FLOOR


@dataclass(frozen=True)
class Error:
    """The ensemble's own error on new rows."""

    size: np.ndarray
    """The log loss, or the root mean squared error or the mean deviance of each target."""
    is_log_loss: bool
    power: float | None = None
    """That of the deviance."""

    @classmethod
    def of(cls, data: Dataset, oof: np.ndarray) -> "Error":
        if data.is_classification:
            return cls.of_probabilities(oof)
        rows, power = covered(oof), data.loss.power
        if data.plan.ordered:  # Earlier rows were predicted from far less than the model knows.
            rows = np.intersect1d(rows, data.plan.folds[-1].held_out)
        if power is None:
            return cls.of_values(np.sqrt(np.mean((data.y[rows] - oof[rows]) ** 2, axis=0)))
        return cls.of_values(np.mean(data.weights(rows)[:, None] * deviance(data.y[rows], oof[rows], power), 0), power)

    @property
    def name(self) -> str:
        return "log loss" if self.is_log_loss else "RMSE" if self.power is None else "deviance"

    @classmethod
    def of_probabilities(cls, probabilities: np.ndarray) -> "Error":
        """If they are calibrated, their entropy is their log loss."""
        entropy = -np.nanmean(rel_entr(probabilities, 1).sum(axis=1), dtype=np.float64)
        return cls(np.array(max(entropy, SMALLEST_PROBABILITY)), is_log_loss=True)

    @classmethod
    def of_values(cls, size: np.ndarray, power: float | None = None) -> "Error":
        return cls(np.maximum(size, 1e-30, dtype=np.float64), is_log_loss=False, power=power)


@dataclass(frozen=True)
class Distance:
    """A squared difference adds to the squared error, a Kullback-Leibler divergence to the log loss, and a
    deviance to the deviance.
    """

    target: np.ndarray
    error: Error

    def __call__(self, prediction: np.ndarray) -> float:
        if self.error.is_log_loss:
            target, prediction = (_smoothed(each) for each in (self.target, prediction))
            return float(rel_entr(target, prediction).sum(axis=1).mean() / self.error.size)
        if self.error.power is not None:
            return float(np.mean(deviance(self.target, prediction, self.error.power) / self.error.size))
        return float(np.mean(np.sqrt(1 + np.mean(((prediction - self.target) / self.error.size) ** 2, axis=0))) - 1)

    def coordinates(self, prediction: np.ndarray) -> np.ndarray:
        """A point whose squared Euclidean distance from the target's is, to second order, this distance."""
        if self.error.power is not None:
            return (prediction / np.sqrt(self.target**self.error.power * self.error.size * prediction.size)).ravel()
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
