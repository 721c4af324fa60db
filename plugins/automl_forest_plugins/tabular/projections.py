"""Weighted sums of columns, so that trees can split along directions that no single column follows."""

from dataclasses import dataclass

import numpy as np

from automl_forest_plugins.inputs import Folds
from automl_forest_plugins.tabular.screening import booster_residuals, most_telling
from automl_forest_plugins.tabular.supervised import CrossFitted

FITTED_ROWS = 20_000
SCREENED_ROWS = 10_000
BLOCK_ROWS = 4_096
LIGHT_PENALTY = 3.0
HEAVY_PENALTY_PER_ROW = 0.3
CANDIDATES_PER_DIRECTION = 12
MOST_TERMS = 5


@dataclass(repr=False, eq=False)
class Projections(CrossFitted):
    """Cross-fitted ridge predictions, principal components, and random sums of a few columns.

    The sums are those of many that best explain the errors of a small booster. Input must be finite and scaled.
    """

    n_components: int = 10
    n_random: int = 24
    random_state: int | None = None

    _most_targets = 10

    def _fit(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, categorical: np.ndarray, folds: Folds
    ) -> np.ndarray:
        self.centre_ = X.mean(axis=0, dtype=np.float64)

        def moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
            rows = rows[:: len(rows) // FITTED_ROWS + 1]
            roots = np.sqrt(weights[rows, None])
            centred = (X[rows] - self.centre_) * roots
            return centred.T @ centred, centred.T @ (targets[rows] * roots), weights[rows].sum()

        scatter, products, total = moments(np.arange(len(X)))
        margins = _ridges(scatter, products, total)
        components = np.linalg.eigh(scatter)[1][:, ::-1][:, : self.n_components]
        step = len(X) // SCREENED_ROWS + 1
        sums = self._telling_sums(np.ascontiguousarray(X[::step]), targets[::step, :3], weights[::step])
        self.directions_ = np.column_stack([margins, components, sums])

        features = self.transform(X)
        features[:, : margins.shape[1]] = 0
        for train, held_out in folds:
            features[held_out, : margins.shape[1]] = self._project(X[held_out], _ridges(*moments(train)))
        return features

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self._project(X, self.directions_)

    def _project(self, X: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Summed in float64, so that a row falls on the same side of a split in any batch."""
        features = np.empty((len(X), directions.shape[1]), np.float32)
        for start in range(0, len(X), BLOCK_ROWS):
            features[start : start + BLOCK_ROWS] = (X[start : start + BLOCK_ROWS] - self.centre_) @ directions
        return features

    def _telling_sums(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Columns are drawn by how much the booster uses them."""
        n_columns = X.shape[1]
        candidates = np.zeros((n_columns, CANDIDATES_PER_DIRECTION * self.n_random), np.float32)
        if not self.n_random:
            return candidates
        errors, usefulness = booster_residuals(X, targets, weights, np.zeros(n_columns, bool))
        chances = np.sqrt(usefulness) + 0.01 * np.sqrt(usefulness.max()) + 1e-30
        chances /= chances.sum()
        spread, random = X.std(axis=0), np.random.default_rng(self.random_state)
        spread[spread < 1e-6] = np.inf
        for direction in candidates.T:
            n_terms = min(n_columns, random.integers(2, MOST_TERMS + 1))
            columns = random.choice(n_columns, n_terms, replace=False, p=chances)
            direction[columns] = random.normal(size=n_terms) / spread[columns]
        return candidates[:, most_telling(X @ candidates, errors, self.n_random)]


def _ridges(scatter: np.ndarray, products: np.ndarray, total_weight: float) -> np.ndarray:
    """Coefficients for each target: lightly penalised, then so heavily that related columns share their weight."""
    penalties = (LIGHT_PENALTY, LIGHT_PENALTY + HEAVY_PENALTY_PER_ROW * total_weight)
    return np.column_stack([np.linalg.solve(scatter + each * np.eye(len(scatter)), products) for each in penalties])
