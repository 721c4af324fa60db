"""Grows one tree, for classification and regression alike."""

from typing import NamedTuple

import numpy as np

from automl_forest_plugins.compiled import inlined, lean_kernel

from .chance import draw_below
from .splitting import (
    NODE_WEIGHT,
    Tally,
    Targets,
    clip_tails,
    encode_classes,
    encode_outputs,
    find_cut,
    new_tally,
    perfect_gain,
    read_column,
)

NODE = np.dtype([("link", "u4"), ("column", "u2"), ("cut", "u1"), ("is_split", "u1")])
"""Nodes lie in depth-first order. A split sends bins up to ``cut`` to the next node, and the others
``link`` nodes ahead. A leaf's ``link`` names its value: a pure leaf's is one of the targets' own, and
those of mixed leaves are numbered on from there."""
LEAF_CUT = 255
"""No bin is above it, so a row that is at a leaf stays there."""


class Rules(NamedTuple):
    """How trees grow."""

    n_candidates: int
    random_cuts: bool
    max_depth: int
    min_split: int
    min_leaf: int


class Tree(NamedTuple):
    """A grown tree, or the room for one."""

    nodes: np.ndarray
    mixed_values: np.ndarray
    gains: np.ndarray
    """The impurity that each column removed."""


class Workspace(NamedTuple):
    rows: np.ndarray
    """Two lines: a node's rows are a stretch of one, and its children's the same stretch of the other."""
    bins: np.ndarray
    """Two lines: the node's bins in the best column so far, and in the one on trial."""
    columns: np.ndarray
    """All columns, starting with those known to be constant in the node."""
    pending: np.ndarray
    """A stack of the right children that are yet to grow."""
    mean: np.ndarray
    stream: np.ndarray


