"""Tells apart the many series of one table, such as the sales of each product in each shop."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from automl_forest.contract.storable import Storable

MOST_COLUMNS = 6
SMALLEST_GAIN = 0.1
"""The share of the squared error that the series' own levels must remove."""
CODES = 2**24
"""No float32 holds more."""


@dataclass
class SeriesLevels(Storable):
    """The mean of each series, shrunk towards that of all rows, which is also the level of a new series."""

    columns: list[int]
    """The one or two categories that name a series."""
    shrinkage: float
    """In rows."""
    keys: np.ndarray
    levels: np.ndarray
    """Less the mean."""
    mean: float = 0.0

    @classmethod
    def find(cls, X: np.ndarray, residuals: np.ndarray, categorical: np.ndarray) -> "SeriesLevels | None":
        """By the categories whose other rows best predict a row's residual, if any do. They have yet to be fitted."""
        widest = sorted(np.flatnonzero(categorical).tolist(), key=lambda at: -np.nanmax(X[:, at], initial=0))
        options = [list(each) for size in (1, 2) for each in combinations(widest[:MOST_COLUMNS], size)]
        errors = [_leave_one_out_error(_keys(X, columns), residuals) for columns in options]
        total = residuals @ residuals
        if not options or min(errors) >= (1 - SMALLEST_GAIN) * total:
            return None
        return cls(options[np.argmin(errors)], min(errors) / (total - min(errors)), np.zeros(0), np.zeros(0))

    def fit(self, X: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None:
        self.keys, series = np.unique(_keys(X, self.columns), return_inverse=True)
        self.mean = float(np.average(values, weights=weights))
        self.levels = np.bincount(series, weights * (values - self.mean)) / (
            np.bincount(series, weights) + self.shrinkage
        )

    def predict(self, X: np.ndarray) -> np.ndarray:
        keys = _keys(X, self.columns)
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return self.mean + np.where(self.keys[at] == keys, self.levels[at], 0)


def _keys(X: np.ndarray, columns: list[int]) -> np.ndarray:
    return np.nan_to_num(X[:, columns] + 1).astype(np.int64) @ CODES ** np.arange(len(columns))


def _leave_one_out_error(keys: np.ndarray, residuals: np.ndarray) -> float:
    _, series, counts = np.unique(keys, return_inverse=True, return_counts=True)
    others = (np.bincount(series, residuals)[series] - residuals) / counts[series]  # One more than they are: shrunk.
    return float(np.square(residuals - others).sum())
