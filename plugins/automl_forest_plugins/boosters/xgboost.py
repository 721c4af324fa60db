"""Trains with XGBoost, a round at a time."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xgboost

from .estimators import XGBoostClassifier as XGBoostClassifier
from .estimators import XGBoostRegressor as XGBoostRegressor
from .parameters import Names, refuse_unknown
from .training import Training

NAMES = Names("num_boost_round", "early_stopping_rounds", "seed", "nthread", "objective")
ALIASES = {
    "learning_rate": ["eta"],
    "gamma": ["min_split_loss"],
    "reg_alpha": ["alpha"],
    "reg_lambda": ["lambda"],
    "seed": ["random_state"],
    "num_boost_round": ["num_round"],
}
DEFAULTS = {"verbosity": 0, "disable_default_eval_metric": True}


def train(training: Training) -> bytes:
    """The fitted model as XGBoost's UBJSON."""
    params = DEFAULTS | _objective(training) | training.params
    if training.monotone is not None:
        params["monotone_constraints"] = tuple(training.monotone.tolist())
    kinds: dict[str, Any] = {"nthread": params["nthread"]}
    if training.categorical.any():  # XGBoost reads these types anew in every round.
        kinds |= {"feature_types": np.where(training.categorical, "c", "q").tolist(), "enable_categorical": True}
    matrix: Any = partial(xgboost.QuantileDMatrix, max_bin=params.get("max_bin", 256))
    if params.get("tree_method") in ("exact", "approx"):  # These cannot read binned rows.
        matrix = xgboost.DMatrix
    if "rows" not in training.cache:
        training.cache["rows"] = matrix(training.X, weight=training.weight, **kinds)
    rows = training.cache["rows"]
    rows.set_label(training.labels)
    watched = [xgboost.DMatrix(training.monitor.X, training.watched_labels, **kinds)] if training.monitor else []
    booster = xgboost.Booster(params, [rows, *watched])
    refuse_unknown(training.params, _parameters(booster), "XGBoost")
    n_rounds = training.boost(
        lambda at: booster.update(rows, at), lambda: booster.predict(watched[0], validate_features=False)
    )
    return bytes(booster[:n_rounds].save_raw("ubj"))


def predictor(model: bytes, categorical: np.ndarray, has_classes: bool) -> Callable[[np.ndarray], np.ndarray]:
    """XGBoost's own ``predict``."""
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(model))
    return partial(booster.inplace_predict, validate_features=False)


def _parameters(booster: xgboost.Booster) -> set[str]:
    """The names that XGBoost takes everywhere, and those that this booster and its objective add."""
    configured = re.findall(r'"(\w+)":"', booster.save_config())
    return {*xgboost.XGBModel().get_xgb_params(), *xgboost.get_config(), *configured}


def _objective(training: Training) -> dict[str, Any]:
    if training.n_classes > 2:
        return {"objective": "multi:softprob", "num_class": training.n_classes}
    if training.power in (1, 2):
        return {"objective": "count:poisson" if training.power == 1 else "reg:gamma"}
    if training.power is not None:
        return {"objective": "reg:tweedie", "tweedie_variance_power": training.power}
    if training.quantile is not None:
        return {"objective": "reg:quantileerror", "quantile_alpha": training.quantile}
    return {"objective": "binary:logistic" if training.n_classes else "reg:squarederror"}
