"""Registers the ``sparse_coding`` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Params, Problem, Stage

if TYPE_CHECKING:
    from optuna import Trial

TRANSFORMER = "automl_forest_plugins.sparse_coding.estimator:SparseCoding"


def space(trial: Trial) -> Params:
    return {
        "n_atoms": trial.suggest_int("n_atoms", 16, 128, log=True),
        "alpha": trial.suggest_float("alpha", 0.2, 2.0, log=True),
        "lift": trial.suggest_float("lift", 0.0, 4.0),
    }


def cost(problem: Problem, params: Params) -> float:
    """Fitted to timings. A code costs about the square of its number of atoms in use."""
    n_atoms, alpha = params.get("n_atoms", 64), params.get("alpha", 0.5)
    width = problem.dense_width
    in_use = min(n_atoms, width) / (1 + 2 * alpha)
    per_row = 4e-9 * n_atoms * (8 + in_use + width / 20) + 4e-9 * in_use**2
    n_encoded = problem.n_rows + 15 * min(problem.n_rows, 1024)
    return 0.005 + n_encoded * per_row + 3e-9 * n_atoms**2 * (n_atoms + 10 * width)


@hookimpl
def stages() -> list[Stage]:
    return [Stage("sparse_coding", transformer=TRANSFORMER, space=space, cost=cost)]


@hookimpl
def stored_types() -> dict[str, str]:
    return {"sparse_coding.sparse_coding": TRANSFORMER}


@hookimpl
def onnx_converters() -> dict[str, str]:
    return {TRANSFORMER: "automl_forest_plugins.sparse_coding.onnx:sparse_coding"}
