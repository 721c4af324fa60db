"""Trains with LightGBM, a round at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import lightgbm
import numpy as np

from .estimators import LightGBMClassifier as LightGBMClassifier
from .estimators import LightGBMRegressor as LightGBMRegressor
from .parameters import Names, refuse_unknown
from .training import Training

NAMES = Names("num_iterations", "early_stopping_round", "seed", "num_threads", "objective")
ALIASES = lightgbm.basic._ConfigAliases._get_all_param_aliases()
"""Every parameter, with all of its names. No public function lists them."""
DEFAULTS = {"metric": "None", "verbosity": -1, "bagging_freq": 1}


def train(training: Training) -> bytes:
    """The fitted model as LightGBM's text."""
    refuse_unknown(training.params, {name for names in ALIASES.values() for name in names}, "LightGBM")
    params = DEFAULTS | _objective(training) | training.params
    if training.monotone is not None:
        params["monotone_constraints"] = training.monotone.tolist()
    # Left to choose, LightGBM times both layouts, and one seed would not give one result.
    params.setdefault("force_col_wise", not params.get("force_row_wise"))
    categories, cache = np.flatnonzero(training.categorical).tolist(), training.cache
    if "rows" not in cache:
        cache["rows"] = lightgbm.Dataset(
            training.X, weight=training.weight, categorical_feature=categories, params=params
        )
    rows = cache["rows"].set_label(training.labels)
    booster = lightgbm.Booster(params, rows)
    if training.monitor:
        if "watched" not in cache:  # Their labels are never read: the monitor works out the loss.
            cache["watched"] = rows.create_valid(training.monitor.X, training.watched_labels, params=rows.params)
        booster.add_valid(cache["watched"], "watched")
    n_rounds = training.boost(lambda _: booster.update(), lambda: _watch(booster))
    return booster.model_to_string(num_iteration=n_rounds).encode()


def predictor(model: bytes, categorical: np.ndarray, has_classes: bool) -> Callable[[np.ndarray], np.ndarray]:
    """LightGBM's own ``predict``."""
    booster: Any = lightgbm.Booster(model_str=model.decode())
    return partial(booster.predict, num_threads=1)


def _watch(booster: lightgbm.Booster) -> np.ndarray:
    """A custom metric is the public way to LightGBM's running predictions."""
    seen: list[np.ndarray] = []

    def look(predictions: np.ndarray, _: object) -> tuple[str, float, bool]:
        seen.append(predictions)
        return "none", 0.0, False

    booster.eval_valid(look)
    return seen[0]


def _objective(training: Training) -> dict[str, Any]:
    if training.n_classes > 2:
        return {"objective": "multiclass", "num_class": training.n_classes, "lambda_l2": 0.1}
    if training.power in (1, 2):
        return {"objective": "poisson" if training.power == 1 else "gamma"}
    if training.power is not None:
        return {"objective": "tweedie", "tweedie_variance_power": training.power}
    if training.quantile is not None:
        return {"objective": "quantile", "alpha": training.quantile}
    return {"objective": "binary" if training.n_classes else "regression"}
