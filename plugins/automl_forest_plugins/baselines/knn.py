"""Nearest neighbours among a bounded set of reference rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin

from automl_forest.contract.storable import Storable
from automl_forest_plugins.baselines.distances import References
from automl_forest_plugins.compiled import kernel


@dataclass(repr=False, eq=False)
class _Neighbours(Storable, BaseEstimator):
    n_neighbors: int = 15
    max_references: int = 20_000
    random_state: int | None = None

    def _remember(self, X: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray | None) -> Self:
        self.__dict__.pop("_index", None)
        rows = np.random.default_rng(self.random_state).permutation(len(X))[: self.max_references]
        self.references_, self.targets_ = X[rows], targets[rows]
        self.weights_ = np.ones(len(rows)) if sample_weight is None else sample_weight[rows]
        return self

    @cached_property
    def _index(self) -> References:
        return References(self.references_)

    def _vote(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The targets of each row's neighbours, and their shares of the vote."""
        k = min(self.n_neighbors, len(self.references_))
        neighbours = self._index.apply(lambda distances: _nearest(distances, k), X)
        distances = np.stack([np.square(X - self.references_[each]).sum(axis=1) for each in neighbours.T], axis=1)
        shares = self.weights_[neighbours] / (distances + 0.05 * distances.mean(axis=1, keepdims=True) + 1e-12)
        return self.targets_[neighbours], shares / shares.sum(axis=1, keepdims=True)


class KNNClassifier(ClassifierMixin, _Neighbours):
    """Votes weighted by inverse squared distance."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._remember(X, codes, sample_weight)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        codes, shares = self._vote(X)
        probabilities = np.zeros((len(X), len(self.classes_)))
        np.add.at(probabilities, (np.arange(len(X))[:, None], codes), shares)
        return probabilities

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class KNNRegressor(MultiOutputMixin, RegressorMixin, _Neighbours):
    """Means weighted by inverse squared distance."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return self._remember(X, y, sample_weight)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.einsum("nk...,nk->n...", *self._vote(X))


@kernel
def _nearest(distances: np.ndarray, k: int) -> np.ndarray:
    """The places of each row's k least distances. Most need one comparison, so this beats a partition by far."""
    places, least = np.zeros((len(distances), k), np.intp), np.empty(k)
    for row in range(len(distances)):
        least[:] = furthest = np.inf
        for place in range(distances.shape[1]):
            if distances[row, place] < furthest:
                at = k - 1
                while at and least[at - 1] > distances[row, place]:
                    least[at], places[row, at] = least[at - 1], places[row, at - 1]
                    at -= 1
                least[at], places[row, at] = distances[row, place], place
                furthest = least[-1]
    return places
