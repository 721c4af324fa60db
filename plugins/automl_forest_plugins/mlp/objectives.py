"""What the network's outputs mean, and how far they are from the targets."""

import numpy as np

from automl_forest.contract.storable import Storable


class Classes(Storable):
    """Cross-entropy on the softmax of the outputs."""

    def __init__(self, y: np.ndarray, weight: np.ndarray, n_classes: int, smoothing: float) -> None:
        self.smoothing = smoothing
        self.shares = np.bincount(y, weight, n_classes) / weight.sum()
        self.baseline = np.log(self.shares + 1e-6)
        self.variance = float(1 - self.shares @ self.shares)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """Class probabilities. Their floor keeps gradients clear of slow denormal numbers."""
        odds = np.exp(np.maximum(outputs - outputs.max(axis=1, keepdims=True), -25))
        return odds / odds.sum(axis=1, keepdims=True)

    def errors(self, outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and the gradient of each row's loss."""
        residuals = self.predict(outputs)
        residuals -= self.smoothing / len(self.shares)
        residuals[np.arange(len(y)), y] -= 1 - self.smoothing
        return residuals, residuals


class Values(Storable):
    """Squared error, or pinball loss at a quantile, on standardised targets."""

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
        residuals = outputs - ((y - self.mean) / self.deviation).astype(outputs.dtype)
        if self.quantile is None:
            return residuals, residuals
        return residuals, ((residuals > 0) - self.quantile).astype(outputs.dtype)


Objective = Classes | Values
