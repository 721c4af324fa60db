"""Logistic and ridge regression. scikit-learn fits them; only the coefficients are kept."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from automl_forest.contract.storable import Storable

# A good enough fit is all that a blend needs. Filtering here, and not around the fit, is safe on threads.
warnings.filterwarnings("ignore", "lbfgs failed to converge after 150 ", ConvergenceWarning)


@dataclass(repr=False, eq=False)
class _Linear(Storable, BaseEstimator):
    alpha: float = 1.0

    def _keep(self, fitted: LogisticRegression | Ridge) -> Self:
        self.coef_, self.intercept_ = fitted.coef_.astype(np.float64), np.asarray(fitted.intercept_)
        return self

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_.T + self.intercept_


class LogisticClassifier(ClassifierMixin, _Linear):
    """Multinomial logistic regression with an L2 penalty of ``alpha``."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        # Lighter rows are a stronger penalty, whose own parameter has another name from scikit-learn 1.10.
        weights = (np.ones(len(y)) if sample_weight is None else sample_weight) / self.alpha
        fitted = LogisticRegression(max_iter=150, tol=3e-4).fit(X, y, weights)
        self.classes_ = fitted.classes_
        return self._keep(fitted)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(X)
        return softmax(np.column_stack([np.zeros(len(X)), scores]) if len(self.classes_) == 2 else scores, axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class RidgeRegressor(MultiOutputMixin, RegressorMixin, _Linear):
    """Least squares with an L2 penalty of ``alpha``."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        return self._keep(Ridge(self.alpha, copy_X=False).fit(np.array(X, np.float64), y, sample_weight))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._scores(X)
