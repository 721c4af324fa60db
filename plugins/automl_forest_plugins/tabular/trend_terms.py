"""The linear terms of a forecast: a trend that may bend and shift, seasons, and the other columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from automl_forest.contract.storable import Storable

MOST_KNOTS, MOMENTS_PER_KNOT = 24, 4
MOST_STEPS, MOST_CATEGORIES, MOST_LEVELS = 53, 100, 250
"""The distinct values of a number that counts as a season, the levels of one category, and all levels together."""
CYCLES = (7, 12, 24)
"""Of a clock that counts days, months or hours."""
YEAR, HARMONICS = 365.25, 3
FURTHEST = 20.0
"""In standard deviations, so that one outlier cannot throw a forecast."""


@dataclass
class TrendTerms(Storable):
    """Makes groups of columns, each of which shares one penalty."""

    clock: int | None
    """The column that tells the time."""
    start: float
    span: float
    knots: np.ndarray
    """Where the trend may change, as shares of the span."""
    cycles: list[int]
    numeric: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    levels: list[tuple[int, np.ndarray]]
    """Columns with an effect for each of these values: categories, and numbers such as the month."""
    straight: bool

    @classmethod
    def of(cls, X: np.ndarray, categorical: np.ndarray, straight: bool) -> "TrendTerms":
        clock = find_clock(X, categorical)
        moments = np.array([0.0, 1.0]) if clock is None else _distinct(X[:, clock]).astype(float)
        start, span = moments[0], np.ptp(moments)
        knots = np.linspace(0, 1, min(MOST_KNOTS, len(moments) // MOMENTS_PER_KNOT) + 2)[1:-1]
        cycles = [cycle for cycle in CYCLES if len(moments) >= 2 * cycle and np.median(np.diff(moments)) <= 1]
        others = [at for at in range(X.shape[1]) if at != clock and len(_distinct(X[:, at])) > 1]
        numeric = np.array([at for at in others if not categorical[at]], int)
        values = X[:, numeric].astype(float)
        centre, scale, levels = np.nanmean(values, 0), np.nanstd(values, 0), _levels(X, categorical, others)
        return cls(clock, start, span, knots, cycles, numeric, centre, scale, levels, straight)

    def groups(self, X: np.ndarray) -> Iterator[Any]:
        """Dense or sparse matrices. With a clock, the straight line comes first."""
        effects = [_one_hot(X[:, at], values) for at, values in self.levels]
        if self.clock is not None:
            yield from self._of_time(X[:, [self.clock]], effects)
        yield from effects
        scaled = np.nan_to_num((X[:, self.numeric] - self.centre) / self.scale).clip(-FURTHEST, FURTHEST)
        yield from scaled.T[:, :, None]

    def _of_time(self, clock: np.ndarray, effects: list[csr_matrix]) -> Iterator[Any]:
        """A row with no time is taken to be at the last moment of training."""
        elapsed = np.nan_to_num(clock - np.float64(self.start), nan=self.span)
        time = elapsed / self.span
        yield time
        if not self.straight:
            yield np.maximum(time - self.knots, 0)
            # Without shifts, a level that wanders would be taken for a slope, and be carried on.
            yield np.clip(time * (len(self.knots) + 1) - np.arange(len(self.knots) + 1), 0, 1)
            # A season may grow with the trend, and each shop may have a slope of its own.
            yield from (effect.multiply(time - 0.5) for effect in effects)
        yield from (_one_hot(np.floor(elapsed[:, 0]) % cycle, np.arange(cycle)) for cycle in self.cycles)
        if self.span > 1.5 * YEAR and not self.straight:
            for harmonic in range(1, HARMONICS + 1):
                angle = 2 * np.pi * harmonic * elapsed / YEAR
                yield np.hstack([np.sin(angle), np.cos(angle)])


def find_clock(X: np.ndarray, categorical: np.ndarray) -> int | None:
    """Of the numeric columns that never fall from one row to the next, the first that rises most often."""
    n_rises = np.zeros(X.shape[1], int)
    for at in np.flatnonzero(~categorical):
        steps = np.diff(X[~np.isnan(X[:, at]), at])
        n_rises[at] = 0 if (steps < 0).any() else np.count_nonzero(steps)
    return int(n_rises.argmax()) if n_rises.max() >= 2 else None


def _levels(X: np.ndarray, categorical: np.ndarray, columns: list[int]) -> list[tuple[int, np.ndarray]]:
    """As many as there is room for, the columns with the fewest first. The lowest codes are the commonest."""
    found = []
    for at in columns:
        values = _distinct(X[:, at])
        if categorical[at] or (2 < len(values) <= MOST_STEPS and not (values % 1).any()):
            found.append((at, values[:MOST_CATEGORIES]))
    found.sort(key=lambda pair: len(pair[1]))
    totals = np.cumsum([len(values) for _, values in found])
    return [pair for pair, total in zip(found, totals) if total <= MOST_LEVELS]


def _distinct(column: np.ndarray) -> np.ndarray:
    return np.unique(column[~np.isnan(column)])


def _one_hot(column: np.ndarray, values: np.ndarray) -> csr_matrix:
    """A row with none of the values stays empty."""
    at = np.searchsorted(values, column).clip(max=len(values) - 1)
    return csr_matrix(((values[at] == column).astype(float), at, np.arange(len(at) + 1)), (len(at), len(values)))
