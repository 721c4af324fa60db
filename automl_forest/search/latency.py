"""Keeps an ensemble within a budget for predicting one row."""

import time
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from automl_forest.data.raw import Raw
from automl_forest.data.schema import Schema
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.predictor import Layer, Model
from automl_forest.ensemble.stack import Stack

HEADROOM = 0.8


class TooSlowToPredict(Exception):
    """One member alone would take longer than the whole ensemble may."""


class Latency:
    """Times candidates on one row of the table."""

    def __init__(self, milliseconds: float, schema: Schema, X: Raw) -> None:
        row = X[:1]
        self._row = schema.encode(row)
        self._room = HEADROOM * milliseconds - _milliseconds(lambda: schema.encode(row))
        self._measured: WeakKeyDictionary[Candidate, float] = WeakKeyDictionary()

    def of(self, candidate: Candidate) -> float:
        if candidate not in self._measured:
            model = Model([Layer([candidate.fitted], np.ones(1), None)])
            self._measured[candidate] = _milliseconds(lambda: model.predict(self._row))
        return self._measured[candidate]

    def admits(self, candidate: Candidate) -> bool:
        return self.of(candidate) <= self._room

    def check(self, candidate: Candidate) -> None:
        if not self.admits(candidate):
            raise TooSlowToPredict(f"it takes {self.of(candidate):.2g} ms to predict a row")

    def without_least_useful(self, stack: Stack) -> list[Candidate] | None:
        """If the stack is too slow, its members less the one with the least weight for its time."""
        used = stack.without_unused()
        times = np.array([self.of(candidate) for candidate in used.candidates])
        if times.sum() <= self._room or len(times) == 1:
            return None
        worst = np.argmin(used.weights / times)
        return [candidate for at, candidate in enumerate(used.candidates) if at != worst]


def _milliseconds(call: Callable[[], object]) -> float:
    """The best of a few calls, since workers are busy beside them."""
    ticks = [time.perf_counter()]
    for _ in range(4):
        call()
        ticks.append(time.perf_counter())
    return 1000 * float(np.diff(ticks).min())
