"""Distances to a fixed set of reference rows, in bounded memory."""

from collections.abc import Callable

import numpy as np

BLOCK_CELLS = 500_000
GRID = 2**14


class References:
    """Rows are snapped to a fine grid. That makes the sums exact, so ties fall alike in any batch."""

    def __init__(self, rows: np.ndarray) -> None:
        rows = _snapped(rows)
        self._terms = np.column_stack([-2 * rows, np.square(rows).sum(axis=1), np.ones(len(rows))]).T

    def apply(self, function: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
        """A function of each row's squared distances to the references, a block of rows at a time."""
        step = max(32, BLOCK_CELLS // self._terms.shape[1])
        blocks = (_snapped(X[start : start + step]) for start in range(0, len(X), step))
        terms = (np.column_stack([block, np.ones(len(block)), np.square(block).sum(axis=1)]) for block in blocks)
        return np.concatenate([function(each @ self._terms) for each in terms])


def _snapped(rows: np.ndarray) -> np.ndarray:
    return np.round(rows.astype(np.float64) * GRID) / GRID
