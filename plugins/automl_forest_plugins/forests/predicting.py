"""Walks blocks of rows down the trees."""

from typing import NamedTuple

import numpy as np

from automl_forest_plugins.compiled import inlined, lean_kernel
from automl_forest_plugins.instructions import either

from .binning import Binned

NODES_PER_CACHE_LINE = 8
STEPS = 4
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
    chosen, rows, places, leaves = work[0], work[1], work[2], work[3]
    n_chosen = len(sums)
    for row in range(n_chosen):
        chosen[row] = row
    for tree in range(len(trees.roots)):
        if len(bags):
            n_chosen = 0
            for row in range(len(sums)):
                in_bag = bags[tree, (first_row + row) >> 3] >> ((first_row + row) & 7) & 1
                chosen[np.uint64(n_chosen)] = row
                n_chosen += 1 - in_bag
        _descend(trees, tree, binned, chosen[:n_chosen], rows, places, leaves)
        nodes = trees.nodes[trees.roots[tree] :]
        for i in range(n_chosen):
            _add_leaf(trees, tree, nodes[leaves[chosen[i]]].link, sums, chosen[i])


@lean_kernel
def sum_values_by_row(trees: Trees, binned: Binned, places: np.ndarray, sums: np.ndarray) -> None:
    """The same for a few rows. Each walks all the trees at once, so that their waits for memory overlap."""
    for row in range(len(sums)):
        for tree in range(len(places)):
            places[tree] = trees.roots[tree]
        n_walking = len(places)
        while n_walking:
            n_walking = 0
            for tree in range(len(places)):
                node = trees.nodes[places[tree]]
                found = binned.bins[node.column, row]
                if len(binned.levels):
                    is_category = node.column < len(binned.levels)
                    rank = trees.ranks[tree, binned.levels[either(is_category, node.column, 0), row]]
                    found = either(is_category, rank, found)
                places[tree] += either(found > node.cut, node.link, node.is_split)
                n_walking += node.is_split
        for tree in range(len(places)):
            _add_leaf(trees, tree, trees.nodes[places[tree]].link, sums, row)


@inlined
def _add_leaf(trees: Trees, tree: int, link: int, sums: np.ndarray, row: int) -> None:
    if link < trees.n_classes:
        sums[row, link] += 1
    else:
        n_pure = trees.mixed_starts[0]
        value = np.uint64(link + either(link < n_pure, 0, trees.mixed_starts[tree] - n_pure))
        for output in range(sums.shape[1]):
            sums[row, output] += trees.values[value, output]


@lean_kernel
def find_leaves(trees: Trees, binned: Binned, work: np.ndarray, leaves: np.ndarray) -> None:
    """Write where each row ends in each tree, counted from the tree's root."""
    chosen, rows, places, reached = work[0], work[1], work[2], work[3]
    for row in range(len(chosen)):
        chosen[row] = row
    for tree in range(len(trees.roots)):
        _descend(trees, tree, binned, chosen, rows, places, reached)
        for row in range(len(chosen)):
            leaves[row, tree] = reached[row]


@inlined
def _descend(
    trees: Trees,
    tree: int,
    binned: Binned,
    chosen: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Find the leaves of the chosen rows.

    All rows take a step in turn and no branch depends on the data, so the processor overlaps their walks.
    """
    nodes, bins, ranks = trees.nodes[trees.roots[tree] :], binned.bins, trees.ranks[tree]
    n_walking = len(chosen)
    size = trees.roots[tree + 1] - trees.roots[tree] if tree + 1 < len(trees.roots) else len(nodes)
    if size < 32 * n_walking:  # Most of the tree will be needed, and memory is far quicker read in order.
        for place in range(0, size, NODES_PER_CACHE_LINE):
            places[0] += nodes[place].link
    for column in range(len(binned.levels)):
        for i in range(n_walking):
            bins[column, chosen[i]] = ranks[binned.levels[column, chosen[i]]]
    for i in range(n_walking):
        rows[i], places[i] = chosen[i], 0
    while n_walking:
        for _ in range(STEPS):
            for i in range(n_walking):
                node = nodes[places[i]]
                places[i] += either(bins[node.column, rows[i]] > node.cut, node.link, node.is_split)
        n_left = 0
        for i in range(n_walking):
            row, place = rows[i], places[i]
            leaves[row] = places[np.uint64(n_left)] = place
            rows[np.uint64(n_left)] = row
            n_left += nodes[place].is_split
        n_walking = n_left
