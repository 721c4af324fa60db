"""Describes the boosters: their spaces, their costs and the configurations to start from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Learner, Params, Problem, Start

if TYPE_CHECKING:
    from optuna import Trial

PACKAGE = "automl_forest_plugins.boosters"
CLASSES = {"lightgbm": "LightGBM", "xgboost": "XGBoost", "catboost": "CatBoost"}
FEATURES = ("target_encoding", "arithmetic")
STAGED_WIDTH = 20
SMALL = 4_000
FEW_CLASSES = 6
LOWEST_RATE, HIGHEST_RATE = 0.004, 0.25
RoundCost = Callable[[Problem, Params], float]


def _trees_per_round(problem: Problem) -> int:
    return problem.n_outputs if problem.n_outputs > 2 or problem.task == "regression" else 1


def _lightgbm_round(problem: Problem, params: Params) -> float:
    leaves = min(params.get("num_leaves", 31), problem.n_rows / params.get("min_data_in_leaf", 20))
    width = problem.n_features * params.get("feature_fraction", 1)
    return _trees_per_round(problem) * (problem.n_rows * (3e-8 + 2.5e-9 * width) + leaves * (4e-6 + 1.2e-6 * width))


def _xgboost_round(problem: Problem, params: Params) -> float:
    leaves = min(2 ** params.get("max_depth", 6) / 2, problem.n_rows / 20)
    width = problem.n_features
    return _trees_per_round(problem) * (1e-4 + problem.n_rows * (5e-8 + 1.5e-9 * width) + leaves * 8e-7 * width)


def _catboost_round(problem: Problem, params: Params) -> float:
    depth = params.get("depth", 6)
    counted = sum(levels > 16 for levels in problem.levels) * params.get("max_ctr_complexity", 1) ** 2
    width = (problem.n_features + 12 * counted) * params.get("rsm", 1)
    return (
        1.5
        * _trees_per_round(problem)
        * (4e-4 + problem.n_rows * (5e-8 + 6e-10 * depth * width) + 2**depth * 6e-7 * width)
    )


def _shrinkage_needed(problem: Problem) -> float:
    """About what the learning rate times the rounds comes to when training stops."""
    return min(8 + problem.n_rows / 1500, 40) * (1.5 if problem.task == "regression" else 1)


def _cost(round_cost: RoundCost) -> RoundCost:
    return lambda problem, params: (
        0.02 + round_cost(problem, params) * _shrinkage_needed(problem) / params.get("learning_rate", 0.06)
    )


def _resize(problem: Problem, params: Params, factor: float) -> Params:
    """At a lower rate, early stopping comes that much later."""
    rate = params.get("learning_rate", 0.06) / factor
    return {**params, "learning_rate": round(min(max(rate, LOWEST_RATE), HIGHEST_RATE), 4)}


def _start(
    problem: Problem, round_cost: RoundCost, promise: float, stages: tuple[str, ...] = (), **params: Any
) -> Start:
    """Raise the learning rate as far as it takes to finish in the time for one fit, or lower it with time to spare."""
    if problem.seconds is not None:
        widened = replace(problem, n_features=problem.n_features + STAGED_WIDTH * len(set(stages) & set(FEATURES)))
        needed = _shrinkage_needed(problem) * round_cost(widened, params) / problem.seconds
        usual = params["learning_rate"]
        params["learning_rate"] = round(min(max(needed, min(usual, 8 * needed), usual / 2), 0.25), 3)
    # With a tree for each class in each round, many classes make boosting slow and seldom best.
    return Start(params, stages, promise * min(1, FEW_CLASSES / problem.n_outputs))


def _lightgbm_portfolio(problem: Problem) -> list[Start]:
    small, values = problem.n_rows < SMALL, problem.task == "regression"
    start = partial(
        _start,
        problem,
        _lightgbm_round,
        learning_rate=0.04,
        cat_smooth=20.0,
        min_data_per_group=20,
        max_cat_to_onehot=8,
        bagging_fraction=0.7 if small else 1.0,
        lambda_l2=0.1,
        extra_trees=False,
    )
    leaves = 8 if small else 32 if values else 24
    return [
        start(1.0, FEATURES, num_leaves=leaves, min_data_in_leaf=10, feature_fraction=0.35, lambda_l2=1.0),
        start(
            0.8,
            FEATURES,
            num_leaves=2 * leaves,
            min_data_in_leaf=5,
            feature_fraction=0.5,
            lambda_l2=1.0,
            extra_trees=True,
        ),
        start(0.6, ("arithmetic", "log_target"), num_leaves=leaves, min_data_in_leaf=10, feature_fraction=0.4),
        start(0.35, (), num_leaves=leaves // 2, min_data_in_leaf=20, feature_fraction=0.3, max_bin=1023),
        Start({"learning_rate": 0.05, "num_leaves": 31, "min_data_in_leaf": 40, "extra_trees": True}, residual=True),
    ]


def _xgboost_portfolio(problem: Problem) -> list[Start]:
    small, values = problem.n_rows < SMALL, problem.task == "regression"
    start = partial(
        _start,
        problem,
        _xgboost_round,
        subsample=0.75,
        max_cat_to_onehot=64,
        min_child_weight=1.0,
        reg_lambda=1.0,
        colsample_bylevel=1.0,
    )
    return [
        start(0.45, (), learning_rate=0.05, max_depth=4 if small else 8 if values else 6, colsample_bylevel=0.6),
        start(
            0.45,
            ("target_encoding", "log_target"),
            learning_rate=0.08,
            max_depth=2 if small else 4,
            colsample_bytree=0.5,
        ),
    ]


def _catboost_portfolio(problem: Problem) -> list[Start]:
    small = problem.n_rows < SMALL
    start = partial(
        _start, problem, _catboost_round, rsm=0.35, l2_leaf_reg=3.0, random_strength=1.0, max_ctr_complexity=1
    )
    return [
        start(0.65 if small else 0.5, ("arithmetic",), learning_rate=0.06, depth=5 if small else 7),
        start(0.25, ("log_target",), learning_rate=0.04, depth=4 if small else 8, max_ctr_complexity=3),
    ]


def _rate(trial: Trial) -> dict[str, float]:
    return {"learning_rate": trial.suggest_float("learning_rate", 0.015, 0.25, log=True)}


def _lightgbm_space(trial: Trial) -> Params:
    return _rate(trial) | {
        "num_leaves": trial.suggest_int("num_leaves", 3, 200, log=True),
        "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 2, 80, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.15, 1),
        "bagging_fraction": trial.suggest_float("bagging_fraction", 0.5, 1),
        "lambda_l2": trial.suggest_float("lambda_l2", 0.01, 30, log=True),
        "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
        "cat_smooth": trial.suggest_float("cat_smooth", 1, 100, log=True),
        "max_cat_to_onehot": trial.suggest_int("max_cat_to_onehot", 4, 100, log=True),
    }


def _xgboost_space(trial: Trial) -> Params:
    return _rate(trial) | {
        "max_depth": trial.suggest_int("max_depth", 2, 10),
        "min_child_weight": trial.suggest_float("min_child_weight", 0.05, 20, log=True),
        "subsample": trial.suggest_float("subsample", 0.5, 1),
        "colsample_bylevel": trial.suggest_float("colsample_bylevel", 0.2, 1),
        "reg_lambda": trial.suggest_float("reg_lambda", 0.05, 20, log=True),
        "max_cat_to_onehot": trial.suggest_int("max_cat_to_onehot", 4, 100, log=True),
    }


def _catboost_space(trial: Trial) -> Params:
    return _rate(trial) | {
        "depth": trial.suggest_int("depth", 3, 9),
        "l2_leaf_reg": trial.suggest_float("l2_leaf_reg", 0.5, 20, log=True),
        "rsm": trial.suggest_float("rsm", 0.15, 1),
        "random_strength": trial.suggest_float("random_strength", 0.1, 5, log=True),
        "max_ctr_complexity": trial.suggest_int("max_ctr_complexity", 1, 3),
    }


def _keeps_monotone(problem: Problem) -> bool:
    """For a quantile, LightGBM and XGBoost fit each leaf anew, without the constraints."""
    return problem.quantile is None


def _builder(name: str, role: str) -> str:
    """Through the module that imports the library, so that the engine loads it before any fit is timed."""
    return f"{PACKAGE}.{name}:{CLASSES[name]}{role}"


@hookimpl
def learners() -> list[Learner]:
    return [
        Learner(
            name,
            classifier=_builder(name, "Classifier"),
            regressor=_builder(name, "Regressor"),
            form="codes",
            space=space,
            portfolio=portfolio,
            cost=_cost(round_cost),
            resize=_resize,
            keeps_monotone=name == "catboost" or _keeps_monotone,
        )
        for name, space, portfolio, round_cost in [
            ("lightgbm", _lightgbm_space, _lightgbm_portfolio, _lightgbm_round),
            ("xgboost", _xgboost_space, _xgboost_portfolio, _xgboost_round),
            ("catboost", _catboost_space, _catboost_portfolio, _catboost_round),
        ]
    ]


@hookimpl
def stored_types() -> dict[str, str]:
    return {
        f"boosters.{name}_{role.lower()}": f"{PACKAGE}.estimators:{CLASSES[name]}{role}"
        for name in CLASSES
        for role in ("Classifier", "Regressor")
    }
