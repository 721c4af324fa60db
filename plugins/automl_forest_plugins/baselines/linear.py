"""Logistic, ridge and Tweedie regression. scikit-learn fits the plain ones; only the coefficients are kept."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from automl_forest.contract.storable import Storable
from automl_forest_plugins.baselines import glm
from automl_forest_plugins.classifying import ProbabilisticClassifier

# A good enough fit is all that a blend needs. Filtering here, and not around the fit, is safe on threads.
warnings.filterwarnings("ignore", "lbfgs failed to converge after 150 ", ConvergenceWarning)
TINY = 1e-300


@dataclass(repr=False, eq=False)
class _Linear(Storable, BaseEstimator):
    alpha: float = 1.0

    def _keep(self, fitted: LogisticRegression | Ridge) -> Self:
        self.coef_, self.intercept_ = fitted.coef_.astype(np.float64), np.asarray(fitted.intercept_)
        return self

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_.T + self.intercept_


class LogisticClassifier(ProbabilisticClassifier, _Linear):
    """Multinomial logistic regression with an L2 penalty of ``alpha``."""

    def fit(
        self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None, monotone: np.ndarray | None = None
    ) -> Self:
        """``monotone`` holds a coefficient to its sign, for the second of two classes; 0 leaves it free."""
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        if monotone is not None:
            self.classes_, codes = np.unique(y, return_inverse=True)
            if len(self.classes_) != 2:
                raise ValueError(f"monotone needs two classes, not {len(self.classes_)}.")
            coefficients, intercept = glm.fit_glm(X, codes, weight, glm.logistic, self.alpha, monotone)
            self.coef_, self.intercept_ = coefficients[None], np.array([intercept])
            return self
        # Lighter rows are a stronger penalty, whose own parameter has another name from scikit-learn 1.10.
        fitted = LogisticRegression(max_iter=150, tol=3e-4).fit(X, y, weight / self.alpha)
        self.classes_ = fitted.classes_
        return self._keep(fitted)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(X)
        return softmax(np.column_stack([np.zeros(len(X)), scores]) if len(self.classes_) == 2 else scores, axis=1)


class RidgeRegressor(MultiOutputMixin, RegressorMixin, _Linear):
    """Least squares, or a Tweedie regression with a log link, with an L2 penalty of ``alpha``."""

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        sample_weight: np.ndarray | None = None,
        power: float | None = None,
        monotone: np.ndarray | None = None,
    ) -> Self:
        """``power`` is that of the Tweedie deviance. ``monotone`` holds a coefficient to its sign; 0 leaves it free."""
        self.highest_score_ = None if power is None else np.log(y.max(axis=0) + TINY)
        if power is None and monotone is None:
            return self._keep(Ridge(self.alpha, copy_X=False).fit(np.array(X, np.float64), y, sample_weight))
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        fits = [self._fit_one(X, target, weight, power, monotone) for target in y.reshape(len(y), -1).T]
        self.coef_ = np.reshape([coefficients for coefficients, _ in fits], (*y.shape[1:], -1))
        self.intercept_ = np.reshape([intercept for _, intercept in fits], y.shape[1:])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.inverse_link(self._scores(X))

    def inverse_link(self, scores: np.ndarray) -> np.ndarray:
        """An exponential explodes on an unusual row, so it stops at the greatest target."""
        return scores if self.highest_score_ is None else np.exp(np.minimum(scores, self.highest_score_))

    def import_state(self, state: dict[str, Any]) -> None:
        super().import_state({"highest_score_": None} | state if "coef_" in state else state)

    def _fit_one(
        self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, power: float | None, signs: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        """On a target of about unit size, so that neither the penalty nor the tolerance depends on its units."""
        mean = np.average(y, weights=weight)
        if power is None:
            scale = y.std() or 1.0
            coefficients, intercept = glm.fit_glm(X, (y - mean) / scale, weight, glm.squared, self.alpha, signs)
            return coefficients * scale, intercept * scale + mean
        ratios = y / (mean + TINY)
        # Rare events tell little, so the penalty grows with the dispersion that they show.
        alpha = self.alpha * max(1.0, np.average((ratios - 1) ** 2, weights=weight))
        coefficients, intercept = glm.fit_glm(X, ratios, weight, partial(glm.tweedie, power=power), alpha, signs)
        return coefficients, intercept + np.log(mean + TINY)
