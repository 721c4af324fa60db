"""The classifier, the regressor and the autoencoder."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from automl_forest_plugins.classifying import ProbabilisticClassifier
from automl_forest_plugins.inputs import TABLE, check_rows

from .base import MGBDT, unit_weights
from .losses import CrossEntropy, Loss, SquaredError, one_hot, standardised


class OneStack(MGBDT):
    """An estimator that trains a single stack on all its rows."""

    def hidden_layers(self, X: ArrayLike) -> list[np.ndarray]:
        """Every hidden layer, from the bottom up."""
        table = check_rows(self, X, "stack_")
        return self.stack_.hidden(table)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The last hidden layer. For training rows it reflects their labels; `MGBDTFeatures` avoids that."""
        return self.hidden_layers(X)[-1]

    def _train(self, X: np.ndarray, loss: Loss, sample_weight: ArrayLike | None) -> Self:
        weight = unit_weights(sample_weight, X)
        propagation, self.stack_ = self._start(X, loss)
        self.loss_curve_ = propagation.train(self.stack_, X, loss, weight, self.epochs)
        return self

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        hidden = self.hidden_layers(X)[-1]
        return self.stack_.top(hidden).astype(np.float64)


class MGBDTClassifier(ProbabilisticClassifier, OneStack):
    """Layers of boosted trees that learn hidden representations, by target propagation.

    It takes raw numbers, with NaN for gaps. ``loss_curve_`` holds the training loss after each epoch.

    Parameters
    ----------
    hidden : the width of each hidden layer.
    head : what maps the last hidden layer to the outputs, ``"linear"`` or ``"trees"``.
    epochs : how often targets are passed down. With 0 the layers stay random.
    rounds, max_depth, learning_rate : the trees that every map gains in an epoch.
    target_lr : the gradient step that sets the top target; by default 2 for classes and 0.5 for values.
    noise : the deviation of the noise under which inverses are learned.
    n_jobs : XGBoost's threads.
    random_state : seeds the first layers and the noise.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train all layers for log loss."""
        table, labels = validate_data(self, X, y, **TABLE)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        return self._train(table, CrossEntropy(one_hot(codes)), sample_weight)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """One column of probabilities for each of ``classes_``."""
        return softmax(self._outputs(X), axis=1)


class MGBDTRegressor(RegressorMixin, OneStack):
    """The layers of `MGBDTClassifier`, with the same parameters, for one or several numeric targets."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train all layers for squared error on standardised targets."""
        table, values = validate_data(self, X, y, multi_output=True, y_numeric=True, **TABLE)
        self.target_shape_ = values.shape[1:]
        targets, self.mean_, self.deviation_ = standardised(values)
        return self._train(table, SquaredError(targets), sample_weight)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The predicted targets, shaped as in training."""
        return (self._outputs(X) * self.deviation_ + self.mean_).reshape(-1, *self.target_shape_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class MGBDTAutoencoder(OneStack):
    """Layers of trees that rebuild their input. The last hidden layer is the code, and the head decodes it.

    The parameters are those of `MGBDTClassifier`. Gaps are left out of the loss, and filled on decoding.
    """

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train all layers for squared error on the standardised columns."""
        table = validate_data(self, X, **TABLE)
        targets, self.mean_, self.deviation_ = standardised(table)
        return self._train(table, SquaredError(targets), sample_weight)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The rows that codes stand for."""
        check_is_fitted(self)
        codes = check_array(X, dtype=np.float32, order="C")
        if codes.shape[1] != (width := self.stack_.hidden_width):
            raise ValueError(f"Codes have {width} columns, but {codes.shape[1]} were given.")
        return self.stack_.top(codes) * self.deviation_ + self.mean_
