"""CatBoost."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import catboost
import numpy as np

from automl_forest.contract.monitor import Monitor
from automl_forest_plugins.boosters.base import (
    ROUNDS_PER_REPORT,
    BoostedClassifier,
    BoostedRegressor,
    Booster,
    Training,
)

DEFAULTS = {
    "boosting_type": "Plain",
    "bootstrap_type": "No",
    "border_count": 128,
    "leaf_estimation_iterations": 1,
    "one_hot_max_size": 16,
    "max_ctr_complexity": 1,
    "thread_count": 1,
    "allow_writing_files": False,
    "verbose": False,
}


class _CatBoost(Booster):
    """CatBoost cannot be stepped, so it stops by itself and the monitor is shown the rounds afterwards."""

    def _train(self, training: Training) -> bytes:
        monitor = training.monitor
        params = DEFAULTS | {"loss_function": _loss(training)} | self.options
        params |= {
            "learning_rate": self.learning_rate,
            "random_seed": self.random_state or 0,
            "iterations": training.n_rounds,
        }
        booster = catboost.CatBoost(params)
        rows = self._pool(training.X, training.labels, training.weight)
        if monitor is None:
            booster.fit(rows)
        else:
            watched = self._pool(monitor.X, training.watched_labels)
            if monitor.last_step:
                booster.set_params(iterations=monitor.last_step)
            stopping: dict[str, Any] = (
                {}
                if monitor.last_step
                else {"eval_set": watched, "early_stopping_rounds": int(self._patience), "use_best_model": False}
            )
            booster.fit(rows, callbacks=[_Clock(monitor)], **stopping)
            stages = booster.staged_predict(watched, self._output_kind, eval_period=ROUNDS_PER_REPORT, thread_count=1)
            for count, output in enumerate(stages, 1):
                monitor.report(min(count * ROUNDS_PER_REPORT, booster.tree_count_), self._finish(output))
            booster.shrink(monitor.best_step)
        with tempfile.TemporaryDirectory() as folder:
            booster.save_model(path := Path(folder) / "model")
            return path.read_bytes()

    def _restore(self, model: bytes) -> catboost.CatBoost:
        return catboost.CatBoost().load_model(blob=model)

    def _raw(self, X: np.ndarray) -> np.ndarray:
        return self._booster.predict(self._pool(X), self._output_kind, thread_count=1)

    @property
    def _output_kind(self) -> str:
        return "Probability" if hasattr(self, "classes_") else "RawFormulaVal"

    def _pool(self, X: np.ndarray, labels: np.ndarray | None = None, weight: np.ndarray | None = None) -> catboost.Pool:
        numbers, categories = np.array(X[:, ~self.categorical_], np.float32, order="C"), None
        if self.categorical_.any():
            codes, positions = np.unique(np.nan_to_num(X[:, self.categorical_], nan=-1), return_inverse=True)
            categories = np.array([b"%d" % code for code in codes], object)[positions.reshape(len(X), -1)]
        features = catboost.FeaturesData(numbers if numbers.size else None, categories)
        return catboost.Pool(features, labels, weight=weight, thread_count=1)


@dataclass
class _Clock:
    monitor: Monitor

    def after_iteration(self, _: object) -> bool:
        return self.monitor.time_used < 0.92  # The rest is for showing the monitor the rounds.


def _loss(training: Training) -> str:
    if training.n_classes:
        return "Logloss" if training.n_classes == 2 else "MultiClass"
    return "RMSE" if training.quantile is None else f"Quantile:alpha={training.quantile}"


class CatBoostClassifier(_CatBoost, BoostedClassifier):
    """CatBoost for classes."""


class CatBoostRegressor(_CatBoost, BoostedRegressor):
    """CatBoost for values."""
