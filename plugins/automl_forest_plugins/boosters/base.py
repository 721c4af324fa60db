"""What the three boosters share: parameters, early stopping and target scaling."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from automl_forest.contract.monitor import Monitor
from automl_forest.contract.storable import Storable

ROUNDS_PER_REPORT = 5
UNWATCHED_ROUNDS = 200


@dataclass(frozen=True)
class Training:
    """One fit's data. Labels are class positions, or standardised values."""

    X: np.ndarray
    labels: np.ndarray
    weight: np.ndarray | None
    monitor: Monitor | None
    watched_labels: np.ndarray | None
    n_rounds: int
    n_classes: int
    """Zero in regression."""
    quantile: float | None


class Booster(Storable, BaseEstimator):
    """Any further keyword is passed to the library as its own parameter."""

    def __init__(
        self,
        learning_rate: float = 0.06,
        n_estimators: int | None = None,
        random_state: int | None = None,
        **options: Any,
    ) -> None:
        self.learning_rate, self.n_estimators, self.random_state, self.options = (
            learning_rate,
            n_estimators,
            random_state,
            options,
        )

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
    ) -> Self:
        self.categorical_ = np.zeros(X.shape[1], bool) if categorical is None else np.array(categorical)
        n_classes = self._learn_target(y)
        n_rounds = self.n_estimators or (10_000 if monitor else UNWATCHED_ROUNDS)
        watched = self._labels(monitor.y) if monitor else None
        self.__dict__.pop("_booster", None)
        self.model_ = self._train(
            Training(X, self._labels(y), sample_weight, monitor, watched, n_rounds, n_classes, quantile)
        )
        return self

    @property
    def _patience(self) -> float:
        return min(max(2.5 / self.learning_rate, 15), 150)

    def _boost(self, training: Training, add_round: Callable[[int], object], watch: Callable[[], np.ndarray]) -> int:
        """Add rounds until the monitor has seen enough, and return how many to keep."""
        monitor = training.monitor
        for n_done in range(1, training.n_rounds + 1):
            add_round(n_done - 1)
            if monitor and (n_done % ROUNDS_PER_REPORT == 0 or n_done == training.n_rounds or monitor.time_used >= 1):
                monitor.report(n_done, self._finish(watch()))
                if monitor.should_stop(self._patience + 0.05 * n_done):
                    break
        return (monitor and monitor.best_step) or training.n_rounds

    @cached_property
    def _booster(self) -> Any:
        return self._restore(self.model_)

    def _train(self, training: Training) -> bytes:
        """The fitted model in the library's native format."""
        raise NotImplementedError

    def _restore(self, model: bytes) -> Any:
        raise NotImplementedError

    def _raw(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _learn_target(self, y: np.ndarray) -> int:
        raise NotImplementedError

    def _labels(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _finish(self, output: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class BoostedClassifier(ClassifierMixin, Booster):
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._finish(self._raw(X))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _learn_target(self, y: np.ndarray) -> int:
        self.classes_ = np.unique(y)
        return len(self.classes_)

    def _labels(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.classes_, y)

    def _finish(self, output: np.ndarray) -> np.ndarray:
        return np.column_stack([1 - output, output]) if output.ndim == 1 else output


class BoostedRegressor(RegressorMixin, Booster):
    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._finish(self._raw(X))

    def _learn_target(self, y: np.ndarray) -> int:
        # The libraries hold labels as float32, and their defaults assume values of about one.
        self.mean_, self.scale_ = float(y.mean()), float(y.std()) or 1.0
        return 0

    def _labels(self, y: np.ndarray) -> np.ndarray:
        return (y - self.mean_) / self.scale_

    def _finish(self, output: np.ndarray) -> np.ndarray:
        return output.astype(np.float64) * self.scale_ + self.mean_
