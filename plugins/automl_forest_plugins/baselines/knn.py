"""Nearest neighbours among a bounded set of reference rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin

from automl_forest.contract.storable import Storable
from automl_forest_plugins.baselines.neighbours import Neighbours
from automl_forest_plugins.classifying import ProbabilisticClassifier


@dataclass(repr=False, eq=False)
class _Voter(Storable, BaseEstimator):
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
    def _index(self) -> Neighbours:
        return Neighbours(self.references_)

    def _vote(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The targets of each row's neighbours, and their shares of the vote."""
        k = min(self.n_neighbors, len(self.references_))
        neighbours, distances = self._index.nearest(X, k)
        return self.targets_[neighbours], vote_shares(self.weights_[neighbours], distances)


def vote_shares(weights: np.ndarray, distances: np.ndarray) -> np.ndarray:
    shares = weights / (distances + 0.05 * distances.mean(axis=1, keepdims=True) + 1e-12)
    return shares / shares.sum(axis=1, keepdims=True)


class KNNClassifier(ProbabilisticClassifier, _Voter):
    """Votes weighted by inverse squared distance."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._remember(X, codes, sample_weight)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        codes, shares = self._vote(X)
        cells = codes + len(self.classes_) * np.arange(len(X))[:, None]
        return np.bincount(cells.ravel(), shares.ravel(), len(X) * len(self.classes_)).reshape(len(X), -1)


class KNNRegressor(MultiOutputMixin, RegressorMixin, _Voter):
    """Means weighted by inverse squared distance."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return self._remember(X, y, sample_weight)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.einsum("nk...,nk->n...", *self._vote(X))
