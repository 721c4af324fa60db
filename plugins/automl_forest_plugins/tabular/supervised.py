"""What the supervised tabular stages share."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from automl_forest.contract.storable import Storable
from automl_forest_plugins.inputs import Folds


class CrossFitted(Storable, BaseEstimator):
    """A stage whose output for its own training rows comes only from the other rows of their fold."""

    def fit(self, X: Any, y: np.ndarray, **context: Any) -> Self:
        self.fit_transform(X, y, **context)
        return self

    def fit_transform(
        self,
        X: Any,
        y: np.ndarray,
        sample_weight: np.ndarray | None = None,
        categorical: np.ndarray | None = None,
        task: str | None = None,
        folds: Folds | None = None,
        monotone: np.ndarray | None = None,
    ) -> np.ndarray:
        if monotone is not None:  # A column that never varies is never chosen.
            X = np.where(monotone, np.float32(0), X)
        if not folds:
            from sklearn.model_selection import KFold

            folds = list(KFold(min(5, len(y)), shuffle=True, random_state=0).split(y))
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        categorical = np.zeros(X.shape[1], bool) if categorical is None else categorical
        classifies = y.dtype.kind != "f" if task is None else task != "regression"
        return self._fit(X, _targets(y, classifies, self._most_targets), weights, categorical, folds)

    _most_targets = 8

    def _fit(
        self, X: Any, targets: np.ndarray, weights: np.ndarray, categorical: np.ndarray, folds: Folds
    ) -> np.ndarray:
        raise NotImplementedError


def _targets(y: np.ndarray, classifies: bool, most: int) -> np.ndarray:
    """Standardised columns to explain: the values, or indicators of the commonest classes."""
    if classifies:
        classes, counts = np.unique(y, return_counts=True)
        y = y[:, None] == (classes[1:] if len(classes) == 2 else classes[np.argsort(-counts, kind="stable")])
    columns = y.reshape(len(y), -1)[:, :most].astype(np.float64)
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-30)
