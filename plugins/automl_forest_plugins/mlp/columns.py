"""How the raw columns of a table become bounded numbers and positions in a table of embeddings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from automl_forest.contract.storable import Storable
from automl_forest_plugins.compiled import inlined, lean_kernel

CATEGORY_WIDTH = 8
MAX_LEVELS = 20_000
MIN_COUNT = 3
SAMPLE_ROWS = 20_000
CLIP = 3.0
KNOTS = 33


class Rows(NamedTuple):
    """Rows as a network reads them."""

    numbers: np.ndarray
    """The scaled numbers, then the marks of their gaps."""
    starts: np.ndarray
    """Where each category's vector begins in the flat table."""

    def take(self, positions: np.ndarray) -> "Rows":
        return Rows(self.numbers.take(positions, axis=0), self.starts.take(positions, axis=0))

    def blocks(self, size: int) -> Iterator["Rows"]:
        for start in range(0, len(self.numbers), size):
            yield Rows(self.numbers[start : start + size], self.starts[start : start + size])


class Columns(Storable):
    """Scales numbers by their median and quartiles or by rank, marks their gaps, and numbers the categories."""

    knots: np.ndarray | None = None
    """For scaling by rank: quantiles of each column, between which a broken line leads to normal scores."""

    def __init__(self, X: np.ndarray, categorical: np.ndarray, rng: np.random.Generator, by_rank: bool = False) -> None:
        self.numeric, self.categorical = np.flatnonzero(~categorical), np.flatnonzero(categorical)
        sample = X if len(X) <= SAMPLE_ROWS else X[rng.integers(len(X), size=SAMPLE_ROWS)]
        self._fit_numbers(sample[:, self.numeric])
        if by_rank:
            self._fit_ranks(sample[:, self.numeric])
        self._fit_categories(X[:, self.categorical])

    def _fit_numbers(self, numbers: np.ndarray) -> None:
        gaps = np.isnan(numbers)
        ordered = np.sort(numbers, axis=0).astype(np.float64)  # Gaps sort last.
        ranks = np.outer([0.25, 0.5, 0.75], (~gaps).sum(axis=0) - 1).round().astype(np.intp)
        lower, median, upper = np.take_along_axis(ordered, ranks, axis=0)
        deviation = np.sqrt(np.mean(np.nan_to_num(ordered - median) ** 2, axis=0))
        spread = np.where(upper > lower, upper - lower, deviation)
        varies = spread > 0
        self.gappy = self.numeric[gaps.any(axis=0)]
        self.numeric, self.centre, self.spread = self.numeric[varies], median[varies], spread[varies]

    def _fit_ranks(self, numbers: np.ndarray) -> None:
        knots, scores = np.empty((2, numbers.shape[1], KNOTS))
        for at, column in enumerate(numbers.T):
            ordered = np.sort(column[~np.isnan(column)])
            values = ordered[np.linspace(0, len(ordered) - 1, KNOTS).round().astype(np.intp)]
            ranks = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
            knots[at] = (values - self.centre[at]) / self.spread[at]
            scores[at] = 0.75 * ndtri(np.clip(ranks / len(ordered), 0.005, 0.995))  # Quartiles stay 1 apart.
        lengths = np.diff(knots)
        self.knots, self.lowest = knots, scores[:, 0].copy()
        self.slopes = np.diff(scores) / np.where(lengths, lengths, 1)

    def _fit_categories(self, codes: np.ndarray) -> None:
        """Give a vector to each repeated code. A column's other codes and its gaps share its first vector.

        `starts` says where each code's vector begins. Entry ``i`` of an embedded row is entry
        ``offset[i]`` of the vector of column ``owner[i]``.
        """
        starts, self.shapes, size = [], [], 0
        for column in codes.T:
            slots = column[column < MAX_LEVELS].astype(np.intp) + 1
            repeated = np.bincount(slots, minlength=1) >= MIN_COUNT
            vectors = np.append(repeated * repeated.cumsum(), 0)
            n_vectors = int(repeated.sum()) + 1
            width = min(n_vectors - 1, CATEGORY_WIDTH)
            starts.append(size + vectors * width)
            self.shapes.append((n_vectors, width))
            size += n_vectors * width
        lengths = np.array([len(start) for start in starts], np.intp)
        self.starts = np.concatenate([np.empty(0, np.intp), *starts])
        self.first_slot, self.last_slot = lengths.cumsum() - lengths, lengths - 1
        widths = np.array([width for _, width in self.shapes], np.intp)
        self.owner = np.repeat(np.arange(len(starts)), widths)
        self.offset = np.arange(len(self.owner)) - np.searchsorted(self.owner, self.owner)

    def read(self, X: np.ndarray) -> Rows:
        """Numbers are bounded, with gaps at the median."""
        X = np.ascontiguousarray(X, np.float32)
        numbers = np.empty((len(X), len(self.numeric) + len(self.gappy)), np.float32)
        starts = np.empty((len(X), len(self.categorical)), np.int32)
        if self.knots is None:
            _read_clipped(X, self.numeric, self.centre, self.spread, numbers)
        else:
            _read_ranked(X, self.numeric, self.centre, self.spread, self.knots, self.lowest, self.slopes, numbers)
        if len(self.gappy):
            numbers[:, len(self.numeric) :] = self.gaps(X)
        _read_codes(X, self.categorical, self.first_slot, self.last_slot, self.starts, starts)
        return Rows(numbers, starts)

    def gaps(self, X: np.ndarray) -> np.ndarray:
        """Whether each value is missing, for the numeric columns that had gaps in training."""
        return np.isnan(X[:, self.gappy])


@inlined
def _scaled(value: float, centre: float, spread: float) -> float:
    return 0.0 if np.isnan(value) else (value - centre) / spread


@lean_kernel
def _read_clipped(X: np.ndarray, numeric: np.ndarray, centre: np.ndarray, spread: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(X)):
        for at in range(len(numeric)):
            scaled = _scaled(X[row, numeric[at]], centre[at], spread[at])
            out[row, at] = scaled / np.sqrt(1 + scaled * scaled * (1 / CLIP**2))


@lean_kernel(fastmath={"reassoc", "contract"})
def _read_ranked(
    X: np.ndarray,
    numeric: np.ndarray,
    centre: np.ndarray,
    spread: np.ndarray,
    knots: np.ndarray,
    lowest: np.ndarray,
    slopes: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(X)):
        for at in range(len(numeric)):
            scaled, score = _scaled(X[row, numeric[at]], centre[at], spread[at]), lowest[at]
            for piece in range(slopes.shape[1]):
                start, end = knots[at, piece], knots[at, piece + 1]
                score += slopes[at, piece] * (min(max(scaled, start), end) - start)
            out[row, at] = score


@lean_kernel
def _read_codes(
    X: np.ndarray, categorical: np.ndarray, first: np.ndarray, last: np.ndarray, starts: np.ndarray, output: np.ndarray
) -> None:
    for row in range(len(X)):
        for at in range(len(categorical)):
            code = X[row, categorical[at]]
            output[row, at] = starts[first[at] + (int(code) + 1 if 0 <= code < last[at] else 0)]
