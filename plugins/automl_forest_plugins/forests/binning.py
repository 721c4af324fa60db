"""Turns features into columns of one-byte bins, which is all that trees ever see.

A numeric feature with gaps becomes two columns, one with the gaps below every value and one with
them above, so a split sends them to the better side without knowing of them. A gap in a feature
that had none in training counts as its median.

A categorical feature becomes a column that each tree fills for itself: see `categories`.
"""

from typing import NamedTuple

import numpy as np

from automl_forest.storable import Storable
from automl_forest_plugins.compiled import inlined, lean_kernel

from .threads import blocks, map_on_threads

N_BINS = 256
MAX_COLUMNS = 2**16
RARE = 3
"""Where a feature has more levels than bins, those with fewer rows than this count as unknown."""


class Binned(NamedTuple):
    """Rows as the trees read them."""

    bins: np.ndarray
    """Columns by rows. The categorical columns come first, and are left blank."""
    levels: np.ndarray
    """Categorical columns by rows: positions in `Binner.codes`."""


class Column(NamedTuple):
    feature: int
    edges: np.ndarray
    gap_bin: int


class Binner(Storable):
    """The columns of one forest. A value's bin is the number of its column's edges that lie below it."""

    def __init__(self, X: np.ndarray, categorical: np.ndarray, n_threads: int) -> None:
        def describe(features: np.ndarray) -> list[Column]:
            values = np.ascontiguousarray(X.take(features, axis=1).T)
            values.sort()
            return [column for pair in zip(features, values) for column in _numeric_columns(*pair)]

        named, numeric = np.flatnonzero(categorical), np.flatnonzero(~categorical)
        batches = [numeric[block] for block in blocks(len(numeric), 16)]
        columns = [Column(feature, np.empty(0, np.float32), 0) for feature in named]
        for batch in map_on_threads(describe, batches, n_threads):
            columns += batch
        if len(columns) > MAX_COLUMNS:
            raise ValueError(
                f"A forest takes at most {MAX_COLUMNS} features, counting twice those with gaps; "
                f"X has {len(columns)}."
            )
        self.features = np.array([column.feature for column in columns], np.uint32)
        self.gap_bins = np.array([column.gap_bin for column in columns], np.uint8)
        self.edges, self.edge_starts = _join([column.edges for column in columns])
        self.codes, self.code_starts = _join([_known_codes(X[:, feature], feature) for feature in named])

    def transform(self, X: np.ndarray, n_threads: int = 1) -> Binned:
        """Bin a C-ordered float32 table."""
        X = X.view()
        X.flags.writeable = False  # Or else writable input would be compiled for separately.
        bins = np.empty((len(self.features), len(X)), np.uint8)
        levels = np.empty((len(self.code_starts) - 1, len(X)), np.uint32)
        numeric = self.edges, self.edge_starts, self.gap_bins

        def fill(rows: slice) -> None:
            _bin_rows(
                X, rows.start, rows.stop, self.features, *numeric, self.codes, self.code_starts, bins, levels
            )

        map_on_threads(fill, blocks(len(X), 4096), n_threads)
        return Binned(bins, levels)


def _numeric_columns(feature: int, ordered: np.ndarray) -> list[Column]:
    present = ordered[: ordered.searchsorted(np.float32(np.nan))]
    edges = _find_edges(present)
    if len(present) == len(ordered):
        return [Column(feature, edges, int(edges.searchsorted(present[len(present) // 2])))]
    infinity = np.full(1, np.inf, np.float32)
    return [
        Column(feature, np.concatenate([-infinity, edges]), 0),
        Column(feature, np.concatenate([edges, infinity]), len(edges) + 1),
    ]


def _find_edges(ordered: np.ndarray) -> np.ndarray:
    """Points between neighbouring values: all of them if they fit, or else at about equal counts."""
    n_bins = N_BINS - 1  # One is kept for gaps.
    steps = np.flatnonzero(ordered[1:] != ordered[:-1])
    if len(steps) >= n_bins:
        # A very common value fills one bin, however many it could claim.
        mass = np.minimum(np.diff(steps, prepend=-1), len(ordered) // n_bins).cumsum()
        steps = steps[np.unique(mass.searchsorted(np.arange(1, n_bins) * mass[-1] // (n_bins - 1)))]
    below, above = ordered[steps], ordered[steps + 1]
    middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


def _known_codes(values: np.ndarray, feature: int) -> np.ndarray:
    """The sorted codes of a categorical feature, then NaN to stand for gaps and all other codes."""
    codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if (fractions := codes[codes != codes.round()]).size:
        raise ValueError(f"Categorical feature {feature} must hold whole numbers, but holds {fractions[0]}.")
    if len(codes) >= N_BINS:
        codes = codes[counts >= RARE]
    return np.append(codes, np.float32(np.nan))


def _join(parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    starts = np.cumsum([0, *map(len, parts)], dtype=np.uint32)
    return np.concatenate([np.empty(0, np.float32), *parts]), starts


@lean_kernel
def _bin_rows(
    X: np.ndarray,
    start: int,
    stop: int,
    features: np.ndarray,
    edges: np.ndarray,
    edge_starts: np.ndarray,
    gap_bins: np.ndarray,
    codes: np.ndarray,
    code_starts: np.ndarray,
    bins: np.ndarray,
    levels: np.ndarray,
) -> None:
    for first in range(start, stop, 64):  # So few rows stay in the cache while their columns are read.
        last = min(first + 64, stop)
        for column in range(len(features)):
            values = X[first:last, features[column]]
            if column < len(levels):
                known = codes[code_starts[column] : code_starts[column + 1]]
                found = levels[column, first:last]
                _count_below(known, values, found)
                for i in range(len(values)):
                    level = found[i] if known[found[i]] == values[i] else len(known) - 1
                    found[i] = code_starts[column] + level
            else:
                found_bins = bins[column, first:last]
                _count_below(edges[edge_starts[column] : edge_starts[column + 1]], values, found_bins)
                for i in range(len(values)):
                    if np.isnan(values[i]):
                        found_bins[i] = gap_bins[column]


@inlined
def _count_below(ordered: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    """Binary searches in step with one another, with no branch to mispredict."""
    for i in range(len(values)):
        counts[i] = 0
    span = len(ordered) + 1
    while span > 1:
        half = span >> 1
        probes = ordered[half - 1 :]
        for i in range(len(values)):
            counts[i] += half * (probes[counts[i]] < values[i])
        span -= half
