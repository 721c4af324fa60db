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
    # The operator needs a split at every root, so a lone leaf gets one that leads to it and to a copy of it.
    is_split = nodes.left >= 0
    lone = nodes.roots[~is_split[nodes.roots]]
    splits, leaves = np.concatenate([np.flatnonzero(is_split), lone]), np.concatenate([np.flatnonzero(~is_split), lone])
    left = np.concatenate([nodes.left[is_split], lone])
    right = np.concatenate([nodes.right[is_split], len(is_split) + np.arange(len(lone))])
    is_leaf = np.pad(~is_split, (0, len(lone)), constant_values=True)
    numbers = np.where(is_leaf, is_leaf.cumsum(), (~is_leaf).cumsum()) - 1
    roots = numbers[nodes.roots]
    roots[is_leaf[nodes.roots]] = is_split.sum() + np.arange(len(lone))
    return X.apply(
        "ai.onnx.ml.TreeEnsemble",
        like=np.zeros((1, n_outputs), X.dtype),
        n_targets=n_outputs,
        tree_roots=roots.tolist(),
        nodes_modes=np.full(len(splits), AT_MOST, np.uint8),
        nodes_featureids=np.where(is_split, nodes.columns, 0)[splits].tolist(),
        nodes_splits=nodes.thresholds[splits].astype(X.dtype),
        nodes_missing_value_tracks_true=nodes.gaps_go_left[splits].astype(int).tolist(),
        nodes_truenodeids=numbers[left].tolist(),
        nodes_trueleafs=is_leaf[left].astype(int).tolist(),
        nodes_falsenodeids=numbers[right].tolist(),
        nodes_falseleafs=is_leaf[right].astype(int).tolist(),
        leaf_targetids=outputs[leaves].tolist(),
        leaf_weights=values[leaves].astype(X.dtype),
    )
