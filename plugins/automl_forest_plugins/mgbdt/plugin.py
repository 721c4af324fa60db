"""Describes the ``mgbdt`` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Params, Problem, Stage

if TYPE_CHECKING:
    from optuna import Trial

HOME = "automl_forest_plugins.mgbdt"
N_FOLDS = 5


def space(trial: Trial) -> Params:
    """One or two hidden layers, and how far to train them."""
    return {
        "hidden": [trial.suggest_int("width", 4, 32, log=True)] * trial.suggest_int("layers", 1, 2),
        "epochs": trial.suggest_int("epochs", 5, 30, log=True),
        "max_depth": trial.suggest_int("max_depth", 3, 6),
        "noise": trial.suggest_float("noise", 0.1, 0.6, log=True),
    }


def cost(problem: Problem, params: Params) -> float:
    """Each fold boosts a forward map for every layer, and an inverse for every layer but the first."""
    widths, epochs = [problem.n_features, *params.get("hidden", (8,))], params.get("epochs", 10)
    inputs = widths[:-1] + widths[2:]
    rounds, depth = params.get("rounds", 5), params.get("max_depth", 5)
    growing = sum(1e-3 + n * (2e-5 * 2**depth + 6e-9 * depth * problem.n_rows) * rounds / 5 for n in inputs)
    revisiting = 4 * (len(widths) - 2) * problem.n_rows * 1e-8 * rounds * epochs / 2
    return (N_FOLDS * epochs + 1) * (growing + revisiting)


def too_slow(problem: Problem) -> str | None:
    """On tables it seldom helps, so only a search with time to spare tries it unasked."""
    is_slow = problem.seconds is not None and cost(problem, {}) > problem.seconds / 10
    return "it would take too much of the time" if is_slow else None


@hookimpl
def stages() -> list[Stage]:
    transformer = f"{HOME}.features:MGBDTFeatures"
    return [
        Stage(
            "mgbdt", transformer=transformer, form="codes", supervised=True, space=space, cost=cost, unsuitable=too_slow
        )
    ]


@hookimpl
def stored_types() -> dict[str, str]:
    return {
        "mgbdt.classifier": f"{HOME}.estimators:MGBDTClassifier",
        "mgbdt.regressor": f"{HOME}.estimators:MGBDTRegressor",
        "mgbdt.autoencoder": f"{HOME}.estimators:MGBDTAutoencoder",
        "mgbdt.features": f"{HOME}.features:MGBDTFeatures",
        "mgbdt.stack": f"{HOME}.stack:Stack",
        "mgbdt.linear_head": f"{HOME}.stack:LinearHead",
        "mgbdt.tree_map": f"{HOME}.tree_map:TreeMap",
    }


@hookimpl
def onnx_converters() -> dict[str, str]:
    return {f"{HOME}.features:MGBDTFeatures": f"{HOME}.onnx:features"}