def grow_tree(
    bins: np.ndarray,
    targets: Targets,
    rows: np.ndarray,
    weights: np.ndarray,
    rules: Rules,
    stream: np.ndarray,
) -> Tree:
    """Grow a tree on the given rows, whose weights must be positive."""
    n_rows, width = len(rows), targets.values.shape[1]
    room = Tree(np.empty(2 * n_rows, NODE), np.empty((n_rows // 2, width), np.float32), np.zeros(len(bins)))
    work = Workspace(
        rows=np.empty((2, n_rows), np.uint32),
        bins=np.empty((2, n_rows), np.uint8),
        columns=np.arange(len(bins), dtype=np.uint32),
        pending=np.empty((n_rows, 5), np.int32),
        mean=np.empty(width),
        stream=stream,
    )
    work.rows[0] = rows
    n_nodes, n_mixed = _grow(bins, targets, weights, rules, work, new_tally(targets, n_rows), room)
    return Tree(room.nodes[:n_nodes].copy(), room.mixed_values[:n_mixed].copy(), room.gains)


@lean_kernel
def _grow(
    bins: np.ndarray,
    targets: Targets,
    weights: np.ndarray,
    rules: Rules,
    work: Workspace,
    tally: Tally,
    tree: Tree,
) -> tuple[int, int]:
    n_nodes = n_mixed = n_pending = start = depth = n_constant = np.int64(0)
    stop = work.rows.shape[1]
    while True:
        rows, node = work.rows[depth & 1, start:stop], tree.nodes[n_nodes]
        is_pure, weight = _read_targets(rows, targets.labels, weights, tally)
        column = cut = line = np.int64(-1)
        if not is_pure and len(rows) >= rules.min_split and depth < rules.max_depth:
            if targets.n_classes:
                n_slots, unit = encode_classes(tally, len(rows), NODE_WEIGHT / weight)
            else:
                n_slots, unit = encode_outputs(tally, len(rows), NODE_WEIGHT / weight, targets.values)
            gain, column, cut, line, n_constant = _choose_split(
                bins, rows, n_slots, n_constant, rules, work, tally
            )

        if column >= 0:
            node.column, node.cut, node.is_split = column, cut, True
            tree.gains[column] += gain * unit
            depth += 1
            middle = start + _partition(rows, work.bins[line], cut, work.rows[depth & 1, start:stop])
            later = work.pending[n_pending]
            later[0], later[1], later[2], later[3], later[4] = n_nodes, middle, stop, depth, n_constant
            n_nodes, n_pending, stop = n_nodes + 1, n_pending + 1, middle
            continue

        node.link, node.column, node.cut, node.is_split = tally.labels[0], 0, LEAF_CUT, False
        if not is_pure:
            _write_mean(targets, tally, len(rows), weight, work.mean, tree.mixed_values[n_mixed])
            node.link = len(targets.values) + n_mixed
            n_mixed += 1
        n_nodes += 1
        if n_pending == 0:
            return n_nodes, n_mixed
        n_pending -= 1
        later = work.pending[n_pending]
        parent, start, stop, depth, n_constant = later[0], later[1], later[2], later[3], later[4]
        tree.nodes[parent].link = n_nodes - parent


@inlined
def _read_targets(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, tally: Tally
) -> tuple[bool, float]:
    """Copy the node's labels and weights. Returns whether the labels are all one, and the total weight."""
    first, differences, total = labels[rows[0]], 0, 0.0
    for i in range(len(rows)):
        label, weight = labels[rows[i]], weights[rows[i]]
        tally.labels[i], tally.weights[i] = label, weight
        differences |= label != first
        total += weight
    return differences == 0, total


@inlined
def _choose_split(
    bins: np.ndarray,
    rows: np.ndarray,
    n_slots: int,
    n_constant: int,
    rules: Rules,
    work: Workspace,
    tally: Tally,
) -> tuple[float, int, int, int, int]:
    """The best of some random columns: gain, column (or -1), cut, line of `work.bins`, constant columns.

    As in scikit-learn, constant columns count as candidates, but the search goes on until one varies.
    """
    columns, enough = work.columns, perfect_gain(tally, n_slots)
    best_gain, best_column, best_cut, line = -1.0, -1, 0, 0
    n_tried, n_skippable, untried_end = 0, n_constant, len(columns)
    while n_constant < untried_end and best_gain < enough:
        if n_tried >= rules.n_candidates:
            if best_column >= 0:
                break
            n_skippable = 0
        n_tried += 1
        place = n_constant - n_skippable + draw_below(work.stream, untried_end - n_constant + n_skippable)
        if place < n_constant:
            n_skippable -= 1
            continue
        column, node_bins = columns[place], work.bins[line, : len(rows)]
        low, high = read_column(bins[column], rows, node_bins)
        if rules.min_leaf > 1 and low < high:
            low, high = clip_tails(node_bins, low, high, rules.min_leaf, tally.bin_counts)
        if low >= high:
            columns[place], columns[n_constant] = columns[n_constant], column
            n_constant += 1
            continue
        untried_end -= 1
        columns[place], columns[untried_end] = columns[untried_end], column
        gain, cut = find_cut(tally, n_slots, node_bins, low, high, rules.random_cuts, work.stream)
        if gain > best_gain:
            best_gain, best_column, best_cut, line = gain, column, cut, 1 - line
    return best_gain, best_column, best_cut, 1 - line, n_constant


@inlined
def _partition(rows: np.ndarray, bins: np.ndarray, cut: int, parted: np.ndarray) -> int:
    """Fill ``parted`` from both ends, and return how many rows went left."""
    n_left, last = 0, len(rows) - 1
    for i in range(len(rows)):
        # Writing to both ends spares a branch; the wrong copy is overwritten later.
        parted[np.uint64(n_left)] = parted[np.uint64(last - i + n_left)] = rows[i]
        n_left += bins[i] <= cut
    return n_left


@inlined
def _write_mean(
    targets: Targets, tally: Tally, n_rows: int, weight: float, sums: np.ndarray, mean: np.ndarray
) -> None:
    for output in range(len(sums)):
        sums[output] = 0
    for i in range(n_rows):
        if targets.n_classes:
            sums[tally.labels[i]] += tally.weights[i]
        else:
            for output in range(len(sums)):
                sums[output] += np.float64(tally.weights[i]) * targets.values[tally.labels[i], output]
    for output in range(len(sums)):
        mean[output] = sums[output] / weight
