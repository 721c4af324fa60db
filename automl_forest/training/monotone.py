"""Holds members to the monotone constraints.

A mean of monotone members is monotone, and so is its temperature scaling. A correction subtracts members, and an upper
layer reads the constrained columns again through its meta-features, so such a model has neither.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Component, Problem
from automl_forest.data.dataset import Dataset
from automl_forest.training.fitted import FittedFold

SWEEPS, FEWEST_SWEEPS, SWEEP_STEPS = 40, 4, 16
"""The sweeps are shared by all the constrained features."""
ROUNDING = 1e-6
"""A fall of this share of the largest prediction is float32's, and not the model's."""


def refuse_non_monotone(components: Iterable[Component], problem: Problem) -> None:
    """Refuse the learners and stages that would not keep the constraints."""
    if breakers := [each.name for each in components if each.breaks_monotone(problem)]:
        loss = " under a quantile loss" if problem.quantile is not None else ""
        raise AutoForestError(
            f"{listing(breakers)} cannot keep monotone constraints{loss}; leave out one or the other."
        )


def refuse_upper_layers(n_layers: int) -> None:
    if n_layers > 1:
        raise AutoForestError("Upper layers cannot keep monotone constraints; use max_layers=1 and no final_learner.")


def learners_that_keep_monotone(registry: Registry, problem: Problem) -> list[str]:
    learners = map(registry.learner, registry.names("learner"))
    return [each.name for each in learners if each.suits(problem) and each.builder(problem.task)]


def keeps_monotone(folds: Sequence[FittedFold], data: Dataset) -> bool:
    """Whether a member does on sweeps of some rows. A library may drop a constraint under some options, unsaid."""
    assert data.monotone is not None
    features, rng = np.flatnonzero(data.monotone), np.random.default_rng(0)
    owners = features.repeat(max(FEWEST_SWEEPS, SWEEPS // max(len(features), 1)))
    if not len(owners):
        return True
    table = data.table.take(rng.integers(len(data), size=len(owners)).repeat(SWEEP_STEPS))
    values = table.values.reshape(len(owners), SWEEP_STEPS, -1)
    for sweep, feature in zip(values, owners):
        sweep[:, feature] = np.sort(data.table.values[rng.integers(len(data), size=SWEEP_STEPS), feature])
    is_known = ~np.isnan(values[np.arange(len(owners)), 1:, owners])  # Gaps sort last, and have no place in the order.
    table = replace(table, values=values.reshape(len(table), -1))
    shared: dict[int, np.ndarray] = {}
    output = np.mean([fold.predict(table, shared, None, 0) for fold in folds], axis=0)
    output = (output[:, 1:] if data.is_classification else output).reshape(len(owners), SWEEP_STEPS, -1)
    rises = np.diff(output, axis=1) * data.monotone[owners, None, None]
    return bool((rises[is_known] >= -ROUNDING * np.abs(output).max(axis=(0, 1))).all())
