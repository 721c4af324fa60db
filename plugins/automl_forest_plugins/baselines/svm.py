"""An RBF support vector machine on a bounded set of landmark rows, so that its cost is linear in the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin

from automl_forest.contract.storable import Storable
from automl_forest_plugins.baselines.distances import References

MOST_CELLS = 60_000_000
"""Rows times landmarks. Past it there are fewer landmarks, and then a sample of the rows."""
FEWEST_LANDMARKS = 400


@dataclass(repr=False, eq=False)
class _KernelMachine(Storable, BaseEstimator):
    C: float = 3.0
    gamma: float = 1.0
    """As a multiple of one over the total variance."""
    n_landmarks: int = 1000
    n_steps: int = 15
    random_state: int | None = None

    def _solve(self, X: np.ndarray, low: np.ndarray, high: np.ndarray, sample_weight: np.ndarray | None) -> Self:
        """Minimise the squared distance of each score from its interval, plus the kernel norm.

        Each step is a ridge regression on the nearest points of the intervals. They all share one
        factorisation, and momentum makes a few enough.
        """
        n_landmarks = min(self.n_landmarks, max(FEWEST_LANDMARKS, MOST_CELLS // len(X)))
        rows = np.random.default_rng(self.random_state).permutation(len(X))[: MOST_CELLS // n_landmarks]
        X, low, high = X[rows], low[rows], high[rows]
        self.__dict__.pop("_index", None)
        self.landmarks_, self.width_ = X[:n_landmarks].copy(), float(X.var(axis=0).sum() / self.gamma) or 1.0
        kernel = self._index.apply(self._kernel, X)
        penalty = kernel[:n_landmarks].astype(np.float64) / (2 * self.C)
        root = (
            np.ones((len(X), 1), np.float32)
            if sample_weight is None
            else np.sqrt(sample_weight[rows, None], dtype=np.float32)
        )
        kernel *= root
        blocks = (block.astype(np.float64) for block in np.array_split(kernel, len(kernel) // 4096 + 1))
        system = penalty + sum(block.T @ block for block in blocks)
        system[np.diag_indices_from(system)] += 1e-8 * system.trace() / len(system) + 1e-5 / self.C
        factor = linalg.cho_factor(system, check_finite=False)
        low, high = (low * root).astype(np.float32), (high * root).astype(np.float32)
        coefficients = ahead = np.zeros((len(system), low.shape[1]))
        for step in range(self.n_steps):
            scores = kernel @ ahead.astype(np.float32)
            slope = kernel.T @ (scores - np.clip(scores, low, high)) + penalty @ ahead
            previous, coefficients = coefficients, ahead - linalg.cho_solve(factor, slope, check_finite=False)
            ahead = coefficients + step / (step + 3) * (coefficients - previous)
        self.coefficients_ = coefficients
        return self

    @cached_property
    def _index(self) -> References:
        return References(self.landmarks_)

    def _kernel(self, distances: np.ndarray) -> np.ndarray:
        # The added one stands for the intercept. The floor keeps clear of slow denormal numbers.
        return np.exp(np.maximum(distances.astype(np.float32) * np.float32(-1 / self.width_), -30)) + 1

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self._index.apply(lambda distances: self._kernel(distances) @ self.coefficients_, X)


class SVMClassifier(ClassifierMixin, _KernelMachine):
    """One class against the rest, with the squared hinge loss."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_ = np.unique(y)
        scored_classes = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        is_own = y[:, None] == scored_classes
        return self._solve(X, np.where(is_own, 1, -np.inf), np.where(is_own, np.inf, -1), sample_weight)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: np.ndarray) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


@dataclass(repr=False, eq=False)
class SVMRegressor(MultiOutputMixin, RegressorMixin, _KernelMachine):
    """With the squared epsilon-insensitive loss; ``epsilon`` is in standard deviations of the target."""

    epsilon: float = 0.02
    n_steps: int = 4

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.mean_, self.scale_ = np.asarray(y.mean(axis=0)), np.asarray(y.std(axis=0) + 1e-30)
        scaled = ((y - self.mean_) / self.scale_).reshape(len(y), -1)
        return self._solve(X, scaled - self.epsilon, scaled + self.epsilon, sample_weight)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._scores(X).reshape(len(X), *np.shape(self.mean_)) * self.scale_ + self.mean_
