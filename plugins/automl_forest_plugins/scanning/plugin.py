"""Registers the ``scanning`` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Params, Problem, Stage

if TYPE_CHECKING:
    from optuna import Trial

PACKAGE = "automl_forest_plugins.scanning"


def space(trial: Trial) -> Params:
    return {"min_samples_leaf": trial.suggest_int("min_samples_leaf", 3, 30, log=True)}


def cost(problem: Problem, params: Params) -> float:
    """Fitted to timings of the default windows with five folds, which give a row a few hundred patches."""
    n_patches = problem.n_rows * min(100, problem.n_features)
    per_patch = 1e-7 * (4 + problem.n_outputs**0.5) * params.get("n_estimators", 16)
    return 0.05 + 15 * min(n_patches, params.get("max_patches", 500_000)) * per_patch + n_patches * per_patch


@hookimpl
def stages() -> list[Stage]:
    return [
        Stage(
            "scanning",
            transformer=f"{PACKAGE}.estimator:MultiGrainedScanning",
            form="codes",  # Scaling each column by itself would make a pattern depend on where it is.
            supervised=True,
            replaces_input=True,
            needs_every_column=True,
            space=space,
            cost=cost,
            unsuitable=lambda problem: "it needs a shape: pass MultiGrainedScanning(shape=...) in stages",
        )
    ]


@hookimpl
def stored_types() -> dict[str, str]:
    return {
        "scanning.multi_grained_scanning": f"{PACKAGE}.estimator:MultiGrainedScanning",
        "scanning.grain": f"{PACKAGE}.grain:Grain",
        "scanning.patch_forest": f"{PACKAGE}.patch_forest:PatchForest",
    }
