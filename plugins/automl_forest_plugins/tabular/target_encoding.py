"""Target and count encoding of columns, and of the pairs and triples that tell more than their columns."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from automl_forest_plugins.inputs import Folds
from automl_forest_plugins.tabular.screening import rough_errors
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
_SALTS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)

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
        self.keys_ = np.array([[*key, *[-1] * (3 - len(key))] for key in keys], int).reshape(-1, 3)

        # One sorted table serves all keys, so a row takes one look-up. Its first entry is for unseen values.
        values, statistics = [np.zeros(1, np.uint64)], [np.zeros((1, targets.shape[1] + 1))]
        features, useful = [np.empty((len(X), 0))], []
        for value in self._values(X).T:
            distinct, codes = np.unique(value, return_inverse=True)
            counts = np.bincount(codes)
            values.append(distinct)
            statistics.append(np.column_stack([self._means(codes, targets, weights, len(counts)), np.log1p(counts)]))
            # A new row is told how many training rows share its value, so a training row does not count itself.
            features += [self._cross_fitted(codes, targets, weights, folds), np.log(counts[codes, None])]
            useful += [True] * targets.shape[1] + [len(counts) >= FEWEST_COUNTED_VALUES]
        order = np.argsort(np.concatenate(values), kind="stable")
        self.values_ = np.concatenate(values)[order]
        self.statistics_ = np.concatenate(statistics, dtype=np.float32)[order]
        self.useful_ = np.flatnonzero(useful)
        return np.concatenate(features, axis=1, dtype=np.float32).take(self.useful_, axis=1)

    def transform(self, X: np.ndarray) -> np.ndarray:
        values = self._values(X)
        found = np.searchsorted(self.values_, values).clip(max=len(self.values_) - 1)
        statistics = self.statistics_[np.where(self.values_[found] == values, found, 0)]
        return statistics.reshape(len(X), -1).take(self.useful_, axis=1)

    def _choose(
        self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, categorical: np.ndarray, half: np.ndarray
    ) -> list[Key]:
        """The columns that carry most signal, then the combinations that explain what trees on those do not."""
        hashed, one, other = _hashed(X), np.flatnonzero(half), np.flatnonzero(~half)

        def encoded(key: Key, goal: np.ndarray) -> np.ndarray:
            codes = np.unique(hashed[:, key] @ _SALTS[: len(key)], return_inverse=True)[1]
            return self._cross_fitted(codes, goal, weights, [(one, other), (other, one)])

        n_distinct = (np.diff(np.sort(X, axis=0), axis=0) > 0).sum(axis=0) + 1
        repeating = np.flatnonzero((n_distinct > 1) & (categorical | (n_distinct < 0.7 * len(X))))
        singles = {column: encoded((column,), targets) for column in repeating.tolist()}
        ranked = sorted(singles, key=lambda column: -_signal(singles[column], targets))[:MOST_COLUMNS]
        if not ranked:
            return []
        known = np.column_stack([X, *(singles[column] for column in ranked)])
        errors, usefulness = rough_errors(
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

    def _values(self, X: np.ndarray) -> np.ndarray:
        """One 64-bit number per row and key."""
        padded = np.column_stack([_hashed(X), np.zeros(len(X), np.uint64)])
        numbers = np.arange(1, len(self.keys_) + 1, dtype=np.uint64)
        return sum((padded[:, part] * salt for part, salt in zip(self.keys_.T, _SALTS)), numbers)

    def _means(self, codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
        sums = np.column_stack([np.bincount(codes, weights * target, size) for target in targets.T])
        return sums / (np.bincount(codes, weights, size) + self.smoothing)[:, None]

    def _cross_fitted(self, codes: np.ndarray, targets: np.ndarray, weights: np.ndarray, folds: Folds) -> np.ndarray:
        means, size = np.zeros(targets.shape), codes.max() + 1
        for train, held_out in folds:
            means[held_out] = self._means(codes[train], targets[train], weights[train], size)[codes[held_out]]
        return means


def _signal(encoded: np.ndarray, goal: np.ndarray) -> float:
    """How many standard errors the covariance lies above zero."""
    products = (encoded * goal).sum(axis=1)
    return products.sum() / (np.sqrt(products @ products) + 1e-30)


def _hashed(X: np.ndarray) -> np.ndarray:
    """Each value's bits, well mixed. All gaps are one value, and so are 0 and -0."""
    bits = np.where(np.isnan(X), np.inf, X + 0).astype(np.float32).view(np.uint32).astype(np.uint64)
    mixed = (bits + _SALTS[0]) * _SALTS[1]
    return mixed ^ (mixed >> np.uint64(29))
