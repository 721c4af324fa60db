"""What fold models cost to keep, in bytes or in seconds. A stage that several share is paid for once."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest.data.table import Table
from automl_forest.ensemble.predictor import ForwardPass, Model
from automl_forest.training.fitted import FittedFold

BYTES_PER_CALL = 20_000
"""Calling even the smallest model takes about as long as reading this much of a large one."""


@dataclass(frozen=True)
class Costs:
    """Of each learner and stage of a model. The folds of a member are taken to cost what its first does."""

    by_id: dict[int, float]

    @classmethod
    def in_bytes(cls, model: Model) -> "Costs":
        """They are the same on every machine, and a larger model is mostly a slower one too."""
        costs = cls({})
        for layer in model.layers:
            for member in layer.members:
                costs._add(member.folds, [BYTES_PER_CALL + _n_bytes(part, {}) for part in _parts(member.folds[0])])
        return costs

    @classmethod
    def in_seconds(cls, model: Model, table: Table) -> "Costs":
        """For predicting this table on one thread."""
        costs, forward = cls({}), ForwardPass(table, n_jobs=1)
        for layer in model.layers:
            if not len(table := forward.table):  # Screening has left no row.
                break
            for member in layer.members:
                fold = member.folds[0]
                calls = [partial(stage.transform, table) for stage in fold.stages]
                costs._add(member.folds, [seconds_of(call) for call in [*calls, partial(forward.predict, fold)]])
            forward.pass_through(layer)
        return costs

    def total(self, model: Model) -> float:
        return sum(self.by_id.get(part, 0.0) for part in _ids(model.folds))

    def by_part(self, folds: Sequence[FittedFold], paid: Iterable[FittedFold] = ()) -> np.ndarray:
        """Folds by parts: the cost of each part that the fold needs and the ``paid`` folds do not."""
        free, needs = _ids(paid), [_ids([fold]) for fold in folds]
        parts = [part for part in _ids(folds) if part not in free]
        return np.array([[self.by_id.get(part, 0.0) * (part in own) for part in parts] for own in needs])

    def _add(self, folds: Sequence[FittedFold], costs: Sequence[float]) -> None:
        for fold in folds:
            self.by_id.update(zip(map(id, _parts(fold)), costs))


def seconds_of(call: Callable[[], object], n_calls: int = 3) -> float:
    """The best of a few calls, since the first fills caches and the machine may be busy."""
    ticks = [time.perf_counter()]
    for _ in range(n_calls):
        call()
        ticks.append(time.perf_counter())
    return float(np.diff(ticks).min())


def _parts(fold: FittedFold) -> list[object]:
    return [*fold.stages, fold.learner]


def _ids(folds: Iterable[FittedFold]) -> dict[int, None]:
    """An ordered set, so that sums over it are the same in every run."""
    return dict.fromkeys(id(part) for fold in folds for part in _parts(fold))


def _n_bytes(value: object, seen: dict[int, object]) -> int:
    """Of the arrays and bytes that an object holds. Storing it to find out would take far longer."""
    if isinstance(value, bytes):
        return len(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.nbytes
    if id(value) in seen or isinstance(value, int | float | str | type):
        return 0
    seen[id(value)] = value
    if isinstance(value, dict | list | tuple | np.ndarray):
        return sum(_n_bytes(item, seen) for item in (value.values() if isinstance(value, dict) else value))
    try:
        state = Storable.export_state(value) if isinstance(value, Storable) else value.__getstate__()
    except Exception:  # An outside object may refuse to be copied.
        return 0
    return _n_bytes(state, seen)
