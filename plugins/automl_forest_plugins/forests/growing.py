"""Grows trees, for classification and regression alike."""

from typing import NamedTuple

import numpy as np

from automl_forest_plugins.compiled import inlined, lean_kernel
from automl_forest_plugins.instructions import BYTE_LANES, either

from .bagging import Bag, Bagger, draw_bag
from .categories import LevelStatistics, new_level_statistics, order_categories
from .chance import draw_below
from .encoding import Encoding, encode_bag, encode_classes, encode_outputs, new_encoding, read_samples
from .splitting import Histogram, clip_tails, find_cut, new_histogram, perfect_gain, read_column
from .training import Rules, Table, Targets

NODE = np.dtype([("link", "u4"), ("column", "u2"), ("cut", "u1"), ("is_split", "u1")])
"""Nodes lie in depth-first order. A split sends bins up to ``cut`` to the next node, and the others
``link`` nodes ahead. A leaf's ``link`` names its value: a pure leaf's is its label, and a tree's
mixed leaves are numbered on from the last label."""
LEAF_CUT = 255
"""No bin is above it, so a row that is at a leaf stays there."""


class Grove(NamedTuple):
    """A few trees. The first two arrays hold them end to end, and the others have a line for each."""

    nodes: np.ndarray
    mixed_values: np.ndarray
    sizes: np.ndarray
    """The numbers of nodes and of mixed leaves."""
    gains: np.ndarray
    """The impurity that each column removed."""
    ranks: np.ndarray
    bags: np.ndarray


class Workspace(NamedTuple):
    """All the memory that one thread needs, so that kernels allocate none."""

    rows: np.ndarray
    """Two lines: a node's rows are a stretch of one, and its children's the same stretch of the other."""
    bins: np.ndarray
    """Two lines: the node's bins in the best column so far, and in the one on trial. Padded for vectors."""
    columns: np.ndarray
    """All columns, starting with those known to be constant in the node."""
    pending: np.ndarray
    """A stack of the right children that are yet to grow."""
    sums: np.ndarray
    stream: np.ndarray
    bag: Bag
    level_statistics: LevelStatistics
    encoding: Encoding
    histogram: Histogram


