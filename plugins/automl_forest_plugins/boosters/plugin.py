"""Describes the boosters: their spaces, their costs and the configurations to start from."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Learner, Params, Problem, Start

if TYPE_CHECKING:
    from optuna import Trial

PACKAGE = "automl_forest_plugins.boosters"
CLASSES = {"lightgbm": "LightGBM", "xgboost": "XGBoost", "catboost": "CatBoost"}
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
            portfolio=lambda _: [Start(promise=0.02)],
            cost=_cost(round_cost),
            resize=_resize,
            keeps_monotone=name == "catboost" or _keeps_monotone,
        )
        for name, space, round_cost in [
            ("lightgbm", _lightgbm_space, _lightgbm_round),
            ("xgboost", _xgboost_space, _xgboost_round),
            ("catboost", _catboost_space, _catboost_round),
        ]
    ]


@hookimpl
def stored_types() -> dict[str, str]:
    return {
        f"boosters.{name}_{role.lower()}": f"{PACKAGE}.estimators:{CLASSES[name]}{role}"
        for name in CLASSES
        for role in ("Classifier", "Regressor")
    }


@hookimpl
def onnx_converters() -> dict[str, str]:
    return {f"{PACKAGE}.estimators:Booster": f"{PACKAGE}.onnx:booster"}
