"""Thinning: each member keeps as few of its folds as will do, and its weight.

A row's out-of-fold prediction comes from one fold of each member, so every score stays as true as it was.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from automl_forest.data.table import Table
from automl_forest.ensemble.compaction.costs import Costs
from automl_forest.ensemble.compaction.distance import Distance, Error
from automl_forest.ensemble.compaction.elimination import eliminate, with_fixed_weights
from automl_forest.ensemble.compaction.folds import FoldOutputs, folds_of, owners, with_folds
from automl_forest.ensemble.predictor import Model, _ForwardPass as ForwardPass


def thin(model: Model, batches: Iterable[Table], error: Error, tolerance: float, n_jobs: int = 1) -> Model:
    """The smallest model within the tolerance on these batches of rows. Its layers must not screen rows."""
    members = [member for layer in model.layers for member in layer.members]
    if all(len(member.folds) == 1 for member in members):
        return model
    products = np.mean([_products(model, batch, error, n_jobs) for batch in batches], axis=0)
    costs = Costs.in_bytes(model).by_part(folds_of(members))
    choices = eliminate(owners(members), costs, with_fixed_weights(products), np.ones(len(members), bool))
    near_enough = [kept for kept, distance in choices if distance <= tolerance]
    if not near_enough:
        return model
    thinned = iter(with_folds(members, near_enough[-1]))
    return Model([replace(layer, members=[next(thinned) for _ in layer.members]) for layer in model.layers])


def _products(model: Model, table: Table, error: Error, n_jobs: int) -> np.ndarray:
    """Of the changes in its layer's blend when a fold stands for its member. The layers above pass such a change on."""
    forward, changes = ForwardPass(table, n_jobs), []
    for layer in model.layers:
        folds, below = FoldOutputs.of(layer, forward), forward.prediction if forward.depth else None
        outputs = folds.by_member()
        distance = Distance(layer.blend(outputs, below), error)
        for at in outputs:
            own = np.flatnonzero(owners(layer.members) == at)
            points = [distance.coordinates(layer.blend(outputs | {at: folds.mean([fold])}, below)) for fold in own]
            changes += list(points - np.mean(points, axis=0))
        advance(forward, layer, outputs)
    return np.inner(changes, changes)


def advance(forward, layer, outputs):
    forward.outputs = lambda *_: outputs
    forward.pass_through(layer)
    del forward.outputs
