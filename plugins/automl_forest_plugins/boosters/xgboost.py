"""XGBoost."""

import zlib
from typing import Any

import numpy as np
import xgboost

from automl_forest_plugins.boosters.base import BoostedClassifier, BoostedRegressor, Booster, Training

DEFAULTS = {"nthread": 1, "verbosity": 0, "disable_default_eval_metric": True}


class _XGBoost(Booster):
    def _train(self, training: Training) -> bytes:
        params = DEFAULTS | _objective(training) | self.options
        params |= {"eta": self.learning_rate, "seed": self.random_state or 0}
        kinds: Any = {
            "feature_types": np.where(self.categorical_, "c", "q").tolist(),
            "enable_categorical": True,
            "nthread": 1,
        }
        rows = xgboost.QuantileDMatrix(
            training.X, training.labels, weight=training.weight, max_bin=params.get("max_bin", 256), **kinds
        )
        watched = [xgboost.DMatrix(training.monitor.X, training.watched_labels, **kinds)] if training.monitor else []
        booster = xgboost.Booster(params, [rows, *watched])
        n_rounds = self._boost(
            training, lambda at: booster.update(rows, at), lambda: booster.predict(watched[0], validate_features=False)
        )
        return zlib.compress(booster[:n_rounds].save_raw("ubj"), 1)

    def _restore(self, model: bytes) -> xgboost.Booster:
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(zlib.decompress(model)))

    def _raw(self, X: np.ndarray) -> np.ndarray:
        return self._booster.inplace_predict(X, validate_features=False)


def _objective(training: Training) -> dict[str, Any]:
    if training.n_classes > 2:
        return {"objective": "multi:softprob", "num_class": training.n_classes}
    if training.quantile is not None:
        return {"objective": "reg:quantileerror", "quantile_alpha": training.quantile}
    return {"objective": "binary:logistic" if training.n_classes else "reg:squarederror"}


class XGBoostClassifier(_XGBoost, BoostedClassifier):
    """XGBoost for classes."""


class XGBoostRegressor(_XGBoost, BoostedRegressor):
    """XGBoost for values."""
