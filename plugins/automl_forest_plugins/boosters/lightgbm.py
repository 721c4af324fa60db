"""LightGBM."""

import zlib
from typing import Any

import lightgbm
import numpy as np

from automl_forest_plugins.boosters.base import BoostedClassifier, BoostedRegressor, Booster, Training

DEFAULTS = {"metric": "None", "verbosity": -1, "num_threads": 1, "force_col_wise": True, "bagging_freq": 1}


class _LightGBM(Booster):
    def _train(self, training: Training) -> bytes:
        params = DEFAULTS | _objective(training) | self.options
        params |= {"learning_rate": self.learning_rate, "seed": self.random_state or 0}
        categories = np.flatnonzero(self.categorical_).tolist()
        rows = lightgbm.Dataset(
            training.X, training.labels, weight=training.weight, categorical_feature=categories, params=params
        )
        booster = lightgbm.Booster(params, rows)
        if training.monitor:
            booster.add_valid(
                rows.create_valid(training.monitor.X, training.watched_labels, params=rows.params), "watched"
            )

        def watch() -> np.ndarray:
            # A custom metric is the public way to LightGBM's running predictions.
            seen: list[np.ndarray] = []

            def look(predictions: np.ndarray, _: object) -> tuple[str, float, bool]:
                seen.append(predictions)
                return "none", 0.0, False

            booster.eval_valid(look)
            return seen[0]

        n_rounds = self._boost(training, lambda _: booster.update(), watch)
        return zlib.compress(booster.model_to_string(num_iteration=n_rounds).encode(), 1)

    def _restore(self, model: bytes) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=zlib.decompress(model).decode())

    def _raw(self, X: np.ndarray) -> np.ndarray:
        return self._booster.predict(X, num_threads=1)


def _objective(training: Training) -> dict[str, Any]:
    if training.n_classes > 2:
        return {"objective": "multiclass", "num_class": training.n_classes, "lambda_l2": 0.1}
    if training.quantile is not None:
        return {"objective": "quantile", "alpha": training.quantile}
    return {"objective": "binary" if training.n_classes else "regression"}


class LightGBMClassifier(_LightGBM, BoostedClassifier):
    """LightGBM for classes."""


class LightGBMRegressor(_LightGBM, BoostedRegressor):
    """LightGBM for values."""
