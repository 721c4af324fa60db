"""Target and count encoding of columns, and of the pairs and triples that tell more than their columns."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from automl_forest_plugins.tabular.supervised import CrossFitted, Folds

MOST_COLUMNS = 40
COMBINED_COLUMNS = {2: 10, 3: 7}
SCREENED_ROWS = 30_000
CLEAR_SIGNAL = 3.0
"""In standard errors."""
_SALTS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


@dataclass(repr=False, eq=False)
class TargetEncoding(CrossFitted):
    """Gives each value its smoothed mean target and its count. Numbers that repeat are values too."""

    smoothing: float = 8.0
    max_order: int = 3
    max_combinations: int = 40

    def _fit(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, categorical: np.ndarray, folds: Folds
    ) -> np.ndarray:
        n_distinct = (np.diff(np.sort(X, axis=0), axis=0) > 0).sum(axis=0) + 1
        columns = np.flatnonzero((n_distinct > 1) & (categorical | (n_distinct < 0.7 * len(X))))
        hashed = _hashed(X)
        chosen = self._choose(hashed, columns, n_distinct, targets, weights, folds)
        self.keys_ = np.array([[*key, *[-1] * (3 - len(key))] for key in chosen], int).reshape(-1, 3)
        values, statistics, features = (
            [np.zeros(1, np.uint64)],
            [np.zeros((1, targets.shape[1] + 1))],
            [np.empty((len(X), 0))],
        )
        for value in self._values(hashed).T:
            distinct, codes = np.unique(value, return_inverse=True)
            values.append(distinct)
            statistics.append(
                np.column_stack(
                    [self._means(codes, targets, weights, len(distinct)), np.log1p(np.bincount(codes))]
                )
            )
            features.append(
                np.column_stack(
                    [self._cross_fitted(codes, targets, weights, folds), _other_rows(codes, folds)]
                )
            )
        # One sorted table serves all keys, so a row takes one look-up. Its first entry stands for unseen values.
        order = np.argsort(np.concatenate(values), kind="stable")
        self.values_, self.statistics_ = (
            np.concatenate(values)[order],
            np.concatenate(statistics, dtype=np.float32)[order],
        )
        return np.concatenate(features, axis=1, dtype=np.float32)

    def transform(self, X: np.ndarray) -> np.ndarray:
        values = self._values(_hashed(X))
        found = np.searchsorted(self.values_, values).clip(max=len(self.values_) - 1)
        return self.statistics_[np.where(self.values_[found] == values, found, 0)].reshape(len(X), -1)

    def _choose(
        self,
        hashed: np.ndarray,
        columns: np.ndarray,
        n_distinct: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        folds: Folds,
    ) -> list[tuple[int, ...]]:
        """The columns that carry signal, then the combinations that explain what those leave over."""
        sample = np.arange(0, len(hashed), len(hashed) // SCREENED_ROWS + 1)
        hashed, targets, weights = hashed[sample], targets[sample], weights[sample]
        halves = np.isin(
            sample, np.concatenate([np.empty(0, int), *(held_out for _, held_out in folds[::2])])
        )
        halving = [
            (np.flatnonzero(halves), np.flatnonzero(~halves)),
            (np.flatnonzero(~halves), np.flatnonzero(halves)),
        ]

        def encoded(key: tuple[int, ...], goal: np.ndarray) -> np.ndarray:
            codes = np.unique(hashed[:, key] @ _SALTS[: len(key)], return_inverse=True)[1]
            return self._cross_fitted(codes, goal, weights, halving)

        singles = {(int(column),): encoded((column,), targets) for column in columns}
        ranked = sorted(singles, key=lambda key: -_signal(singles[key], targets))[:MOST_COLUMNS]
        if not ranked:
            return []
        design = np.column_stack([singles[key] for key in ranked])
        left_over = targets - design @ np.linalg.solve(
            design.T @ design + np.eye(design.shape[1]), design.T @ targets
        )
        signals = {
            key: _signal(encoded(key, left_over), left_over)
            for order in range(2, self.max_order + 1)
            for key in combinations([column for (column,) in ranked[: COMBINED_COLUMNS[order]]], order)
        }
        clear = sorted((key for key in signals if signals[key] > CLEAR_SIGNAL), key=lambda key: -signals[key])
        # Trees need no help with a column of two or three values.
        return [key for key in ranked if n_distinct[key[0]] > 3] + clear[
            : self.max_combinations // targets.shape[1]
        ]

    def _values(self, hashed: np.ndarray) -> np.ndarray:
        """One 64-bit number per row and key."""
        padded = np.column_stack([hashed, np.zeros(len(hashed), np.uint64)])
        numbers = np.arange(1, len(self.keys_) + 1, dtype=np.uint64)
        return sum((padded[:, part] * salt for part, salt in zip(self.keys_.T, _SALTS)), numbers)

    def _means(self, codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
        sums = np.column_stack([np.bincount(codes, weights * target, size) for target in targets.T])
        return sums / (np.bincount(codes, weights, size) + self.smoothing)[:, None]

    def _cross_fitted(
        self, codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, folds: Folds
    ) -> np.ndarray:
        means, size = np.zeros(targets.shape), codes.max() + 1
        for train, held_out in folds:
            means[held_out] = self._means(codes[train], targets[train], weights[train], size)[codes[held_out]]
        return means


def _other_rows(codes: np.ndarray, folds: Folds) -> np.ndarray:
    """How often each row's value occurs in the other rows, which is what a new row will be told."""
    return np.log(np.bincount(codes)[codes])


def _signal(encoded: np.ndarray, goal: np.ndarray) -> float:
    """How many standard errors the covariance lies above zero."""
    products = (encoded * goal).sum(axis=1)
    return products.sum() / (np.sqrt(products @ products) + 1e-30)


def _hashed(X: np.ndarray) -> np.ndarray:
    """Each value's bits, well mixed. All gaps are one value, and so are 0 and -0."""
    bits = np.where(np.isnan(X), np.inf, X + 0).astype(np.float32).view(np.uint32).astype(np.uint64)
    mixed = (bits + _SALTS[0]) * _SALTS[1]
    return mixed ^ (mixed >> np.uint64(29))
