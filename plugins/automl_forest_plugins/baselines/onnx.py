"""The baselines in ONNX. Each function has the name under which its class is stored."""

import numpy as np

from automl_forest.contract.tensor import Tensor
from automl_forest_plugins.baselines.distances import _snapped
from automl_forest_plugins.baselines.knn import KNNClassifier, KNNRegressor
from automl_forest_plugins.baselines.linear import LogisticClassifier, RidgeRegressor
from automl_forest_plugins.baselines.naive_bayes import NaiveBayesClassifier
from automl_forest_plugins.baselines.svm import SVMClassifier, SVMRegressor


def logistic(model: LogisticClassifier, X: Tensor) -> Tensor:
    scores = model._scores(X)
    return (scores * [0, 1] if len(model.classes_) == 2 else scores).softmax()


def ridge(model: RidgeRegressor, X: Tensor) -> Tensor:
    return X @ np.atleast_2d(model.coef_).T + model.intercept_


def naive_bayes(model: NaiveBayesClassifier, X: Tensor) -> Tensor:
    return (np.square(X) @ model.quadratic_ + X @ model.linear_ + model.constant_).softmax()


def knn_classifier(model: KNNClassifier, X: Tensor) -> Tensor:
    neighbours, shares = _vote(model, X)
    is_class = neighbours.pick(model.targets_)[:, :, None] == np.arange(len(model.classes_))
    return (shares[:, :, None] * is_class).sum(axis=1)


def knn_regressor(model: KNNRegressor, X: Tensor) -> Tensor:
    neighbours, shares = _vote(model, X)
    return (shares[:, :, None] * neighbours.pick(model.targets_.reshape(len(model.targets_), -1))).sum(axis=1)


def svm_classifier(model: SVMClassifier, X: Tensor) -> Tensor:
    scores = _kernel_scores(model, X)
    return (scores * [-1, 1] if len(model.classes_) == 2 else scores).softmax()


def svm_regressor(model: SVMRegressor, X: Tensor) -> Tensor:
    return _kernel_scores(model, X) * model.scale_ + model.mean_


def _vote(model: KNNClassifier | KNNRegressor, X: Tensor) -> tuple[Tensor, Tensor]:
    neighbours = _squared_distances(X, model.references_).smallest(min(model.n_neighbors, len(model.references_)))
    distances = np.square(X[:, None] - neighbours.pick(model.references_)).sum(axis=2)
    shares = neighbours.pick(model.weights_) / (distances + 0.05 * distances.mean(axis=1, keepdims=True) + 1e-12)
    return neighbours, shares / shares.sum(axis=1, keepdims=True)


def _kernel_scores(model: SVMClassifier | SVMRegressor, X: Tensor) -> Tensor:
    return model._kernel(_squared_distances(X, model.landmarks_)) @ model.coefficients_


def _squared_distances(X: Tensor, references: np.ndarray) -> Tensor:
    rows, others = _snapped(X), _snapped(Tensor.constant(X.graph, references))
    return rows @ (-2 * others.T) + np.square(others).sum(axis=1) + np.square(rows).sum(axis=1, keepdims=True)
