"""From leaves back to rows, by the Maximal-Compatible Rule."""

from typing import NamedTuple

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest_plugins.compiled import lean_kernel
from automl_forest_plugins.forests.binning import N_BINS, Binner
from automl_forest_plugins.forests.forest import Forest
from automl_forest_plugins.forests.predicting import Trees


class Boxes(NamedTuple):
    """For each row, all that the paths to its leaves say about it."""

    lower: np.ndarray
    """Rows by numeric features: the flat position in `Decoder.edges` of a bound that the value is above."""
    upper: np.ndarray
    """Likewise, a bound that the value does not pass."""
    gaps: np.ndarray
    """Whether the value may be missing."""
    levels: np.ndarray
    """Rows by the codes of all categorical features: whether the code is allowed."""


class Decoder(Storable):
    """Knows how the training values spread over a forest's bins, and so what is typical of a box."""

    def __init__(self, X: np.ndarray, binner: Binner) -> None:
        n_categorical = len(binner.code_starts) - 1
        self.categorical = binner.features[:n_categorical]
        # The forest reads a feature with gaps as two neighbouring columns.
        self.numeric, first, sizes = np.unique(binner.features[n_categorical:], True, return_counts=True)
        self.columns = n_categorical + np.stack([first, first + sizes - 1])

        self.edges = np.full((len(binner.features), N_BINS + 1), np.inf, np.float32)
        self.edges[:, 0] = -np.inf
        self.counts, self.sums = np.zeros(self.edges.shape, np.uint32), np.zeros(self.edges.shape)
        self.ranges = np.zeros((2, len(self.numeric)), np.float32)
        self.spreads = np.ones(len(self.numeric))
        for place, feature in enumerate(self.numeric):
            values = np.sort(X[:, feature])
            values = values[~np.isnan(values)]
            running = np.append(0, values.cumsum(dtype=np.float64))
            for column in set(self.columns[:, place]):
                edges = binner.edges[binner.edge_starts[column] : binner.edge_starts[column + 1]]
                self.edges[column, 1 : len(edges) + 1] = edges
                self.counts[column] = values.searchsorted(self.edges[column], side="right")
                self.sums[column] = running[self.counts[column]]
            if len(values):
                self.ranges[:, place] = values[0], values[-1]
                self.spreads[place] = values.std(dtype=np.float64) or 1
        self.n_gaps = len(X) - self.counts[self.columns[0], -1]

        self.codes, self.code_starts = binner.codes, binner.code_starts
        self.level_counts = np.zeros(len(self.codes), np.int64)
        if n_categorical:
            self.level_counts += np.bincount(binner.transform(X).levels.ravel(), minlength=len(self.codes))

    def boxes(self, forest: Forest, leaves: np.ndarray) -> Boxes:
        """Intersect the paths to the leaves, which are rows by trees and negative where they are lost."""
        margins = np.zeros((len(leaves), len(self.edges), 2), np.uint8)
        levels = np.ones((len(leaves), len(self.codes)), bool)
        row, tree = _follow_paths(forest.trees, self.code_starts, leaves, margins, levels)
        if row >= 0:
            raise ValueError(f"Tree {tree} has no leaf {leaves[row, tree]}; pass the output of transform.")
        low, high = margins[:, self.columns, 0], N_BINS - 1 - margins[:, self.columns, 1]
        gap_bins = forest.binner.gap_bins[self.columns]
        edges, starts = self.edges.ravel(), self.columns * self.edges.shape[1]
        lower, upper = (starts + low).swapaxes(0, 1), (starts + 1 + high).swapaxes(0, 1)
        return Boxes(
            lower=np.where(edges[lower[0]] > edges[lower[1]], *lower),
            upper=np.where(edges[upper[0]] < edges[upper[1]], *upper),
            gaps=((low <= gap_bins) & (gap_bins <= high)).all(axis=1),
            levels=levels,
        )

    def representatives(self, boxes: Boxes, midpoint: bool) -> np.ndarray:
        """A row inside each box: the commonest category, and the mean training value or the midpoint."""
        low = self.edges.take(boxes.lower).clip(*self.ranges)
        high = self.edges.take(boxes.upper).clip(*self.ranges)
        counts = self.counts.take(boxes.upper).astype(np.int64) - self.counts.take(boxes.lower)
        values = low / 2 + high / 2
        if not midpoint:
            sums = self.sums.take(boxes.upper) - self.sums.take(boxes.lower)
            # Beside a huge outlier, running sums round so much that a mean could leave its box.
            values = np.where(counts > 0, (sums / counts.clip(min=1)).clip(low, high), values)
        rows = np.empty((len(values), len(self.numeric) + len(self.categorical)), np.float32)
        rows[:, self.numeric] = np.where(boxes.gaps & (self.n_gaps > counts), np.nan, values)
        for feature, span in self.categories():
            votes = boxes.levels[:, span] * (self.level_counts[span] + 1)
            rows[:, feature] = self.codes[span][votes.argmax(axis=1)]
        return rows

    def errors(self, X: np.ndarray, rebuilt: np.ndarray) -> np.ndarray:
        """Each row's mean squared error in standard deviations. A wrong category or gap counts as 1."""
        errors = ((rebuilt != X) & ~(np.isnan(X) & np.isnan(rebuilt))).astype(np.float64)
        squares = (np.subtract(X, rebuilt, dtype=np.float64)[:, self.numeric] / self.spreads) ** 2
        errors[:, self.numeric] = np.where(np.isnan(squares), errors[:, self.numeric], squares)
        return errors.mean(axis=1)

    def categories(self) -> list[tuple[int, slice]]:
        """Each categorical feature, and where its levels are in `codes`. The last is NaN, for all others."""
        return list(zip(self.categorical.tolist(), map(slice, self.code_starts[:-1], self.code_starts[1:])))


@lean_kernel
def _follow_paths(
    trees: Trees, code_starts: np.ndarray, leaves: np.ndarray, margins: np.ndarray, levels: np.ndarray
) -> tuple[int, int]:
    """Count the bins ruled out at each end of each column. Returns a false leaf's row and tree, or -1."""
    for tree in range(len(trees.roots)):
        nodes = trees.nodes[trees.roots[tree] :]
        for row in range(len(leaves)):
            leaf, place = np.int64(leaves[row, tree]), np.int64(0)
            if leaf < 0:
                continue
            while nodes[place].is_split:
                node = nodes[place]
                # In depth-first order, the left subtree is all that lies before the right child.
                link, column, cut = np.int64(node.link), node.column, np.int64(node.cut)
                left = np.int64(leaf < place + link)
                if column + 1 < len(code_starts):
                    for level in range(code_starts[column], code_starts[column + 1]):
                        levels[row, level] &= (trees.ranks[tree, level] <= cut) == left
                else:
                    ruled_out = cut + 1 + left * (N_BINS - 2 - 2 * cut)
                    margins[row, column, left] = max(margins[row, column, left], ruled_out)
                place += link + left * (1 - link)
            if place != leaf:
                return row, tree
    return -1, -1
