"""The baselines in ONNX. Each function has the name under which its class is stored."""

import numpy as np

from automl_forest.contract.tensor import Array, Tensor
from automl_forest_plugins.baselines.distances import snapped
from automl_forest_plugins.baselines.knn import KNNClassifier, KNNRegressor, vote_shares
from automl_forest_plugins.baselines.linear import LogisticClassifier, RidgeRegressor
from automl_forest_plugins.baselines.naive_bayes import NaiveBayesClassifier
from automl_forest_plugins.baselines.svm import SVMClassifier, SVMRegressor


def logistic(model: LogisticClassifier, X: Array) -> Array:
    scores: Array = model._scores(X)
    return (scores * [0, 1] if len(model.classes_) == 2 else scores).softmax()


def ridge(model: RidgeRegressor, X: Array) -> Array:
    return model.inverse_link(X @ np.atleast_2d(model.coef_).T + model.intercept_)


def naive_bayes(model: NaiveBayesClassifier, X: Array) -> Array:
    return (np.square(X) @ model.quadratic_ + X @ model.linear_ + model.constant_).softmax()


def knn_classifier(model: KNNClassifier, X: Array) -> Array:
    neighbours, shares = _vote(model, X)
    is_class = neighbours.pick(model.targets_)[:, :, None] == np.arange(len(model.classes_))
    return (shares[:, :, None] * is_class).sum(axis=1)


def knn_regressor(model: KNNRegressor, X: Array) -> Array:
    neighbours, shares = _vote(model, X)
    return (shares[:, :, None] * neighbours.pick(model.targets_.reshape(len(model.targets_), -1))).sum(axis=1)


def svm_classifier(model: SVMClassifier, X: Array) -> Array:
    scores = _kernel_scores(model, X)
    return (scores * [-1, 1] if len(model.classes_) == 2 else scores).softmax()


def svm_regressor(model: SVMRegressor, X: Array) -> Array:
    return _kernel_scores(model, X) * model.scale_ + model.mean_


def _vote(model: KNNClassifier | KNNRegressor, X: Array) -> tuple[Array, Array]:
    neighbours = _squared_distances(X, model.references_).smallest(min(model.n_neighbors, len(model.references_)))
    distances = np.square(X.astype(np.float64)[:, None] - neighbours.pick(model.references_)).sum(axis=2)
    return neighbours, vote_shares(neighbours.pick(model.weights_), distances)


def _kernel_scores(model: SVMClassifier | SVMRegressor, X: Array) -> Array:
    return model._kernel(_squared_distances(X, model.landmarks_)) @ model.coefficients_


def _squared_distances(X: Array, references: np.ndarray) -> Array:
    stored: Array = Tensor.constant(X.graph, references)  # In half the bytes of what is made of them.
    rows, others = snapped(X), snapped(stored)
    return rows @ (-2 * others.T) + np.square(others).sum(axis=1) + np.square(rows).sum(axis=1, keepdims=True)
