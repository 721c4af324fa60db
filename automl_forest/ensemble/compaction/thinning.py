"""Thinning: each member keeps as few of its folds as will do, and its weight.

A row's out-of-fold prediction comes from one fold of each member, so every score stays as true as it was.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from automl_forest.data.table import Table
from automl_forest.ensemble.compaction.costs import Costs
from automl_forest.ensemble.compaction.distance import Distance, Error
from automl_forest.ensemble.compaction.elimination import eliminate, with_fixed_weights
from automl_forest.ensemble.compaction.folds import FoldOutputs, folds_of, owners, with_folds
from automl_forest.ensemble.predictor import ForwardPass, Model

LEEWAY = 1.5
"""How far past the tolerance a model of several layers may prove to be on one batch."""


def thin(model: Model, batches: Iterator[Table], error: Error, tolerance: float, n_jobs: int = 1) -> Model:
    """The smallest model within the tolerance on these batches of rows. Its layers must not screen rows."""
    members = [member for layer in model.layers for member in layer.members]
    if all(len(member.folds) == 1 for member in members):
        return model
    first = next(batches)
    products, predictions = zip(*(_products(model, batch, error, n_jobs) for batch in chain([first], batches)))
    costs, distances = Costs.in_bytes(model).by_part(folds_of(members)), with_fixed_weights(np.mean(products, axis=0))

    def thinned(fewest: np.ndarray, tolerance: float) -> Model:
        choices = eliminate(owners(members), costs, distances, fewest)
        near_enough = [kept for kept, distance in choices if distance <= tolerance]
        smaller = iter(with_folds(members, near_enough[-1]) if near_enough else members)
        return Model([replace(layer, members=[next(smaller) for _ in layer.members]) for layer in model.layers])

    one_each = np.ones(len(members), int)
    if len(model.layers) == 1:
        return thinned(one_each, tolerance)
    # An upper layer may magnify a change below it, so that is checked. The last resort is to thin only the top.
    for share in (1, 1 / 3):
        guess = thinned(one_each, share * tolerance)
        if Distance(predictions[0], error)(guess.predict(first, n_jobs)) <= LEEWAY * tolerance:
            return guess
    all_below = [len(member.folds) for layer in model.layers[:-1] for member in layer.members]
    return thinned(np.concatenate([all_below, one_each[len(all_below) :]]), tolerance)


def _products(model: Model, table: Table, error: Error, n_jobs: int) -> tuple[np.ndarray, np.ndarray]:
    """Of the changes in its layer's blend when a fold stands for its member; and the model's prediction."""
    forward, changes = ForwardPass(table, n_jobs), []
    for layer in model.layers:
        folds, below = FoldOutputs(layer, forward), forward.prediction if forward.depth else None
        outputs = folds.by_member()
        distance = Distance(layer.blend(outputs, below), error)
        for at in outputs:
            own = np.flatnonzero(folds.owners == at).tolist()
            points = [distance.coordinates(layer.blend(outputs | {at: folds.mean([fold])}, below)) for fold in own]
            changes += list(points - np.mean(points, axis=0))
        forward.advance(layer, outputs)
    return np.inner(changes, changes), forward.prediction
