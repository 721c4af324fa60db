"""What the built-in classifiers share."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin


class ProbabilisticClassifier(ClassifierMixin):
    """Labels rows by its ``predict_proba``."""

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)  # First, since it checks that there has been a fit.
        return self.classes_[likeliest]
