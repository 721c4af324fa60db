"""Distances to a fixed set of reference rows, in bounded memory."""

from collections.abc import Callable

import numpy as np

BLOCK_CELLS = 500_000
GRID = 2**14


class References:
    """Rows are snapped to a fine grid. That makes the sums exact, so ties fall alike in any batch."""

    def __init__(self, rows: np.ndarray) -> None:
        rows = snapped(rows)
        self._terms = np.column_stack([-2 * rows, np.square(rows).sum(axis=1), np.ones(len(rows))]).T

    def apply(self, function: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
        """A function of each row's squared distances to the references, a block of rows at a time."""
        blocks = (snapped(X[block]) for block in blocks_of(len(X), self._terms.shape[1]))
        terms = (np.column_stack([block, np.ones(len(block)), np.square(block).sum(axis=1)]) for block in blocks)
        return np.concatenate([function(each @ self._terms) for each in terms])


def blocks_of(n_rows: int, n_references: int) -> list[slice]:
    step = max(32, BLOCK_CELLS // n_references)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def snapped(rows: np.ndarray) -> np.ndarray:
    return np.round(rows.astype(np.float64, order="C") * GRID) / GRID
