"""Registers the ``eforest`` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Params, Problem, Stage

if TYPE_CHECKING:
    from optuna import Trial

PACKAGE = "automl_forest_plugins.eforest"


def space(trial: Trial) -> Params:
    return {
        "supervised": trial.suggest_categorical("supervised", [False, True]),
        "min_samples_leaf": trial.suggest_float("min_samples_leaf", 0.01, 0.15, log=True),
        "n_components": trial.suggest_int("n_components", 16, 128, log=True),
    }


def is_supervised(params: Params) -> bool:
    return bool(params.get("supervised"))


def cost(problem: Problem, params: Params) -> float:
    """Fitted to timings. A supervised stage grows a forest for each of five folds."""
    size = (params.get("n_components", 64) / 64) ** 1.6
    n_grown = min(problem.n_rows, 5000)
    growing = 0.005 + 1e-4 * problem.n_features + n_grown * (2e-6 + 4e-8 * problem.n_features)
    if is_supervised(params):
        growing = 4 * growing + 5e-6 * n_grown * problem.n_features**0.5
    return growing + size * (0.007 + 3.5e-6 * problem.n_rows)


@hookimpl
def stages() -> list[Stage]:
    transformer = f"{PACKAGE}.embedding:EForestEmbedding"
    return [Stage("eforest", transformer=transformer, form="codes", supervised=is_supervised, space=space, cost=cost)]


@hookimpl
def stored_types() -> dict[str, str]:
    return {
        "eforest.eforest": f"{PACKAGE}.estimator:EForest",
        "eforest.embedding": f"{PACKAGE}.embedding:EForestEmbedding",
        "eforest.decoder": f"{PACKAGE}.decoder:Decoder",
    }


@hookimpl
def onnx_converters() -> dict[str, str]:
    return {f"{PACKAGE}.embedding:EForestEmbedding": f"{PACKAGE}.onnx:embedding"}
