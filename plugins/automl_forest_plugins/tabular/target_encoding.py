"""Target and count encoding of columns, and of the pairs and triples that tell more than their columns."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from automl_forest_plugins.compiled import kernel
from automl_forest_plugins.inputs import Folds
from automl_forest_plugins.tabular.lookup import Lookup
from automl_forest_plugins.tabular.screening import booster_residuals
from automl_forest_plugins.tabular.supervised import CrossFitted

MOST_COLUMNS = 30
COMBINED_COLUMNS = {2: 10, 3: 7}
SCREENED_ROWS = 20_000
CLEAR_SIGNAL = 3.0
"""In standard errors."""
MANY_VALUES = 50
CODED_SHARE = 0.5
FEWEST_COUNTED_VALUES = 30
"""With fewer values than this, a count says nothing that the value does not."""
SALTS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)

Key = tuple[int, ...]


@dataclass(repr=False, eq=False)
class TargetEncoding(CrossFitted):
    """Gives each value its smoothed mean target and its count. Numbers that repeat are values too."""

    smoothing: float = 5.0
    max_order: int = 3
    max_combinations: int = 40

    def _fit(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, categorical: np.ndarray, folds: Folds
    ) -> np.ndarray:
        sample = np.arange(0, len(X), len(X) // SCREENED_ROWS + 1)
        half = np.isin(sample, np.concatenate([held_out for _, held_out in folds[::2]]))
        keys = self._choose(X[sample], targets[sample, :3], weights[sample], categorical, half)
        self.keys_ = _padded(keys)

        # One sorted table serves all keys, so a row takes one look-up. Its first entry is for unseen values.
        values, statistics = [np.zeros(1, np.uint64)], [np.zeros((1, targets.shape[1] + 1))]
        features, useful = [np.empty((len(X), 0))], []
        for value in _values(X, self.keys_):
            codes, distinct = pd.factorize(value)
            counts = np.bincount(codes)
            values.append(distinct)
            means = _means(codes, targets, weights, np.arange(len(X)), self.smoothing)
            statistics.append(np.column_stack([means, np.log1p(counts)]))
            # A new row is told how many training rows share its value, so a training row does not count itself.
            features += [self._cross_fitted(codes, targets, weights, folds), np.log(counts[codes, None])]
            useful += [True] * targets.shape[1] + [len(counts) >= FEWEST_COUNTED_VALUES]
        order = np.argsort(np.concatenate(values), kind="stable")
        self.values_ = np.concatenate(values)[order]
        self.statistics_ = np.concatenate(statistics, dtype=np.float32)[order]
        self.useful_ = np.flatnonzero(useful)
        self._lookup = Lookup(self.values_)
        return np.concatenate(features, axis=1, dtype=np.float32).take(self.useful_, axis=1)

    def transform(self, X: np.ndarray) -> np.ndarray:
        found = self._lookup.find(_values(X, self.keys_), absent=0)
        return self.statistics_.take(found.T, axis=0).reshape(len(X), -1).take(self.useful_, axis=1)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.values_)

    def _choose(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, categorical: np.ndarray, half: np.ndarray
    ) -> list[Key]:
        """The columns that carry most signal, then the combinations that explain what trees on those do not."""
        one, other = np.flatnonzero(half), np.flatnonzero(~half)

        def encoded(key: Key, goal: np.ndarray) -> np.ndarray:
            codes = pd.factorize(_values(X, _padded([key]))[0])[0]
            return self._cross_fitted(codes, goal, weights, [(one, other), (other, one)])

        n_distinct = (np.diff(np.sort(X, axis=0), axis=0) > 0).sum(axis=0) + 1
        repeating = np.flatnonzero((n_distinct > 1) & (categorical | (n_distinct < 0.7 * len(X))))
        singles = {column: encoded((column,), targets) for column in repeating.tolist()}
        ranked = sorted(singles, key=lambda column: -_signal(singles[column], targets))[:MOST_COLUMNS]
        if not ranked:
            return []
        known = np.column_stack([X, *(singles[column] for column in ranked)])
        errors, usefulness = booster_residuals(
            known, targets, weights, np.pad(categorical, (0, known.shape[1] - X.shape[1]))
        )
        signals = {
            key: _signal(encoded(key, errors), errors)
            for order in range(2, self.max_order + 1)
            for key in combinations(ranked[: COMBINED_COLUMNS[order]], order)
        }
        # Where the signal lies in codes with many values, each combination is too thin to show alone,
        # and yet together they tell much.
        many = n_distinct[ranked] > MANY_VALUES
        in_codes = usefulness[X.shape[1] :].reshape(len(ranked), -1)[many].sum()
        is_coded = many.mean() > 0.5 and in_codes > CODED_SHARE * usefulness.sum()
        clear = sorted(
            (key for key in signals if is_coded or signals[key] > CLEAR_SIGNAL), key=lambda key: -signals[key]
        )
        # Trees need no help with a column of two or three values.
        return [(column,) for column in ranked if n_distinct[column] > 3] + clear[
            : self.max_combinations // targets.shape[1]
        ]

    def _cross_fitted(self, codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, folds: Folds) -> np.ndarray:
        means = np.zeros(targets.shape)
        for train, held_out in folds:
            means[held_out] = _means(codes, targets, weights, train, self.smoothing).take(codes[held_out], axis=0)
        return means


def _means(
    codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, rows: np.ndarray, smoothing: float
) -> np.ndarray:
    """Of these rows' targets for each code, shrunk towards zero."""
    sums = np.zeros((codes.max() + 1, targets.shape[1] + 1))
    _accumulate(codes, targets, weights, rows, sums)
    return sums[:, :-1] / (sums[:, -1:] + smoothing)


@kernel(boundscheck=True)
def _accumulate(
    codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    for row in rows:
        for at in range(targets.shape[1]):
            sums[codes[row], at] += weights[row] * targets[row, at]
        sums[codes[row], -1] += weights[row]


def _signal(encoded: np.ndarray, goal: np.ndarray) -> float:
    """How many standard errors the covariance lies above zero."""
    products = np.einsum("ij,ij->i", encoded, goal)
    return products.sum() / (np.sqrt(products @ products) + 1e-30)


def _padded(keys: list[Key]) -> np.ndarray:
    return np.array([[*key, *[-1] * (3 - len(key))] for key in keys], int).reshape(-1, 3)


def _values(X: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """One 64-bit number per key and row. All gaps are one value, and so are 0 and -0."""
    return _hashes(np.ascontiguousarray(X, np.float32), keys)


@kernel(boundscheck=True)
def _hashes(X: np.ndarray, keys: np.ndarray) -> np.ndarray:
    hashes = np.empty((len(keys), len(X)), np.uint64)
    for at in range(len(keys)):
        hashes[at] = at + 1
        for part in range(3):
            column = keys[at, part]
            if column < 0:
                break
            for row in range(len(X)):
                value = np.float32(np.inf if np.isnan(X[row, column]) else X[row, column] + 0)
                mixed = (np.uint64(value.view(np.uint32)) + SALTS[0]) * SALTS[1]
                hashes[at, row] += (mixed ^ (mixed >> np.uint64(29))) * SALTS[part]
    return hashes
