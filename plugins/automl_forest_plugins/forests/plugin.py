"""The forests as learners."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Learner, Params, Problem, Start

if TYPE_CHECKING:
    from optuna import Trial

PACKAGE = "automl_forest_plugins.forests"
MIN_SPLIT_SHARE = 4e-5
"""Splits no node with a smaller share of the rows. It bites from 50,000 rows, and bounds a tree's size."""
FEWEST_TREES, MOST_TREES = 40, 200
"""For each fold. Folds are averaged, so more would only add size. With fewer, a row may be in every bag."""
SECONDS_PER_VISIT = 1.5e-9
"""The time to try one feature on one row at one depth."""


@hookimpl
def learners() -> Iterable[Learner]:
    yield _learner("random_forest", "RandomForest", "sqrt", default_copies=2)
    yield _learner("extra_trees", "ExtraTrees", "sqrt", default_copies=2)
    yield _learner("completely_random", "CompletelyRandomForest", 1)


@hookimpl
def stored_types() -> Mapping[str, str]:
    return {
        "forests.random_forest_classifier": f"{PACKAGE}.estimators:RandomForestClassifier",
        "forests.random_forest_regressor": f"{PACKAGE}.estimators:RandomForestRegressor",
        "forests.extra_trees_classifier": f"{PACKAGE}.estimators:ExtraTreesClassifier",
        "forests.extra_trees_regressor": f"{PACKAGE}.estimators:ExtraTreesRegressor",
        "forests.completely_random_classifier": f"{PACKAGE}.estimators:CompletelyRandomForestClassifier",
        "forests.completely_random_regressor": f"{PACKAGE}.estimators:CompletelyRandomForestRegressor",
        "forests.unsupervised": f"{PACKAGE}.estimators:UnsupervisedForest",
        "forests.forest": f"{PACKAGE}.forest:Forest",
        "forests.binner": f"{PACKAGE}.binning:Binner",
    }


def _learner(name: str, kind: str, max_features: str | int, default_copies: int = 0) -> Learner:
    def space(trial: Trial) -> Params:
        params: dict[str, float] = {"min_samples_leaf": trial.suggest_int("min_samples_leaf", 1, 32, log=True)}
        if max_features != 1:
            params["max_features"] = trial.suggest_float("max_features", 0.05, 1.0, log=True)
        return params

    def cost(problem: Problem, params: Params) -> float:
        share = params.get("max_features", max_features)
        tried = share * problem.n_features if isinstance(share, float) else share
        if tried is None:
            tried = problem.n_features
        elif not isinstance(tried, int | float):
            tried = math.sqrt(problem.n_features)
        visits = params.get("n_estimators", 100) * problem.n_rows * math.log2(problem.n_rows + 1)
        return 0.01 + visits * (tried + 2) * SECONDS_PER_VISIT

    def portfolio(problem: Problem) -> list[Start]:
        # A cascade keeps the quick default, but a lone regression forest does better with more.
        wider = problem.task == "regression" and max_features != 1
        return [Start({"max_features": 0.5} if wider else {}, promise=0.02)]

    return Learner(
        name,
        classifier=f"{PACKAGE}.estimators:{kind}Classifier",
        regressor=f"{PACKAGE}.estimators:{kind}Regressor",
        defaults={"max_features": max_features, "min_samples_split": MIN_SPLIT_SHARE},
        form="codes",
        out_of_bag=True,
        space=space,
        cost=cost,
        portfolio=portfolio,
        resize=_resize,
        default_copies=default_copies,
        repeated=_repeated,
    )


def _repeated(problem: Problem) -> Params:
    """The vectors from below leave little to learn, so fewer, smaller trees do better. Many classes need them all."""
    if problem.task == "multiclass":
        return {}
    return {"n_estimators": 50, "min_samples_split": max(20, math.ceil(MIN_SPLIT_SHARE * problem.n_rows))}


def _resize(problem: Problem, params: Params, factor: float) -> Params:
    n_trees = round(params.get("n_estimators", 100) * factor)
    return {**params, "n_estimators": min(max(n_trees, FEWEST_TREES), MOST_TREES)}


@hookimpl
def onnx_converters() -> dict[str, str]:
    return {
        f"{PACKAGE}.base:ForestClassifier": f"{PACKAGE}.onnx:classifier",
        f"{PACKAGE}.base:ForestRegressor": f"{PACKAGE}.onnx:regressor",
    }
