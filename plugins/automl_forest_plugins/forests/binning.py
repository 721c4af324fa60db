"""Turns features into columns of one-byte bins, which is all that trees ever see.

A numeric feature with gaps becomes two columns, one with the gaps below every value and one with
them above, so a split sends them to the better side without knowing of them. A gap in a feature
that had none in training counts as its median.

A categorical feature becomes a column that each tree fills for itself: see `categories`.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest_plugins.compiled import inlined, lean_kernel
from automl_forest_plugins.instructions import FLOAT_LANES, count_below, either
from automl_forest_plugins.threads import blocks, map_on_threads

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


class Lookup(NamedTuple):
    """A binner as its kernel takes it. Each column's edges are padded to 16 runs of 16."""

    run_ends: np.ndarray
    runs: np.ndarray
    features: np.ndarray
    gap_bins: np.ndarray
    codes: np.ndarray
    code_starts: np.ndarray


class Binner(Storable):
    """The columns of one forest. A value's bin is the number of its column's edges that lie below it."""

    code_starts = np.zeros(1, np.uint32)
    """Where each categorical column's codes begin, and where the last ones end."""

    def __init__(self, X: np.ndarray, categorical: np.ndarray, n_threads: int) -> None:
        def describe(block: slice) -> list[Column]:
            values = np.array(X[:, block].T, order="C")
            values.sort()
            numeric = [pair for pair in enumerate(values, block.start) if not categorical[pair[0]]]
            return [column for pair in numeric for column in _numeric_columns(*pair)]

        named = np.flatnonzero(categorical).tolist()
        columns = [Column(feature, np.empty(0, np.float32), 0) for feature in named]
        for described in map_on_threads(describe, blocks(X.shape[1], 16, n_threads), n_threads):
            columns += described
        if len(columns) > MAX_COLUMNS:
            raise ValueError(
                f"A forest takes at most {MAX_COLUMNS} features, counting twice those with gaps; X has {len(columns)}."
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
        lookup = self._lookup
        parts = blocks(len(X), 4096) if n_threads > 1 else [slice(0, len(X))]
        map_on_threads(lambda rows: _bin_rows(X, rows.start, rows.stop, lookup, bins, levels), parts, n_threads)
        return Binned(bins, levels)

    @cached_property
    def _lookup(self) -> Lookup:
        padded = np.full((len(self.features), N_BINS), np.inf, np.float32)
        padded[np.arange(N_BINS) < np.diff(self.edge_starts)[:, None]] = self.edges
        fine = padded.reshape(-1, FLOAT_LANES, FLOAT_LANES)
        # Copies, since loaded arrays may be read-only.
        others = map(np.array, [self.features, self.gap_bins, self.codes, self.code_starts])
        return Lookup(fine[:, :, -1].copy(), fine, *others)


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
def _bin_rows(X: np.ndarray, start: int, stop: int, lookup: Lookup, bins: np.ndarray, levels: np.ndarray) -> None:
    for first in range(start, stop, 64):  # So few rows stay in the cache while their columns are read.
        for column in range(len(bins)):
            values = X[first : min(first + 64, stop), lookup.features[column]]
            if column < len(levels):
                offset, found_levels = lookup.code_starts[column], levels[column, first:]
                codes = lookup.codes[offset : lookup.code_starts[column + 1]]
                for i in range(len(values)):
                    found_levels[i] = offset + _find_level(codes, values[i])
            else:
                run_ends, runs, found = lookup.run_ends[column], lookup.runs[column], bins[column, first:]
                for i in range(len(values)):
                    run = count_below(run_ends, values[i])
                    below = run * FLOAT_LANES + count_below(runs[run], values[i])
                    found[i] = lookup.gap_bins[column] if np.isnan(values[i]) else below


@inlined
def _find_level(codes: np.ndarray, code: float) -> int:
    if 0 <= code < len(codes) and codes[int(code)] == code:  # Codes mostly count up from 0.
        return int(code)
    below, span = 0, len(codes)
    while span > 1:
        half = span >> 1
        below = either(codes[below + half - 1] < code, below + half, below)
        span -= half
    return below if codes[below] == code else len(codes) - 1
