"""Gaussian naive Bayes. scikit-learn fits it; only the means and variances are kept."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.naive_bayes import GaussianNB

from automl_forest.contract.storable import Storable
from automl_forest_plugins.classifying import ProbabilisticClassifier


@dataclass(repr=False, eq=False)
class NaiveBayesClassifier(Storable, ProbabilisticClassifier, BaseEstimator):
    """``smoothing`` is added to every variance, so that a one-hot column cannot rule a class out alone."""

    smoothing: float = 0.05

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        fitted = GaussianNB(var_smoothing=0).fit(X, y, sample_weight)
        means, variances = fitted.theta_.astype(np.float64), fitted.var_.astype(np.float64) + self.smoothing
        self.classes_ = fitted.classes_
        self.quadratic_, self.linear_ = -0.5 / variances.T, (means / variances).T
        self.constant_ = np.log(fitted.class_prior_) - 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(np.square(X) @ self.quadratic_ + X @ self.linear_ + self.constant_, axis=1)
