"""The forests in ONNX."""

import numpy as np

from automl_forest.contract.tensor import Array
from automl_forest_plugins.onnx_trees import Nodes, reached

from .base import ForestClassifier, ForestRegressor
from .forest import Forest
from .structure import describe


def classifier(model: ForestClassifier, X: Array) -> Array:
    shares = _mean_values(model.forest_, X)
    return shares / shares.sum(axis=1, keepdims=True)


def regressor(model: ForestRegressor, X: Array) -> Array:
    return _mean_values(model.forest_, X) * model.scale_ + model.centre_


def with_ranks(forest: Forest, X: Array) -> tuple[Array, Nodes]:
    """The rows with a column added for each categorical feature and tree, and trees that read those."""
    trees = describe(forest)
    left = np.where(trees.right < 0, -1, np.arange(len(trees.right)) + 1)
    nodes = Nodes(trees.roots.astype(int), left, trees.right, trees.feature.copy(), trees.threshold, trees.missing_left)
    blocks, tree_of = [X], nodes.trees
    for feature, codes in trees.codes.items():
        if (is_own := trees.feature == feature).any():
            nodes.columns[is_own] = sum(block.shape[1] for block in blocks) + tree_of[is_own]
            blocks.append(X[:, feature].find(codes, default=len(codes) - 1).pick(trees.ranks[feature].T))
    return np.concatenate(blocks, axis=1), nodes


def _mean_values(forest: Forest, X: Array) -> Array:
    trees = forest.trees
    X, nodes = with_ranks(forest, X)
    links, n_pure = trees.nodes["link"].astype(int), int(trees.mixed_starts[0])
    rows = np.where(links < n_pure, links, links - n_pure + trees.mixed_starts.astype(int)[nodes.trees])
    return reached(X, nodes, rows).pick(trees.values).sum(axis=1, dtype=np.float64) / len(trees.roots)
