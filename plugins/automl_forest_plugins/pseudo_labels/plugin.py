"""Describes the ``pseudo_labels`` learner.

As a learner it is fitted inside each fold, so no held-out label can reach the guesses that it trains on.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Learner, Params, Problem, Start

if TYPE_CHECKING:
    from optuna import Trial

HOME = "automl_forest_plugins.pseudo_labels.estimator:PseudoLabelClassifier"
MOST_ROWS = 50_000
BASES: dict[str, tuple[str, Params]] = {
    "extra_trees": ("automl_forest_plugins.forests.estimators:ExtraTreesClassifier", {}),
    "lightgbm": ("automl_forest_plugins.boosters.lightgbm:LightGBMClassifier", {"n_estimators": 100}),
    "mlp": ("automl_forest_plugins.mlp.estimators:MLPClassifier", {"width": 64, "epochs": 15, "frequency": 0.0}),
}


def space(trial: Trial) -> Params:
    return {
        "base": trial.suggest_categorical("base", list(BASES)),
        "share": trial.suggest_float("share", 0.2, 1.0),
        "rounds": trial.suggest_int("rounds", 1, 4),
    }


def cost(problem: Problem, params: Params) -> float:
    n_fits, n_features = params.get("rounds", 2) + 1, problem.n_features
    n_rows = problem.n_rows + min(problem.n_unlabeled, MOST_ROWS) * params.get("share", 0.7) / 2
    per_row = {
        "lightgbm": 1e-6 * (n_features + 10) * (problem.n_outputs if problem.task == "multiclass" else 1),
        "mlp": 1e-7 * (n_features + 500),
    }.get(params.get("base", ""), 2e-6 * (n_features**0.5 + 2))
    return n_fits * (0.02 + n_rows * per_row)


@hookimpl
def learners() -> list[Learner]:
    return [
        Learner(
            "pseudo_labels",
            classifier=HOME,
            form="codes",
            space=space,
            cost=cost,
            portfolio=lambda problem: [Start({"base": name}, promise=0.3) for name in BASES],
            unsuitable=lambda problem: None if problem.n_unlabeled else "there are no unlabelled rows",
        )
    ]


@hookimpl
def stored_types() -> dict[str, str]:
    return {"pseudo_labels.classifier": HOME}