class Grower:
    """Grows trees on one thread."""

    def __init__(self, table: Table, targets: Targets, bagger: Bagger, rules: Rules) -> None:
        if len(table.levels):  # Each tree rewrites the categorical columns.
            table = table._replace(by_column=table.by_column.copy(), by_row=table.by_row.copy())
        n_columns, n_rows = table.by_column.shape
        self.table, self.targets, self.rules = table, targets, rules
        self.work = Workspace(
            rows=np.empty((2, n_rows), np.uint32),
            bins=np.empty((2, n_rows + BYTE_LANES), np.uint8),
            columns=np.empty(n_columns, np.uint32),
            pending=np.empty((n_rows, 5), np.int32),
            sums=np.empty(targets.values.shape[1]),
            stream=np.empty(1, np.uint64),
            bag=bagger.new_bag(),
            level_statistics=new_level_statistics(table, targets),
            encoding=new_encoding(targets),
            histogram=new_histogram(targets),
        )

    def grow(self, seeds: np.ndarray) -> Grove:
        """A tree for each seed."""
        n_trees, (n_columns, n_rows) = len(seeds), self.table.by_column.shape
        grove = Grove(
            nodes=np.empty(n_trees * 2 * n_rows, NODE),
            mixed_values=np.empty((n_trees * n_rows // 2, len(self.work.sums)), np.float32),
            sizes=np.empty((n_trees, 2), np.int64),
            gains=np.zeros((n_trees, n_columns)),
            ranks=np.empty((n_trees, self.table.level_starts[-1]), np.uint8),
            bags=np.zeros((n_trees, -(-n_rows // 8)), np.uint8),
        )
        n_nodes, n_mixed = _grow_trees(self.table, self.targets, self.rules, seeds, self.work, grove)
        grove.nodes.resize(n_nodes, refcheck=False)
        grove.mixed_values.resize((n_mixed, len(self.work.sums)), refcheck=False)
        return grove


@lean_kernel
def _grow_trees(
    table: Table, targets: Targets, rules: Rules, seeds: np.ndarray, work: Workspace, grove: Grove
) -> tuple[np.int64, np.int64]:
    n_nodes = n_mixed = np.int64(0)
    for tree in range(len(seeds)):
        work.stream[0] = seeds[tree]
        rows = work.rows[0, : draw_bag(work.bag, work.stream, work.rows[0], grove.bags[tree])]
        if len(table.levels):
            order_categories(table, targets, rows, work.stream, work.level_statistics, grove.ranks[tree])
        encode_bag(rows, targets.labels, work.bag.weights, work.encoding)
        for column in range(len(work.columns)):
            work.columns[column] = column
        size = _grow_tree(
            table,
            targets,
            rules,
            len(rows),
            work,
            grove.nodes[n_nodes:],
            grove.mixed_values[n_mixed:],
            grove.gains[tree],
        )
        grove.sizes[tree, 0], grove.sizes[tree, 1] = size
        n_nodes, n_mixed = n_nodes + size[0], n_mixed + size[1]
    return n_nodes, n_mixed


@inlined(forceinline=False)
def _grow_tree(
    table: Table,
    targets: Targets,
    rules: Rules,
    n_rows: int,
    work: Workspace,
    nodes: np.ndarray,
    mixed_values: np.ndarray,
    gains: np.ndarray,
) -> tuple[np.int64, np.int64]:
    """Grow depth first, and return the numbers of nodes and of mixed leaves."""
    # As plain zeros, these would make numba compile every helper once more, for the literal.
    n_nodes = n_mixed = n_pending = start = depth = n_constant = np.int64(0)
    stop = n_rows
    while True:
        rows, node = work.rows[depth & 1, start:stop], nodes[n_nodes]
        is_pure, column = read_samples(rows, work.encoding), -1
        if not is_pure and len(rows) >= rules.min_split and depth < rules.max_depth:
            if targets.n_classes:
                n_slots, unit = encode_classes(work.encoding, len(rows))
            else:
                n_slots, unit = encode_outputs(work.encoding, len(rows), targets.values)
            gain, column, cut, line, n_constant = _choose_split(table, rows, n_slots, n_constant, rules, work)

        if column >= 0:
            node.column, node.cut, node.is_split = column, cut, True
            gains[column] += gain * unit
            depth += 1
            middle = start + _partition(rows, work.bins[line], cut, work.rows[depth & 1, start:stop])
            later = work.pending[n_pending]
            later[0], later[1], later[2], later[3], later[4] = n_nodes, middle, stop, depth, n_constant
            n_nodes, n_pending, stop = n_nodes + 1, n_pending + 1, middle
            continue

        node.column, node.cut, node.is_split = 0, LEAF_CUT, False
        node.link = targets.labels[rows[0]]
        if not is_pure:
            _write_mean(targets, rows, work.bag.weights, work.sums, mixed_values[n_mixed])
            node.link = len(targets.values) + n_mixed
            n_mixed += 1
        n_nodes += 1
        if n_pending == 0:
            return n_nodes, n_mixed
        n_pending -= 1
        later = work.pending[n_pending]
        parent, start, stop, depth, n_constant = later[0], later[1], later[2], later[3], later[4]
        nodes[parent].link = n_nodes - parent


@inlined
def _choose_split(
    table: Table, rows: np.ndarray, n_slots: int, n_constant: int, rules: Rules, work: Workspace
) -> tuple[float, int, int, int, int]:
    """The best of some random columns: gain, column (or -1), cut, line of `work.bins`, constant columns.

    As in scikit-learn, constant columns count as candidates, but the search goes on until one varies.
    """
    columns, enough = work.columns, perfect_gain(work.encoding, n_slots)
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
        column, bins = columns[place], work.bins[line, : len(rows)]
        low, high = read_column(table, column, rows, bins)
        if rules.min_leaf > 1 and low < high:
            low, high = clip_tails(bins, low, high, rules.min_leaf, work.histogram.bin_counts)
        if low >= high:
            columns[place], columns[n_constant] = columns[n_constant], column
            n_constant += 1
            continue
        untried_end -= 1
        columns[place], columns[untried_end] = columns[untried_end], column
        gain, cut = find_cut(bins, low, high, rules.random_cuts, work.stream, work.encoding, n_slots, work.histogram)
        better = gain > best_gain
        best_column, best_cut = either(better, column, best_column), either(better, cut, best_cut)
        best_gain, line = max(gain, best_gain), line ^ better
    return best_gain, best_column, best_cut, line ^ 1, n_constant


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
def _write_mean(targets: Targets, rows: np.ndarray, weights: np.ndarray, sums: np.ndarray, mean: np.ndarray) -> None:
    total = 0.0
    for output in range(len(sums)):
        sums[output] = 0
    for i in range(len(rows)):
        label, weight = targets.labels[rows[i]], np.float64(weights[rows[i]])
        total += weight
        if targets.n_classes:
            sums[label] += weight
        else:
            for output in range(len(sums)):
                sums[output] += weight * targets.values[label, output]
    for output in range(len(sums)):
        mean[output] = sums[output] / total
