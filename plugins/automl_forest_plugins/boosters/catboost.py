"""Trains with CatBoost. It cannot be stepped, so a callback stops it and the monitor sees the rounds afterwards."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import catboost
import numpy as np

from automl_forest.contract.monitor import Monitor

from .estimators import CatBoostClassifier as CatBoostClassifier
from .estimators import CatBoostRegressor as CatBoostRegressor
from .parameters import Names
from .stopping import Plateau
from .training import ROUNDS_PER_REPORT, Training

NAMES = Names("iterations", "od_wait", "random_seed", "thread_count", "loss_function")
ALIASES = {
    "learning_rate": ["eta"],
    "border_count": ["max_bin"],
    "random_seed": ["random_state"],
    "iterations": ["n_estimators", "num_boost_round", "num_trees"],
    "od_wait": ["early_stopping_rounds"],
    "loss_function": ["objective"],
}
"""For the parameters that we set. CatBoost sorts out the others, and refuses a name that it does not know."""
DEFAULTS = {
    "boosting_type": "Plain",
    "border_count": 128,
    "leaf_estimation_iterations": 1,
    "one_hot_max_size": 16,
    "max_ctr_complexity": 1,
    "allow_writing_files": False,
}
BOOTSTRAPS = {"mvs_reg": "MVS", "bagging_temperature": "Bayesian", "subsample": "Bernoulli"}
"""Options that need the rows to be sampled, each with a way of sampling that takes it."""
HIGHEST_POWER = 1.99
"""CatBoost has no gamma loss, but this is next to it."""
LOGGING = {"verbose", "verbose_eval", "silent", "logging_level"}
OWN_STOPPING = {"eval_metric", "od_type", "od_pval"}
"""Options that ask for CatBoost's overfitting detector."""
LOG_LINK_LOSSES = {"Poisson", "Tweedie", "LogLinQuantile"}
LOSSES_WITH_HINTS = {"RMSE", "Logloss", "MultiClass"}
LOSSES_PER_PATIENCE = 5
TRAINING_SHARE = 0.92
"""Of the time. The rest is for showing the monitor the rounds."""


def train(training: Training) -> bytes:
    """The fitted model in CatBoost's binary format."""
    monitor, booster = training.monitor, catboost.CatBoost(_params(training))
    rows = pool(training.X, training.categorical, training.labels, training.weight)
    if monitor is None:
        booster.fit(rows)
    else:
        _fit_watched(booster, rows, training, monitor)
    with tempfile.TemporaryDirectory() as folder:
        booster.save_model(path := Path(folder) / "model")
        return path.read_bytes()


def predictor(model: bytes, categorical: np.ndarray, has_classes: bool) -> Callable[[np.ndarray], np.ndarray]:
    """CatBoost's own ``predict``."""
    booster = catboost.CatBoost().load_model(blob=model)
    kind = output_kind(booster, has_classes)
    return lambda X: booster.predict(pool(X, categorical), kind, thread_count=1)


def _params(training: Training) -> dict[str, Any]:
    """Our defaults, without those that CatBoost would refuse beside the user's options."""
    given = training.params
    params: dict[str, Any] = DEFAULTS | {"loss_function": _loss(training), "iterations": training.n_rounds}
    params["bootstrap_type"] = next((kind for name, kind in BOOTSTRAPS.items() if name in given), "No")
    if LOGGING.isdisjoint(given):
        params["verbose"] = False
    if training.monotone is not None:
        # The pool has the numbers first. Left to itself, CatBoost would now shrink the earlier trees in every round.
        params |= {"monotone_constraints": training.monotone[~training.categorical].tolist(), "model_shrink_rate": 0}
    if training.monitor and training.monitor.last_step:
        params["iterations"] = training.monitor.last_step
    if training.monitor and not training.monitor.last_step and OWN_STOPPING & given.keys():
        params["od_wait"] = int(training.patience)
    elif LOGGING.isdisjoint(given):
        # Each call of a callback copies all the losses so far, so there are few, and none of the training rows.
        params["metric_period"] = max(ROUNDS_PER_REPORT, int(training.patience / LOSSES_PER_PATIENCE))
        if params["loss_function"] in LOSSES_WITH_HINTS:
            params["loss_function"] += ":hints=skip_train~true"
    return params | given


def _loss(training: Training) -> str:
    if training.n_classes:
        return "Logloss" if training.n_classes == 2 else "MultiClass"
    if training.power is not None:
        return "Poisson" if training.power == 1 else f"Tweedie:variance_power={min(training.power, HIGHEST_POWER)}"
    return "RMSE" if training.quantile is None else f"Quantile:alpha={training.quantile}"


def _fit_watched(booster: catboost.CatBoost, rows: catboost.Pool, training: Training, monitor: Monitor) -> None:
    watched = pool(monitor.X, training.categorical, training.watched_labels)
    stopper = _Stopper(monitor, training.plateau(), loss_name(booster.get_param("loss_function")))
    booster.fit(rows, eval_set=None if monitor.last_step else watched, use_best_model=False, callbacks=[stopper])
    period = monitor.last_step or training.report_period(booster.tree_count_)
    kind = output_kind(booster, training.n_classes > 0)
    stages = booster.staged_predict(watched, kind, eval_period=period, thread_count=1)
    for count, output in enumerate(stages, 1):
        monitor.report(min(count * period, booster.tree_count_), training.finish(output))
    _truncate(booster, monitor.best_step or booster.tree_count_)


def _truncate(booster: catboost.CatBoost, n_trees: int) -> None:
    """``shrink`` refuses to keep more trees than the model has splits, so then the later leaves are set to zero."""
    n_leaves = booster.get_tree_leaf_counts()
    if n_trees <= np.log2(n_leaves).sum():
        booster.shrink(n_trees)
    else:
        values = booster.get_leaf_values().reshape(n_leaves.sum(), -1)
        values[n_leaves[:n_trees].sum() :] = 0
        booster.set_leaf_values(values.ravel())


@dataclass
class _Stopper:
    """A callback that ends training when time is up, or CatBoost's loss on the watched rows has stalled."""

    monitor: Monitor
    plateau: Plateau
    loss_name: str

    def after_iteration(self, progress: Any) -> bool:
        for metric, losses in progress.metrics.get("validation", {}).items():
            if loss_name(metric) == self.loss_name and self.plateau.reached(progress.iteration, losses[-1]):
                return False
        return self.monitor.time_used < TRAINING_SHARE


def loss_name(loss: object) -> str:
    """Without its parameters, which CatBoost respells."""
    return str(loss).partition(":")[0]


def output_kind(booster: catboost.CatBoost, has_classes: bool) -> str:
    if has_classes:
        return "Probability"
    return "Exponent" if loss_name(booster.get_all_params()["loss_function"]) in LOG_LINK_LOSSES else "RawFormulaVal"


def pool(
    X: np.ndarray, categorical: np.ndarray, labels: np.ndarray | None = None, weight: np.ndarray | None = None
) -> catboost.Pool:
    """The numbers, then the categories as text, with -1 for a gap."""
    numbers, categories = np.array(X[:, ~categorical], np.float32, order="C"), None
    if categorical.any():
        codes, positions = np.unique(np.nan_to_num(X[:, categorical], nan=-1), return_inverse=True)
        categories = np.array([b"%d" % code for code in codes], object)[positions.reshape(len(X), -1)]
    features = catboost.FeaturesData(numbers if numbers.size else None, categories)
    return catboost.Pool(features, labels, weight=weight, thread_count=1)
