"""Trains a member on the logarithm of a skewed, non-negative target."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from automl_forest.contract.storable import Storable


class LogTarget(Storable, TransformerMixin, BaseEstimator):
    """A shift of a share of the mean keeps zeros finite and small values from dominating."""

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        self.lowest_, self.highest_ = np.minimum(X.min(axis=0), 0), X.max(axis=0)
        self.shift_ = 0.3 * (X - self.lowest_).mean(axis=0) + 1e-30 - self.lowest_
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(X, self.lowest_) + self.shift_)

    def inverse_transform(self, X: np.ndarray) -> np.ndarray:
        # An error on the log scale explodes on the way back, so nothing may go past what was seen.
        return np.exp(np.minimum(X, np.log(self.highest_ + self.shift_))) - self.shift_
