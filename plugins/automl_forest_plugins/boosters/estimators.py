"""The boosters as estimators. A library is imported only when it has work to do."""

import re
import zlib
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier

from automl_forest.contract.monitor import Monitor
from automl_forest.contract.storable import Storable
from automl_forest_plugins.classifying import ProbabilisticClassifier

from .parameters import under_main_names
from .training import Training
from .trees import Unconvertible, pack, unpack

UNWATCHED_ROUNDS = 200
MOST_ROUNDS = 10_000
NEEDS_OWN_SCALE = re.compile("poisson|gamma|tweedie|mape|percentage|squaredlog|loglin|logistic|entropy", re.IGNORECASE)
"""Objectives that take logarithms or ratios of the target, or read it as a share, and so cannot have it centred."""


class Booster(Storable, BaseEstimator):
    """Gradient-boosted trees, trained by a library and stopped early by a monitor.

    Parameters
    ----------
    learning_rate : the shrinkage of each tree.
    n_estimators : the most rounds. By default 10,000 with a monitor, and 200 without.
    random_state : the seed.
    n_jobs : the threads for training; one by default.
    options : the library's own parameters, under any of its names for them. They win over all of the above.
    """

    library: ClassVar[str]
    """Names the module beside this one that has ``NAMES``, ``ALIASES``, ``train`` and ``predictor``."""

    def __init__(
        self,
        learning_rate: float = 0.06,
        n_estimators: int | None = None,
        random_state: int | None = None,
        n_jobs: int | None = None,
        **options: Any,
    ) -> None:
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self.options

    def set_params(self, **params: Any) -> Self:
        own = super().get_params(deep=False)
        self.options = self.options | {name: value for name, value in params.items() if name not in own}
        return super().set_params(**{name: value for name, value in params.items() if name in own})

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        sample_weight: np.ndarray | None = None,
        categorical: np.ndarray | None = None,
        monitor: Monitor | None = None,
        quantile: float | None = None,
        shared_cache: dict[str, Any] | None = None,
        power: float | None = None,
        monotone: np.ndarray | None = None,
    ) -> Self:
        """Fits that differ only in their targets may be given one ``shared_cache``, and then bin the rows once."""
        library = self._library()
        names = library.NAMES
        params = {
            "learning_rate": self.learning_rate,
            names.rounds: self.n_estimators or (MOST_ROUNDS if monitor else UNWATCHED_ROUNDS),
            names.seed: self.random_state or 0,
            names.threads: effective_n_jobs(self.n_jobs or 1),
        } | under_main_names(self.options, library.ALIASES)
        n_rounds, own_patience = params.pop(names.rounds), max(params.pop(names.patience, 0), 0)
        n_classes = self._learn_target(y, str(params.get(names.objective)), power)
        self.categorical_ = np.zeros(X.shape[1], bool) if categorical is None else np.array(categorical)
        training = Training(
            X=np.asarray(X, np.float32),
            labels=self._labels(y),
            weight=sample_weight,
            categorical=self.categorical_,
            n_classes=n_classes,
            quantile=quantile,
            power=power,
            monotone=monotone,
            params=params,
            n_rounds=n_rounds,
            own_patience=own_patience,
            monitor=monitor,
            watched_labels=self._labels(monitor.y) if monitor else None,
            finish=self._finish,
            cache={} if shared_cache is None else shared_cache,
        )
        self._keep(library.train(training))
        return self

    def import_state(self, state: dict[str, Any]) -> None:
        super().import_state(state)
        # Earlier states have n_jobs only as an option for the library, and the model only in the library's format.
        if "n_jobs" not in state:
            self.options = dict(self.options)
            self.n_jobs = self.options.pop("n_jobs", None)
        if "model_" in state and "trees_" not in state:
            self._keep(_decompressed(state["model_"]))

    def _keep(self, model: bytes) -> None:
        """Keep the model as our own ``trees_`` if they can hold it exactly, and else as the library's ``model_``."""
        self.__dict__.pop("_predictor", None)
        self.trees_: bytes | None = None
        self.model_: bytes | None = None
        conversion = import_module(f"{__package__}.conversion.{self.library}")
        try:
            self.trees_ = pack(conversion.convert(model, self.categorical_, is_classifier(self)))
        except Unconvertible:
            self.model_ = zlib.compress(model, 1)

    @cached_property
    def _predictor(self) -> Callable[[np.ndarray], np.ndarray]:
        if self.model_:
            return self._library().predictor(zlib.decompress(self.model_), self.categorical_, is_classifier(self))
        from .predicting import Predictor  # Most fits are never asked to predict, and need not load numba.

        assert self.trees_
        return Predictor(unpack(self.trees_))

    def _predict(self, X: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(X, np.float32)
        if rows.shape[1:] != self.categorical_.shape:
            raise ValueError(f"X has shape {rows.shape}, but the fit had {len(self.categorical_)} columns.")
        return self._finish(self._predictor(rows))

    def _library(self) -> ModuleType:
        return import_module(f"{__package__}.{self.library}")

    def _learn_target(self, y: np.ndarray, objective: str, power: float | None) -> int:
        """Return the number of classes, or zero."""
        raise NotImplementedError

    def _labels(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _finish(self, output: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def _decompressed(model: bytes) -> bytes:
    """Earlier states hold CatBoost's models uncompressed."""
    return model if model.startswith(b"CBM1") else zlib.decompress(model)


class BoostedClassifier(ProbabilisticClassifier, Booster):
    """A booster whose outputs are class probabilities."""

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._predict(X)

    def _learn_target(self, y: np.ndarray, objective: str, power: float | None) -> int:
        self.classes_ = np.unique(y)
        return len(self.classes_)

    def _labels(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.classes_, y)

    def _finish(self, output: np.ndarray) -> np.ndarray:
        return np.column_stack([1 - output, output]) if output.ndim == 1 else output


class BoostedRegressor(RegressorMixin, Booster):
    """A booster that learns a standardised target."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._predict(X)

    def _learn_target(self, y: np.ndarray, objective: str, power: float | None) -> int:
        if NEEDS_OWN_SCALE.search(objective):
            self.mean_, self.scale_ = 0.0, 1.0
        elif power is not None:
            self.mean_, self.scale_ = 0.0, float(y.mean()) or 1.0
        else:
            # The libraries hold labels as float32, and their defaults assume values of about one.
            self.mean_, self.scale_ = float(y.mean()), float(y.std()) or 1.0
        return 0

    def _labels(self, y: np.ndarray) -> np.ndarray:
        return (y - self.mean_) / self.scale_

    def _finish(self, output: np.ndarray) -> np.ndarray:
        return output.astype(np.float64) * self.scale_ + self.mean_


class LightGBMClassifier(BoostedClassifier):
    """LightGBM for classes."""

    library = "lightgbm"


class LightGBMRegressor(BoostedRegressor):
    """LightGBM for values."""

    library = "lightgbm"


class XGBoostClassifier(BoostedClassifier):
    """XGBoost for classes."""

    library = "xgboost"


class XGBoostRegressor(BoostedRegressor):
    """XGBoost for values."""

    library = "xgboost"


class CatBoostClassifier(BoostedClassifier):
    """CatBoost for classes."""

    library = "catboost"


class CatBoostRegressor(BoostedRegressor):
    """CatBoost for values."""

    library = "catboost"
