"""Describes the ``ladder`` learner."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

from automl_forest.contract.hooks import hookimpl
from automl_forest.contract.specs import Learner, Params, Problem, Start

from .sizing import usual_hidden, usual_steps

if TYPE_CHECKING:
    from optuna import Trial

HOME = "automl_forest_plugins.ladder.estimator:LadderClassifier"
SECONDS_PER_LAYER, SECONDS_PER_UNIT, SECONDS_PER_WEIGHT = 2e-4, 3e-6, 3e-8
"""In one step of a hundred rows."""


def space(trial: Trial) -> Params:
    weight = trial.suggest_float("input_weight", 1, 2000, log=True)
    return {"noise": trial.suggest_float("noise", 0.05, 0.5, log=True), "denoising": [weight, weight / 100, 0.1]}


def step_seconds(problem: Problem, params: Params) -> float:
    n_inputs = problem.n_features + sum(min(levels, 32) for levels in problem.levels)
    widths = [n_inputs, *(params.get("hidden") or usual_hidden(n_inputs)), problem.n_outputs]
    n_weights = sum(low * high for low, high in pairwise(widths))
    return SECONDS_PER_LAYER * len(widths) + SECONDS_PER_UNIT * sum(widths) + SECONDS_PER_WEIGHT * n_weights


def cost(problem: Problem, params: Params) -> float:
    n_steps = params.get("steps") or usual_steps(problem.n_rows + problem.n_unlabeled, 100)
    # The clock shortens the schedule, though not below what is worth running.
    seconds = step_seconds(problem, params)
    return max(min(n_steps * seconds, problem.seconds or float("inf")), min(n_steps, 200) * seconds)


@hookimpl
def learners() -> list[Learner]:
    return [
        Learner(
            "ladder",
            classifier=HOME,
            space=space,
            cost=cost,
            portfolio=lambda problem: [Start(promise=0.7 if problem.n_unlabeled > 3 * problem.n_rows else 0.2)],
            unsuitable=lambda problem: None if problem.n_unlabeled else "there are no unlabelled rows",
        )
    ]


@hookimpl
def stored_types() -> dict[str, str]:
    return {"ladder.classifier": HOME}
