"""A regressor for rows in time order, whose forecasts carry the trend on where those of trees go flat."""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, RegressorMixin

from automl_forest.contract.monitor import Monitor
from automl_forest.contract.storable import Storable
from automl_forest_plugins.boosters.lightgbm import LightGBMRegressor

from .evidence import fit_ridge
from .series import SeriesLevels
from .trend_terms import TrendTerms

MOST_ROWS = 20_000


@dataclass(repr=False, eq=False)
class TrendRegressor(Storable, RegressorMixin, BaseEstimator):
    """A linear model of the trend, the seasons, each series' level and the other columns, with trees on its residuals.

    Its coefficients are fitted on at most 20,000 rows. A target that was never negative is not forecast below 0.

    Parameters
    ----------
    straight : whether the trend is one straight line for all rows, and the seasons never change.
    num_leaves : of LightGBM's trees; 0 leaves the linear model alone.
    learning_rate, n_jobs, random_state : LightGBM's.
    """

    straight: bool = False
    num_leaves: int = 8
    learning_rate: float = 0.08
    n_jobs: int | None = None
    random_state: int | None = None

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        sample_weight: np.ndarray | None = None,
        categorical: np.ndarray | None = None,
        monitor: Monitor | None = None,
        quantile: float | None = None,
    ) -> Self:
        categorical = np.zeros(X.shape[1], bool) if categorical is None else categorical
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        # At random, since every nth row could be the same weekday or the same shop.
        rows = np.sort(np.random.default_rng(self.random_state).permutation(len(y))[:MOST_ROWS])
        self.terms_ = TrendTerms.of(X[rows], categorical, self.straight)
        self._fit_linear(X[rows], y[rows], weights[rows])
        self.series_ = SeriesLevels.find(X[rows], y[rows] - self._of_terms(X[rows]), categorical)
        if self.series_:
            self.series_.fit(X, y, weights)
            self._fit_around_levels(self.series_, X[rows], y[rows], weights[rows])
        self.lowest_ = 0.0 if y.min() >= 0 else -np.inf
        self.trees_: LightGBMRegressor | None = None
        residuals = y - self._linear(X)
        if self.num_leaves and np.ptp(residuals):
            watcher: Any = monitor and _OnResiduals(monitor, self._linear(monitor.X), self.lowest_)
            trees = LightGBMRegressor(
                self.learning_rate, random_state=self.random_state, n_jobs=self.n_jobs, num_leaves=self.num_leaves
            )
            self.trees_ = trees.fit(X, residuals, sample_weight, categorical, monitor=watcher, quantile=quantile)
        elif quantile is not None:
            scale = self._scale(X)
            self.intercept_ += np.quantile(
                _ratio(residuals, scale), quantile, weights=weights * scale, method="inverted_cdf"
            )
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        forecast = self._linear(X)
        return np.maximum(forecast + self.trees_.predict(X) if self.trees_ else forecast, self.lowest_)

    def _fit_linear(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        groups = [group.toarray() if issparse(group) else group for group in self.terms_.groups(X)]
        widths = [group.shape[1] for group in groups]
        if not groups:
            self.coef_, self.intercept_ = [], float(np.average(y, weights=weights))
            return
        coefficients, self.intercept_ = fit_ridge(np.hstack(groups), y, weights, np.repeat(range(len(groups)), widths))
        self.coef_ = np.split(coefficients, np.cumsum(widths)[:-1])

    def _fit_around_levels(self, series: SeriesLevels, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """The terms add to each series' level or, if that fits better, they are shares of it."""
        fits = []
        for is_relative in (False, True):
            self.is_relative_ = is_relative
            scale = self._scale(X)
            self._fit_linear(X, _ratio(y - series.predict(X), scale), weights * scale**2)
            fits.append((weights @ np.square(y - self._linear(X)), self.is_relative_, self.coef_, self.intercept_))
        _, self.is_relative_, self.coef_, self.intercept_ = min(fits, key=itemgetter(0))

    def _linear(self, X: np.ndarray) -> np.ndarray:
        if self.series_ is None:
            return self._of_terms(X)
        return self.series_.predict(X) + self._scale(X) * self._of_terms(X)

    def _scale(self, X: np.ndarray) -> np.ndarray:
        """What one unit of the terms is worth in each row."""
        return np.abs(self.series_.predict(X)) if self.series_ and self.is_relative_ else np.ones(len(X))

    def _of_terms(self, X: np.ndarray) -> np.ndarray:
        parts = (group @ coefficients for group, coefficients in zip(self.terms_.groups(X), self.coef_))
        return sum(parts, np.full(len(X), self.intercept_))


def _ratio(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.divide(values, scale, out=np.zeros(len(values)), where=scale > 0)


class _OnResiduals:
    """Stands in for a monitor: the trees see residuals, and it hears of whole forecasts."""

    def __init__(self, monitor: Monitor, linear: np.ndarray, lowest: float) -> None:
        self._monitor, self._linear, self._lowest = monitor, linear, lowest
        self.y = monitor.y - linear

    def report(self, step: int, prediction: np.ndarray) -> bool:
        return self._monitor.report(step, np.maximum(self._linear + prediction.ravel(), self._lowest))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._monitor, name)
