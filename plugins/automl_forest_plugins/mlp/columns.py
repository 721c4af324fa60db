"""How the raw columns of a table become bounded numbers and positions in a table of embeddings."""

import numpy as np

from automl_forest.contract.storable import Storable

CATEGORY_WIDTH = 8
MAX_LEVELS = 20_000
MIN_COUNT = 3
SAMPLE_ROWS = 20_000
CLIP = 3.0


class Columns(Storable):
    """Scales numbers by their median and quartiles, marks their gaps, and numbers the categories."""

    def __init__(self, X: np.ndarray, categorical: np.ndarray, rng: np.random.Generator) -> None:
        self.numeric, self.categorical = np.flatnonzero(~categorical), np.flatnonzero(categorical)
        sample = X if len(X) <= SAMPLE_ROWS else X[rng.integers(len(X), size=SAMPLE_ROWS)]
        self._fit_numbers(sample[:, self.numeric])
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

    def _fit_categories(self, codes: np.ndarray) -> None:
        """Give a vector to each repeated code. A column's other codes and its gaps share its first vector.

        `starts` says where each code's vector begins. Entry ``i`` of an embedded row is entry
        ``offset[i]`` of the vector of column ``owner[i]``.
        """
        starts, self.shapes, size = [], [], 0
        for column in _slots(codes, MAX_LEVELS).T:
            repeated = np.bincount(column[column > 0], minlength=1) >= MIN_COUNT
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

    def numbers(self, X: np.ndarray) -> np.ndarray:
        """The numeric columns, smoothly clipped, with gaps at the median."""
        scaled = (X[:, self.numeric] - self.centre) / self.spread
        scaled[np.isnan(scaled)] = 0
        return (scaled / np.sqrt(1 + (scaled / CLIP) ** 2)).astype(np.float32)

    def gaps(self, X: np.ndarray) -> np.ndarray:
        """Whether each value is missing, for the numeric columns that had gaps in training."""
        return np.isnan(X[:, self.gappy])

    def positions(self, X: np.ndarray) -> np.ndarray:
        """Where each entry of each row's category vectors lies in the flat table."""
        starts = self.starts[self.first_slot + _slots(X[:, self.categorical], self.last_slot)]
        return starts.take(self.owner, axis=1) + self.offset


def _slots(codes: np.ndarray, limit: np.ndarray | int) -> np.ndarray:
    """Codes counted from 1, and 0 for gaps and for those that are out of range."""
    return np.where((codes >= 0) & (codes < limit), codes + 1, 0).astype(np.intp)
