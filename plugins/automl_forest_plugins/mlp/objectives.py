"""What the network's outputs mean, and how far they are from the targets."""

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest_plugins.compiled import lean_kernel

from .sizing import BINS

LOWEST_OUTPUT = -12.0
"""Of a logarithm, so that the pull of a row that was thought impossible stays finite."""


class Classes(Storable):
    """Cross-entropy on the softmax of the outputs."""

    decay = 2.0
    """Multiplies the weight decay on a noiseless table, where nothing else keeps a classifier from growing too sure."""

    def __init__(self, y: np.ndarray, weight: np.ndarray, n_classes: int, smoothing: float) -> None:
        self.smoothing = smoothing
        self.shares = np.bincount(y, weight, n_classes) / weight.sum()
        self.baseline = np.log(self.shares + 1e-6)
        self.variance = float(1 - self.shares @ self.shares)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """Class probabilities."""
        return softmax(outputs)

    def errors(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and the gradient of each row's loss."""
        residuals = self.predict(outputs)
        residuals -= self.smoothing / len(self.shares)
        residuals[np.arange(len(y)), y] -= 1 - self.smoothing
        return residuals, residuals


class Values(Storable):
    """Squared error, or pinball loss at a quantile, on standardised targets."""

    decay = 1.0

    def __init__(self, y: np.ndarray, weight: np.ndarray, quantile: float | None) -> None:
        self.quantile = quantile
        self.low, self.high = y.min(axis=0), y.max(axis=0)
        self.mean = np.average(y, axis=0, weights=weight)
        deviation = np.sqrt(np.average((y - self.mean) ** 2, axis=0, weights=weight))
        self.deviation = np.where(deviation > 0, deviation, 1)
        start = self.mean if quantile is None else np.quantile(y, quantile, axis=0)
        self.baseline = (start - self.mean) / self.deviation
        self.variance = float(y.shape[1])

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """Values in the targets' own units, and within their range."""
        return np.minimum(np.maximum(outputs * self.deviation + self.mean, self.low), self.high)

    def errors(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and the gradient of each row's loss."""
        residuals = outputs - self._standardised(y).astype(outputs.dtype)
        if self.quantile is None:
            return residuals, residuals
        return residuals, ((residuals > 0) - self.quantile).astype(outputs.dtype)

    def _standardised(self, y: np.ndarray) -> np.ndarray:
        return (y - self.mean) / self.deviation


class Histogram(Values):
    """The mean of one target, by way of its distribution: the outputs give the odds of a few fixed values.

    Learning the whole distribution makes better features than learning the mean alone, and outliers pull less.
    The loss is the cross-entropy, plus the squared error of the mean as a share of the batch's.
    """

    decay = 0.6

    def __init__(self, y: np.ndarray, weight: np.ndarray) -> None:
        super().__init__(y, weight, quantile=None)
        targets = self._standardised(y)[:, 0]
        by_rank = np.quantile(targets, np.linspace(0, 1, BINS))
        by_distance = np.linspace(targets.min(), targets.max(), BINS)
        self.centres = np.unique(((by_rank + by_distance) / 2).astype(np.float32))
        nearest = self._places(targets).round().astype(np.intp)
        self.baseline = np.log(np.bincount(nearest, weight, len(self.centres)) / weight.sum() + 1e-3)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return super().predict(softmax(outputs) @ self.centres[:, None])

    def errors(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, targets = softmax(outputs), self._standardised(y)[:, 0]
        means = gradient @ self.centres
        residuals = means - targets.astype(means.dtype)
        pulls = residuals / (0.01 + residuals @ residuals / len(y))
        _odds_to_gradient(gradient, self.centres, means, pulls, self._places(targets))
        return residuals[:, None], gradient

    def _places(self, targets: np.ndarray) -> np.ndarray:
        """Where each target lies among the centres. Its label is shared by the two beside it."""
        return np.interp(targets, self.centres, np.arange(len(self.centres)))


class Deviance(Storable):
    """The Tweedie deviance of counts or amounts. An output is the logarithm of a multiple of the target's mean."""

    decay = 1.0

    def __init__(self, y: np.ndarray, weight: np.ndarray, power: float) -> None:
        self.power = power
        mean = np.average(y, axis=0, weights=weight)
        self.mean = np.where(mean > 0, mean, 1)
        self.highest_output = np.log(np.maximum(y.max(axis=0) / self.mean, np.exp(LOWEST_OUTPUT)))
        self.baseline = np.zeros(y.shape[1])
        self.variance = float(np.average((y / self.mean - 1) ** 2, axis=0, weights=weight).sum())

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """Positive values in the targets' own units, and no greater than the greatest of them."""
        return np.exp(np.clip(outputs, LOWEST_OUTPUT, self.highest_output)) * self.mean

    def errors(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pearson's residuals, and the gradient of half of each row's deviance."""
        multiples = self.predict(outputs) / self.mean
        differences = multiples - y / self.mean
        residuals, gradient = differences / multiples ** (self.power / 2), differences * multiples ** (1 - self.power)
        return residuals.astype(outputs.dtype), gradient.astype(outputs.dtype)


Objective = Classes | Values | Deviance


def softmax(outputs: np.ndarray) -> np.ndarray:
    """Probabilities. Their floor keeps gradients clear of slow denormal numbers."""
    columns = outputs.T.copy()  # With rows last, numpy's inner loops are long.
    columns -= columns.max(axis=0)
    np.exp(np.maximum(columns, -25, out=columns), out=columns)
    columns /= columns.sum(axis=0)
    return np.ascontiguousarray(columns.T)


@lean_kernel(fastmath=True)
def _odds_to_gradient(
    odds: np.ndarray, centres: np.ndarray, means: np.ndarray, pulls: np.ndarray, places: np.ndarray
) -> None:
    for row in range(len(odds)):
        for at in range(len(centres)):
            label = max(0, 1 - abs(places[row] - at))
            odds[row, at] += odds[row, at] * pulls[row] * (centres[at] - means[row]) - label
