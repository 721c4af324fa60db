"""The losses of the top layer, for given rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import log_softmax, softmax


@dataclass(frozen=True)
class CrossEntropy:
    """Log loss of the outputs' softmax, for targets that are one-hot."""

    targets: np.ndarray
    usual_target_lr: ClassVar[float] = 2.0

    def per_row(self, outputs: np.ndarray) -> np.ndarray:
        return -(self.targets * log_softmax(outputs, axis=1)).sum(axis=1)

    def gradient(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs, axis=1) - self.targets


@dataclass(frozen=True)
class SquaredError:
    """Half the squared error, over those targets that are not NaN."""

    targets: np.ndarray
    usual_target_lr: ClassVar[float] = 0.5

    def per_row(self, outputs: np.ndarray) -> np.ndarray:
        return (self.gradient(outputs) ** 2).sum(axis=1) / 2

    def gradient(self, outputs: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(self.targets), 0, outputs - self.targets)


Loss = CrossEntropy | SquaredError


def one_hot(codes: np.ndarray) -> np.ndarray:
    """A column for each class."""
    return (codes[:, None] == np.arange(codes.max() + 1)).astype(np.float32)


def standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values as columns of unit variance, then their means and deviations. Gaps stay gaps."""
    columns = values.reshape(len(values), -1).astype(np.float64)
    known = np.ma.masked_invalid(columns)
    mean, deviation = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    return (columns - mean) / np.where(deviation > 0, deviation, 1), mean, deviation
