"""Binary trees as ONNX's TreeEnsemble operator, for the converters of all that is made of them."""

from typing import NamedTuple

import numpy as np

from automl_forest.contract.tensor import Array

FLOAT32_WHOLE = 2**24
AT_MOST = 0
"""The operator's number for that comparison."""


class Nodes(NamedTuple):
    """The splits and leaves of all trees, each tree's together. A row goes left if it is at most the threshold."""

    roots: np.ndarray
    left: np.ndarray
    """Negative at leaves."""
    right: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    gaps_go_left: np.ndarray

    @property
    def trees(self) -> np.ndarray:
        """The tree that each node is in."""
        return np.arange(len(self.roots)).repeat(np.diff(self.roots, append=len(self.left)))


def reached(X: Array, nodes: Nodes, labels: np.ndarray) -> Array:
    """Rows by trees: the label of the leaf that each row ends in. ``labels`` has a whole number for each node."""
    dtype = np.float32 if labels.max() < FLOAT32_WHOLE else np.float64
    return summed(X.astype(dtype), nodes, labels, nodes.trees, len(nodes.roots)).astype(np.int64)


def summed(X: Array, nodes: Nodes, values: np.ndarray, outputs: np.ndarray, n_outputs: int) -> Array:
    """The sums of the leaves that each row reaches, in the type of X. Each node has a value, and an output for it."""
    nodes, origins = _with_split_roots(nodes)
    is_leaf = nodes.left < 0
    splits, leaves = np.flatnonzero(~is_leaf), _leaves_in_safe_order(nodes)
    numbers = np.empty(len(is_leaf), int)
    numbers[splits], numbers[leaves] = np.arange(len(splits)), np.arange(len(leaves))
    left, right = nodes.left[splits], nodes.right[splits]
    return X.apply(
        "ai.onnx.ml.TreeEnsemble",
        like=np.zeros((1, n_outputs), X.dtype),
        n_targets=n_outputs,
        tree_roots=numbers[nodes.roots].tolist(),
        nodes_modes=np.full(len(splits), AT_MOST, np.uint8),
        nodes_featureids=nodes.columns[splits].tolist(),
        nodes_splits=nodes.thresholds[splits].astype(X.dtype),
        nodes_missing_value_tracks_true=nodes.gaps_go_left[splits].astype(int).tolist(),
        nodes_truenodeids=numbers[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=numbers[right].tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        leaf_targetids=outputs[origins[leaves]].tolist(),
        leaf_weights=values[origins[leaves]].astype(X.dtype),
    )


def _with_split_roots(nodes: Nodes) -> tuple[Nodes, np.ndarray]:
    """The operator needs a split at every root, so a lone leaf becomes one between two copies of itself.

    Also returns the old node that each stands for.
    """
    n_nodes, lone = len(nodes.left), nodes.roots[nodes.left[nodes.roots] < 0]
    origins = np.concatenate([np.arange(n_nodes), lone.repeat(2)])
    grown = Nodes(nodes.roots, *(field[origins] for field in nodes[1:]))
    grown.left[lone] = n_nodes + 2 * np.arange(len(lone))
    grown.right[lone], grown.columns[lone] = grown.left[lone] + 1, 0
    return grown, origins


def _leaves_in_safe_order(nodes: Nodes) -> np.ndarray:
    """Older onnxruntimes misread a root whose children are a leaf and a split with the same number.

    Numbered first, such leaves stay below those splits.
    """
    is_leaf = nodes.left < 0
    children = np.column_stack([nodes.left[nodes.roots], nodes.right[nodes.roots]])
    mixed = children[is_leaf[children].sum(axis=1) == 1]
    first = mixed[is_leaf[mixed]]
    is_leaf[first] = False
    return np.concatenate([first, np.flatnonzero(is_leaf)])
