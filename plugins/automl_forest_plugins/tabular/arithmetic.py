"""Sums, differences, products, ratios and group-by features, kept only if they explain something new."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from automl_forest_plugins.compiled import kernel
from automl_forest_plugins.inputs import Folds
from automl_forest_plugins.tabular.screening import booster_residuals, most_telling
from automl_forest_plugins.tabular.supervised import CrossFitted

SCREENED_ROWS = 10_000
NUMERIC_COLUMNS = 10
GROUPING_COLUMNS = 3
LARGEST = np.float32(1e30)
OPERATIONS = (np.add, np.subtract, np.multiply, np.divide)
"""What the first number of a pair stands for."""


@dataclass(repr=False, eq=False)
class Arithmetic(CrossFitted):
    """Candidates are screened against the errors of a small booster. The features themselves use no label."""

    n_features: int = 12

    _most_targets = 3

    def _fit(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, categorical: np.ndarray, folds: Folds
    ) -> np.ndarray:
        step = len(X) // SCREENED_ROWS + 1
        sample = np.ascontiguousarray(X[::step])
        errors, usefulness = booster_residuals(sample, targets[::step], weights[::step], categorical)
        ranked = np.argsort(-usefulness, kind="stable")
        varied = (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(axis=0) >= 3
        numeric = [column for column in ranked if varied[column] and not categorical[column]][:NUMERIC_COLUMNS]
        grouping = [column for column in ranked if varied[column] and categorical[column]][:GROUPING_COLUMNS]

        self.pairs_ = np.array(
            [(operation, *pair) for pair in combinations(numeric, 2) for operation in range(len(OPERATIONS))], int
        ).reshape(-1, 3)
        self.groups_ = [(int(by), int(of), _group_means(X[:, by], X[:, of])) for by in grouping for of in numeric[:5]]
        candidates = self.transform(sample)
        kept = np.sort(most_telling(candidates, errors, self.n_features))
        self.groups_ = [self.groups_[at - len(self.pairs_)] for at in kept if at >= len(self.pairs_)]
        self.pairs_ = self.pairs_[kept[kept < len(self.pairs_)]]
        return self.transform(X)

    def transform(self, X: np.ndarray) -> np.ndarray:
        X = np.ascontiguousarray(X, np.float32)
        features = np.empty((len(X), len(self.pairs_) + len(self.groups_)), np.float32)
        _combine(X, self.pairs_, features)
        for at, (by, of, means) in enumerate(self.groups_, len(self.pairs_)):
            _subtract_means(X, by, of, means, features, at)
        return features


@kernel(boundscheck=True, error_model="numpy")
def _combine(X: np.ndarray, pairs: np.ndarray, features: np.ndarray) -> None:
    for row in range(len(X)):
        for at in range(len(pairs)):
            left, right = X[row, pairs[at, 1]], X[row, pairs[at, 2]]
            value = (left + right, left - right, left * right, left / right)[pairs[at, 0]]
            features[row, at] = value if abs(value) < LARGEST else np.nan


@kernel(boundscheck=True)
def _subtract_means(X: np.ndarray, by: int, of: int, means: np.ndarray, features: np.ndarray, at: int) -> None:
    for row in range(len(X)):
        group = int(X[row, by]) if X[row, by] < len(means) else -1
        value = X[row, of] - means[group]
        features[row, at] = value if abs(value) < LARGEST else np.nan


def _group_means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean value per category, then that of all rows for gaps and unseen categories."""
    known = ~np.isnan(codes + values)
    codes, values = codes[known].astype(int), values[known].astype(np.float64)
    overall = values.sum() / max(len(values), 1)
    return np.append((np.bincount(codes, values) + overall) / (np.bincount(codes) + 1), overall).astype(np.float32)
