"""Ridge regression in which each group of columns gets the penalty that maximises the evidence (MacKay, 1992)."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

FIRST_UPDATES, LATER_UPDATES = 10, 2
"""Of the penalties: at the start, and after each group that is dropped."""
PENALTIES = (1e-6, 1e10)
"""The least and the greatest, where a row has a weight of about one."""
SMALLEST_GAIN = 3.0
"""The log evidence that a group must add. Among many groups, some add a little by chance."""
ROUNDING = 1e-6
"""The share of the variance under which a fit counts as exact, so that no group is kept for it."""
FADED = 0.01
"""The degrees of freedom under which a group does nothing."""


def fit_ridge(terms: np.ndarray, y: np.ndarray, weights: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, float]:
    """The coefficients and the intercept, after backward elimination of groups.

    ``group`` numbers each column's group. The first has no penalty until the others have been sifted, so that none of
    them is kept for what it could explain alone.
    """
    means, mean = np.average(terms, axis=0, weights=weights), np.average(y, weights=weights)
    roots = np.sqrt(weights / weights.mean())
    ridge = _Ridge((terms - means) * roots[:, None], (y - mean) * roots, group)
    if ridge.total:
        ridge.eliminate(n_free=1)
        ridge.eliminate(n_free=0)
    return ridge.coefficients, float(mean - means @ ridge.coefficients)


class _Ridge:
    """The posterior of the coefficients of the columns that are `kept`, on centred data."""

    def __init__(self, terms: np.ndarray, y: np.ndarray, group: np.ndarray) -> None:
        self._gram, self._moments, self.total = terms.T @ terms, terms.T @ y, y @ y
        self._group, self._n_rows = group, len(y)
        self._penalties = np.ones(group.max() + 1)
        self.kept, self.coefficients = np.arange(len(group)), np.zeros(len(group))
        self._solve()

    def eliminate(self, n_free: int) -> None:
        """Tune the penalties and drop the useless groups, but for the first ``n_free``."""
        n_updates = FIRST_UPDATES
        while len(self.kept):
            for _ in range(n_updates):
                self._update_penalties(n_free)
            if not (useless := self._useless_groups(n_free)):
                return
            self._drop(useless)
            n_updates = LATER_UPDATES

    def _update_penalties(self, n_free: int) -> None:
        sizes = np.maximum(np.bincount(self._group, self.coefficients**2), 1e-20 * self._noise)
        self._penalties = np.clip(self._noise * np.maximum(self._freedom, 1e-10) / sizes, *PENALTIES)
        self._penalties[:n_free] = PENALTIES[0]
        self._solve()

    def _useless_groups(self, n_free: int) -> list[int]:
        """Those that have faded or else the weakest, if it gains too little: without it, its twins may gain more."""
        groups = np.setdiff1d(self._group[self.kept], range(n_free))
        if faded := groups[self._freedom[groups] < FADED].tolist():
            return faded
        gains = np.array([self._gain(group) for group in groups])
        return [groups[gains.argmin()]] if (gains < SMALLEST_GAIN).any() else []

    def _drop(self, groups: list[int]) -> None:
        self.kept = self.kept[~np.isin(self._group[self.kept], groups)]
        self.coefficients = np.zeros(len(self._group))
        if len(self.kept):
            self._solve()

    def _solve(self) -> None:
        kept, group = self.kept, self._group[self.kept]
        gram, moments, penalties = self._gram[np.ix_(kept, kept)], self._moments[kept], self._penalties[group]
        self._inverse = cho_solve(cho_factor(gram + np.diag(penalties)), np.eye(len(kept)))
        self.coefficients[kept] = solution = self._inverse @ moments
        self._freedom = np.bincount(group, 1 - penalties * self._inverse.diagonal(), len(self._penalties))
        squared_error = max(self.total - solution @ (2 * moments - gram @ solution), ROUNDING * self.total)
        self._noise = squared_error / max(self._n_rows - 1 - self._freedom.sum(), 1)

    def _gain(self, group: int) -> float:
        """In log evidence, with the noise integrated out."""
        is_own = self._group[self.kept] == group
        inverse, own = self._inverse[np.ix_(is_own, is_own)], self.coefficients[self.kept[is_own]]
        unexplained = max(self.total - self.coefficients @ self._moments, ROUNDING * self.total)
        fit = (self._n_rows - 1) * np.log1p(own @ np.linalg.solve(inverse, own) / unexplained)
        return (fit + np.linalg.slogdet(self._penalties[group] * inverse)[1]) / 2
