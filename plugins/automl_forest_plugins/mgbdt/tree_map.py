"""A sum of trees with vector leaves: a map from rows to rows that can keep growing."""

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest_plugins.compiled import kernel

BLOCK_ROWS = 256


class TreeMap(Storable):
    """All trees in flat arrays. Children are neighbours, and a leaf is its own left child."""

    def __init__(self, n_outputs: int) -> None:
        self.depth = 0
        self.roots = np.empty(0, np.uint32)
        self.links = np.empty((0, 4), np.uint32)
        """For each node: its left child, its feature, whether gaps go right, and its row of `values`."""
        self.cuts = np.empty(0, np.float32)
        self.values = np.empty((0, n_outputs), np.float32)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The sum of each row's leaves."""
        return self.resume(X, np.zeros((len(X), self.values.shape[1]), np.float32), first_tree=0)

    def resume(self, X: np.ndarray, output: np.ndarray, first_tree: int) -> np.ndarray:
        """Add later trees to the output of earlier ones, with the very rounding of a full prediction.

        The layer above cuts exactly at these values, so the last bit decides which way a row goes.
        """
        output = output.copy()
        _add_leaves(X, self.roots[first_tree:], self.links, self.cuts, self.depth, self.values, output)
        return output

    def extend(
        self, trees: list[dict], depth: int, X: np.ndarray, residuals: np.ndarray, weight: np.ndarray, rate: float
    ) -> None:
        """Add trees from XGBoost's JSON, with leaves that each explain ``rate`` of what is left of the
        residuals. These are reduced in place.
        """
        self.depth = max(self.depth, depth)
        roots, links, cuts, values = [self.roots], [self.links], [self.cuts], [self.values]
        n_nodes, n_leaves = len(self.cuts), len(self.values)
        for tree in trees:
            tree_links, tree_cuts = _read_tree(tree)
            leaves = np.zeros(len(X), np.uint32)
            _descend(X, tree_links, tree_cuts, depth, leaves)
            tree_values = _fit_leaves(tree_links[leaves, 3], residuals, weight, rate, len(tree_cuts) // 2 + 1)
            roots.append(np.array([n_nodes], np.uint32))
            links.append(tree_links + np.array([n_nodes, 0, 0, n_leaves], np.uint32))
            cuts.append(tree_cuts)
            values.append(tree_values)
            n_nodes, n_leaves = n_nodes + len(tree_cuts), n_leaves + len(tree_values)
        self.roots, self.links = np.concatenate(roots), np.concatenate(links)
        self.cuts, self.values = np.concatenate(cuts), np.concatenate(values)


def _read_tree(tree: dict) -> tuple[np.ndarray, np.ndarray]:
    left = np.array(tree["left_children"])
    is_leaf = left < 0
    links = [
        np.where(is_leaf, np.arange(len(left)), left),
        np.where(is_leaf, 0, tree["split_indices"]),
        ~is_leaf & np.logical_not(tree["default_left"]),
        is_leaf.cumsum() - is_leaf,
    ]
    # No value reaches a cut of NaN, so rows stay in their leaf without a branch to test for it.
    cuts = np.where(is_leaf, np.nan, tree["split_conditions"])
    return np.column_stack(links).astype(np.uint32), cuts.astype(np.float32)


@kernel
def _descend(X: np.ndarray, links: np.ndarray, cuts: np.ndarray, depth: int, nodes: np.ndarray) -> None:
    """Move each row down from its node, a level at a time so that the rows' loads overlap."""
    for _ in range(depth):
        for row in range(len(X)):
            node = nodes[row]
            value = X[row, links[node, 1]]
            nodes[row] = links[node, 0] + ((value >= cuts[node]) | (np.isnan(value) & links[node, 2]))


@kernel
def _add_leaves(
    X: np.ndarray,
    roots: np.ndarray,
    links: np.ndarray,
    cuts: np.ndarray,
    depth: int,
    values: np.ndarray,
    output: np.ndarray,
) -> None:
    nodes = np.empty(BLOCK_ROWS, np.uint32)
    for start in range(0, len(X), BLOCK_ROWS):
        block, sums = X[start : start + BLOCK_ROWS], output[start : start + BLOCK_ROWS]
        for root in roots:
            nodes[: len(block)] = root
            _descend(block, links, cuts, depth, nodes)
            for row in range(len(block)):
                leaf = links[nodes[row], 3]
                for column in range(values.shape[1]):
                    sums[row, column] += values[leaf, column]


@kernel
def _fit_leaves(
    leaves: np.ndarray, residuals: np.ndarray, weight: np.ndarray, rate: float, n_leaves: int
) -> np.ndarray:
    """XGBoost's leaf values under squared error, with its default penalty of 1, for every output."""
    n_outputs = residuals.shape[1]
    values, totals = np.zeros((n_leaves, n_outputs), np.float32), np.ones(n_leaves, np.float32)
    for row in range(len(leaves)):
        totals[leaves[row]] += weight[row]
    for row in range(len(leaves)):
        leaf = leaves[row]
        share = np.float32(rate) * weight[row] / totals[leaf]
        for column in range(n_outputs):
            values[leaf, column] += share * residuals[row, column]
    for row in range(len(leaves)):
        leaf = leaves[row]
        for column in range(n_outputs):
            residuals[row, column] -= values[leaf, column]
    return values
