"""The hidden layers in ONNX."""

import numpy as np

from automl_forest.contract.tensor import Array, mean
from automl_forest_plugins.onnx_trees import Nodes, reached

from .features import MGBDTFeatures
from .stack import Stack
from .tree_map import TreeMap


def features(model: MGBDTFeatures, X: Array) -> Array:
    return mean([_last_hidden(stack, X) for stack in model.stacks_])


def _last_hidden(stack: Stack, X: Array) -> Array:
    for trees in stack.maps if stack.head else stack.maps[:-1]:
        X = _mapped(trees, X)
    return X


def _mapped(trees: TreeMap, X: Array) -> Array:
    left, columns, gaps_go_right, rows = trees.links.astype(int).T
    left = np.where(np.isnan(trees.cuts), -1, left)
    at_most = np.nextafter(trees.cuts, np.float32(-np.inf))
    nodes = Nodes(trees.roots.astype(int), left, left + 1, columns, at_most, gaps_go_right == 0)
    # The next layer cuts exactly at these sums, and only a running one rounds as the model does.
    return reached(X, nodes, rows).pick(trees.values).apply("CumSum", 1)[:, -1]
