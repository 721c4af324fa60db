"""Walks blocks of rows down the trees."""

from typing import NamedTuple

import numpy as np

from automl_forest_plugins.compiled import inlined, lean_kernel

from .binning import Binned
from .categories import fill_categories

STRIDE = 4
"""The steps that a row takes before it is asked whether it has arrived."""


class Trees(NamedTuple):
    """The trees of a forest, end to end."""

    nodes: np.ndarray
    roots: np.ndarray
    values: np.ndarray
    """The targets' own values, then those of each tree's mixed leaves."""
    mixed_starts: np.ndarray
    ranks: np.ndarray
    """Trees by levels: the bins of the categories."""
    n_classes: int


@lean_kernel
def sum_values(
    trees: Trees, binned: Binned, bags: np.ndarray, first_row: int, work: np.ndarray, sums: np.ndarray
) -> None:
    """Add the trees' values to each row's sum, but for those whose bag holds it. ``bags`` may be empty."""
    chosen, rows, leaves = work[0], work[1], work[2]
    n_chosen, n_pure = len(sums), trees.mixed_starts[0]
    for row in range(n_chosen):
        chosen[row] = row
    for tree in range(len(trees.roots)):
        if len(bags):
            n_chosen = 0
            for row in range(len(sums)):
                chosen[np.uint64(n_chosen)] = row
                n_chosen += 1 - (bags[tree, (first_row + row) >> 3] >> ((first_row + row) & 7) & 1)
        for i in range(n_chosen):
            rows[i] = chosen[i]
        _descend(trees, tree, binned, rows[:n_chosen], leaves)
        nodes, mixed_shift = trees.nodes[trees.roots[tree] :], trees.mixed_starts[tree] - n_pure
        for i in range(n_chosen):
            row = chosen[i]
            link = nodes[leaves[row]].link
            if link < trees.n_classes:
                sums[row, link] += 1
            else:
                value = np.uint64(link + mixed_shift * (link >= n_pure))
                for output in range(sums.shape[1]):
                    sums[row, output] += trees.values[value, output]


@lean_kernel
def find_leaves(trees: Trees, binned: Binned, work: np.ndarray, leaves: np.ndarray) -> None:
    """Write where each row ends in each tree, counted from the tree's root."""
    rows, reached = work[0], work[1]
    for tree in range(len(trees.roots)):
        for row in range(len(rows)):
            rows[row] = row
        _descend(trees, tree, binned, rows, reached)
        for row in range(len(rows)):
            leaves[row, tree] = reached[row]


@inlined
def _descend(trees: Trees, tree: int, binned: Binned, rows: np.ndarray, places: np.ndarray) -> None:
    """Set ``places`` to the leaves of ``rows``, which is used up.

    No branch depends on the data, so the processor overlaps the walks of many rows.
    """
    nodes, bins = trees.nodes[trees.roots[tree] :], binned.bins
    fill_categories(bins, binned.levels, trees.ranks[tree])
    n_walking = len(rows)
    for i in range(n_walking):
        places[rows[i]] = 0
    while n_walking:
        n_left = 0
        for i in range(n_walking):
            row = rows[i]
            place = np.uint64(places[row])
            for _ in range(STRIDE):
                node = nodes[place]
                place += np.uint64(node.is_split + (node.link - 1) * (bins[node.column, row] > node.cut))
            places[row] = place
            rows[np.uint64(n_left)] = row
            n_left += nodes[place].is_split
        n_walking = n_left
