"""Scores the engine's vectors by the user's metric, and turns probabilities into labels for it."""

from dataclasses import dataclass

import numpy as np

from automl_forest.contract.errors import MetricError, cause
from automl_forest.contract.specs import Metric
from automl_forest.contract.storable import Storable
from automl_forest.data.dataset import Dataset, pick
from automl_forest.data.target import Target


@dataclass
class Decision(Storable):
    """The class with the highest weighted probability or, given cuts, the band of the expected rank."""

    class_weights: np.ndarray
    cuts: np.ndarray | None = None

    @classmethod
    def at(cls, threshold: float, positive: int) -> "Decision":
        """Of two classes, the positive one where its probability passes the threshold."""
        weights = np.array([threshold, 1 - threshold])
        return cls(weights if positive else weights[::-1].copy())

    def threshold(self, positive: int) -> float:
        return float(self.class_weights[1 - positive] / self.class_weights.sum())

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        if self.cuts is None:
            return np.argmax(probabilities * self.class_weights, axis=1)
        return np.searchsorted(self.cuts, probabilities @ np.arange(probabilities.shape[1]))


@dataclass(frozen=True)
class Scorer:
    """The user's metric, applied to the engine's vectors."""

    metric: Metric
    target: Target

    def score(self, data: Dataset, prediction: np.ndarray, rows: np.ndarray | None = None) -> float:
        """In the metric's natural sign, over the given rows or else all that have a prediction."""
        rows = covered(prediction) if rows is None else rows
        y, output = data.y[rows], prediction[rows]
        if self.metric.takes == "values":
            y, output = self.target.values(y), self.target.values(output)
        elif self.metric.takes == "labels":
            output = self.decision(data, prediction, rows)(output)
        return self._call(y, output, pick(data.weight, rows))

    def error(self, data: Dataset, prediction: np.ndarray, rows: np.ndarray | None = None) -> float:
        """The score, signed so that lower is better."""
        return self._sign * self.score(data, prediction, rows)

    def decision(self, data: Dataset, prediction: np.ndarray, rows: np.ndarray) -> Decision:
        """The best rule from a family with one parameter, which is too few to overfit."""
        n_classes = prediction.shape[1]
        plain = Decision(np.ones(n_classes))
        if self.metric.decision == "likeliest":
            return plain
        y, probabilities, weight = data.y[rows], prediction[rows], pick(data.weight, rows)
        if self.metric.decision == "ordinal" and n_classes > 2:
            halfway = np.arange(n_classes - 1) + 0.5
            rules = [
                Decision(plain.class_weights, y.mean() + (halfway - y.mean()) * each)
                for each in np.linspace(1, 0.4, 13)
            ]
        elif n_classes == 2:
            positive = self.target.positive
            # Most cuts flag about as many rows as have the label, and a few flag many times more.
            flagged = np.mean(y == positive) * np.concatenate([np.linspace(0.4, 2, 17), np.geomspace(2.4, 20, 12)])
            shares = np.concatenate([np.linspace(0.02, 0.98, 13), 1 - flagged[flagged < 1]])
            rules = [Decision.at(cut, positive) for cut in np.quantile(probabilities[:, positive], shares)]
        else:
            counts = np.bincount(y, minlength=n_classes) + 1.0
            rules = [Decision(counts**-each) for each in np.linspace(0.1, 1, 10)]
        return min([plain, *rules], key=lambda rule: self._sign * self._call(y, rule(probabilities), weight))

    @property
    def _sign(self) -> int:
        return -1 if self.metric.greater_is_better else 1

    def _call(self, y: np.ndarray, output: np.ndarray, weight: np.ndarray | None) -> float:
        weights = {} if weight is None else {"sample_weight": weight}
        if self.metric.of_positive and self.target.positive == 0:
            y, output = 1 - y, output[:, ::-1] if self.metric.takes == "probabilities" else 1 - output
        try:
            return float(self.metric.function(y, output, **weights))
        except Exception as error:
            raise MetricError(f"{self.metric.name} could not be computed: {cause(error)}") from error


def covered(prediction: np.ndarray) -> np.ndarray:
    """The rows that have an out-of-fold prediction."""
    return np.flatnonzero(~np.isnan(prediction[:, 0]))
