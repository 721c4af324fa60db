"""Keeps an ensemble within a budget for predicting one row."""

from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from automl_forest.data.raw import Raw
from automl_forest.data.schema import Schema
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.compaction.costs import seconds_of
from automl_forest.ensemble.predictor import Layer, Model

HEADROOM = 0.8


class TooSlowToPredict(Exception):
    """One member alone would take longer than the whole ensemble may."""


class Latency:
    """Times models on one row of the table."""

    def __init__(self, milliseconds: float, schema: Schema, X: Raw) -> None:
        row = X[:1]
        self.row = schema.encode(row)
        self.room = HEADROOM * milliseconds - _milliseconds(lambda: schema.encode(row))
        """The milliseconds that are left for the model."""
        self._measured: WeakKeyDictionary[Candidate, float] = WeakKeyDictionary()

    def allows(self, model: Model) -> bool:
        return _milliseconds(lambda: model.predict(self.row)) <= self.room

    def of(self, candidate: Candidate) -> float:
        """One fold of a member of the first layer, which is the least that a model can keep of it."""
        if candidate not in self._measured:
            model = Model([Layer([replace(candidate.fitted, folds=candidate.fitted.folds[-1:])], np.ones(1), None)])
            self._measured[candidate] = _milliseconds(lambda: model.predict(self.row))
        return self._measured[candidate]

    def admits(self, candidate: Candidate) -> bool:
        """An upper member cannot predict alone, so it is timed only with the rest, when the search ends."""
        return candidate.depth > 0 or self.of(candidate) <= self.room

    def check(self, candidate: Candidate) -> None:
        if not self.admits(candidate):
            raise TooSlowToPredict(f"it takes {self.of(candidate):.2g} ms to predict a row")


def _milliseconds(call: Callable[[], object]) -> float:
    return 1000 * seconds_of(call, n_calls=4)
