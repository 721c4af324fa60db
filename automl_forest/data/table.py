"""The numeric form in which the engine holds features and targets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix


@dataclass(frozen=True)
class Table:
    values: np.ndarray
    """float32, with NaN for gaps and codes for categories."""
    categorical: np.ndarray
    sparse: csr_matrix | None = None
    """N-gram counts of text columns, or sparse input that is too wide to hold densely."""
    frame: pd.DataFrame | None = None
    """The named columns, where a stage may read them. Made-up rows have none."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray | slice) -> "Table":
        sparse = None if self.sparse is None else self.sparse[rows]
        frame = None if self.frame is None else self.frame.iloc[rows].reset_index(drop=True)
        return Table(self.values[rows], self.categorical, sparse, frame)


def are_classes(y: np.ndarray) -> bool:
    """The engine holds classes as one vector of positions, and regression targets as a matrix."""
    return y.ndim == 1
