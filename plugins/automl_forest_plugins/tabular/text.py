"""Reduces n-gram counts, or any wide sparse input, to a few columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from automl_forest_plugins.inputs import Folds
from automl_forest_plugins.tabular.lookup import Lookup
from automl_forest_plugins.tabular.supervised import CrossFitted


@dataclass(repr=False, eq=False)
class TextFeatures(CrossFitted):
    """From TF-IDF weights: a cross-fitted linear prediction of the target, the main topics, and the length."""

    n_topics: int = 12
    max_terms: int = 40_000
    alpha: float = 2.0
    random_state: int | None = None

    _most_targets = 30

    def _fit(
        self, X: sparse.csr_matrix, targets: np.ndarray, weights: np.ndarray, categorical: np.ndarray, folds: Folds
    ) -> np.ndarray:
        from sklearn.linear_model import ridge_regression  # Predicting does without these.
        from sklearn.utils.extmath import randomized_svd

        frequency = X.getnnz(axis=0)
        commonest = np.argsort(-frequency, kind="stable")[: self.max_terms]
        self.terms_ = np.sort(commonest[: max(1, (frequency[commonest] > 1).sum())]).astype(np.int32)
        self.rarity_ = np.log((1 + X.shape[0]) / (1 + frequency[self.terms_])).astype(np.float32) + 1
        self._lookup = Lookup(self.terms_)
        weighted = self._weighted(X)

        def regress(rows: np.ndarray | slice) -> np.ndarray:
            coefficients = ridge_regression(
                weighted[rows], targets[rows], self.alpha, sample_weight=weights[rows], solver="lsqr", tol=1e-3
            )
            return coefficients.reshape(targets.shape[1], -1).T

        sample = weighted[:: X.shape[0] // 20_000 + 1]
        topics = randomized_svd(
            sample, min(self.n_topics, *sample.shape), n_oversamples=4, n_iter=2, random_state=self.random_state
        )[2].T
        self.projection_ = np.column_stack([regress(slice(None)), topics]).astype(np.float32)
        features = self._features(X, weighted)
        features[:, : targets.shape[1]] = 0
        for train, held_out in folds:
            features[held_out, : targets.shape[1]] = weighted[held_out] @ regress(train)
        return features

    def transform(self, X: sparse.csr_matrix) -> np.ndarray:
        return self._features(X, self._weighted(X))

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.terms_)

    def _features(self, X: sparse.csr_matrix, weighted: sparse.csr_matrix) -> np.ndarray:
        return np.column_stack([weighted @ self.projection_, np.log1p(np.diff(X.indptr))]).astype(np.float32)

    def _weighted(self, X: sparse.csr_matrix) -> sparse.csr_matrix:
        """Known terms only, damped, weighted by rarity, and scaled to unit length."""
        terms = self._lookup.find(X.indices, absent=-1)
        known = np.flatnonzero(terms >= 0)
        rows, terms, counts = (np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))[known], terms[known], X.data[known])
        values = np.sign(counts) * np.log1p(np.abs(counts)) * self.rarity_[terms]
        values /= np.sqrt(np.bincount(rows, values**2, X.shape[0]) + 1e-30)[rows]
        row_starts = np.searchsorted(known, X.indptr)
        return sparse.csr_matrix((values, terms, row_starts), (X.shape[0], len(self.terms_)), np.float32)
