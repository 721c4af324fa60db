"""The predict-only cascade that every fit ends in, and that gets saved."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest.data.table import Table
from automl_forest.ensemble.calibration import Calibration
from automl_forest.ensemble.correction import Correction
from automl_forest.training.fitted import FittedFold

CHUNK_ROWS = 50_000
FEWEST_THREADED_ROWS = 200


@dataclass
class FittedMember(Storable):
    folds: list[FittedFold]
    calibration: Calibration | None


@dataclass
class Bridge(Storable):
    """Makes the next layer's extra features from some members' vectors, and says which rows go on."""

    feeders: list[int]
    centre: np.ndarray
    projection: np.ndarray | None
    """Narrows vectors that would be too wide."""
    confident: float | None
    """Rows whose top probability is above this leave the cascade."""

    def __call__(self, outputs: Sequence[np.ndarray]) -> np.ndarray:
        if self.projection is not None:
            return (sum(outputs) / len(outputs) @ self.projection).astype(np.float32)
        # With two classes, one column says it all.
        return np.concatenate(
            [output[:, -len(self.centre) :] - self.centre for output in outputs], axis=1, dtype=np.float32
        )


@dataclass
class Layer(Storable):
    members: list[FittedMember]
    weights: np.ndarray
    """Of the members. What is left of one goes to the blend of the layers below."""
    calibration: Calibration | None
    correction: Correction | None = None
    bridge: Bridge | None = None

    def importances(self) -> np.ndarray | None:
        """The mean ``feature_importances_`` of the models that see the table's own columns and have them."""
        learners = [fold.learner for member in self.members for fold in member.folds if fold.keeps_input]
        found = [getattr(each.estimator, "feature_importances_", None) for each in learners if not each.encoder]
        known = [each for each in found if each is not None]
        if not known:
            return None
        width = min(map(len, known))
        return np.mean([each[:width] for each in known], axis=0)


@dataclass
class Model(Storable):
    layers: list[Layer]

    def predict(self, table: Table, n_jobs: int = 1) -> np.ndarray:
        """Class probabilities, or values, with one column per class or target."""
        return np.concatenate([self._run(chunk, n_jobs, False)[0] for chunk in _chunks(table)])

    def vectors(self, table: Table, n_jobs: int = 1) -> np.ndarray:
        """The outputs of the top layer's members, side by side."""
        return np.concatenate([self._run(chunk, n_jobs, True)[1] for chunk in _chunks(table)])

    def first_outputs(self, table: Table, n_jobs: int = 1) -> list[np.ndarray]:
        """The output of each member of the first layer."""
        return list(_outputs(dict(enumerate(self.layers[0].members)), table, {}, None, 0, n_jobs).values())

    def _run(self, table: Table, n_jobs: int, wants_vectors: bool) -> tuple[np.ndarray, np.ndarray]:
        rows = np.arange(len(table))
        features: dict[int, np.ndarray] = {}
        result = top = np.empty(0)
        vectors = None
        for depth, layer in enumerate(self.layers):
            bridge, correction = layer.bridge, layer.correction
            needed = {*np.flatnonzero(layer.weights), *(bridge.feeders if bridge else ())}
            needed.update(correction.members if correction else ())
            needed = set(range(len(layer.members))) if wants_vectors else needed
            outputs = _outputs({at: layer.members[at] for at in needed}, table, features, vectors, depth, n_jobs)
            blend: Any = sum(weight * outputs[at] for at, weight in enumerate(layer.weights) if weight)
            if depth:
                blend = blend + max(0.0, 1 - layer.weights.sum()) * result[rows]
            blend = layer.calibration(blend) if layer.calibration else blend
            blend = correction(blend, outputs) if correction else blend
            if depth:
                result[rows] = blend
            else:
                result = blend
            if wants_vectors:
                # A row that was screened out keeps its last blend in place of the members above.
                top = np.tile(result, len(self.layers[-1].members))
                if layer is self.layers[-1]:
                    top[rows] = np.concatenate([outputs[at] for at in sorted(outputs)], axis=1)
            if bridge:
                vectors = bridge([outputs[at] for at in bridge.feeders])
                if bridge.confident is not None:
                    unsure = np.flatnonzero(blend.max(axis=1) <= bridge.confident)
                    if not len(unsure):
                        break
                    rows, table, vectors = rows[unsure], table.take(unsure), vectors[unsure]
                    features = {stage: values[unsure] for stage, values in features.items()}
        return result, top


def _chunks(table: Table) -> Iterator[Table]:
    if len(table) <= CHUNK_ROWS:
        return iter([table])
    return (table.take(slice(start, start + CHUNK_ROWS)) for start in range(0, len(table), CHUNK_ROWS))


def _outputs(
    members: dict[int, FittedMember],
    table: Table,
    features: dict[int, np.ndarray],
    vectors: np.ndarray | None,
    depth: int,
    n_jobs: int,
) -> dict[int, np.ndarray]:
    """Each member's mean over its folds."""

    def predict(fold: FittedFold) -> np.ndarray:
        return fold.predict(table, features, vectors, depth)

    folds = [fold for member in members.values() for fold in member.folds]
    if n_jobs > 1 and len(table) >= FEWEST_THREADED_ROWS:
        with ThreadPoolExecutor(n_jobs) as pool:
            predictions = pool.map(predict, folds)
    else:
        predictions = map(predict, folds)
    outputs = {}
    for at, member in members.items():
        mean = np.mean([next(predictions) for _ in member.folds], axis=0)
        outputs[at] = member.calibration(mean) if member.calibration else mean
    return outputs
