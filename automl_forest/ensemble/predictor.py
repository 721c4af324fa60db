"""The predict-only cascade that every fit ends in, and that gets saved."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from automl_forest.contract.native_pools import one_blas_thread
from automl_forest.contract.storable import Storable
from automl_forest.data.table import Table
from automl_forest.ensemble.calibration import Calibration, Floor
from automl_forest.ensemble.correction import Correction
from automl_forest.training.fitted import FittedFold
from automl_forest.training.residuals import ResidualTask, with_residuals

CHUNK_ROWS = 50_000
FEWEST_THREADED_ROWS = 200


@dataclass
class FittedMember(Storable):
    """A member's fits, whose mean is its prediction."""

    folds: list[FittedFold]
    calibration: Calibration | Floor | None


@dataclass
class MetaEncoder(Storable):
    """Makes the next layer's meta-features from some members' outputs, and says which rows go on."""

    sources: list[int]
    """The positions of those members in their layer."""
    centre: np.ndarray
    projection: np.ndarray | None
    """Narrows outputs that would be too wide."""
    screening_threshold: float | None
    """Rows whose top probability is above this leave the cascade."""
    residual_task: ResidualTask | None = None
    """Set if the next layer's members predict the residuals of this layer's blend."""

    def __call__(self, outputs: Sequence[np.ndarray], blend: np.ndarray | None) -> np.ndarray:
        """The outputs themselves or, for a residual layer, the blend and their differences from it."""
        if self.projection is not None:
            return (sum(outputs) / len(outputs) @ self.projection).astype(np.float32)
        width = len(self.centre)  # With two classes, the last column says it all.
        if self.residual_task:
            assert blend is not None
            blocks = [blend[:, -width:] - self.centre, *((output - blend)[:, -width:] for output in outputs)]
        else:
            blocks = [output[:, -width:] - self.centre for output in outputs]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def import_state(self, state: dict[str, Any]) -> None:
        super().import_state(_renamed(state, feeders="sources", confident="screening_threshold"))


@dataclass
class Layer(Storable):
    """Members, and how their outputs are blended."""

    members: list[FittedMember]
    weights: np.ndarray
    """Of the members. What is left of one goes to the blend of the layers below."""
    calibration: Calibration | None
    correction: Correction | None = None
    meta_encoder: MetaEncoder | None = None
    """None in the top layer."""
    is_monotone: bool = False
    """Whether it keeps monotone constraints, and so must never be given a correction."""

    @property
    def blended(self) -> set[int]:
        """The positions of the members that count in the blend or its correction."""
        return {*np.flatnonzero(self.weights), *(self.correction.members if self.correction else ())}

    @property
    def needed(self) -> set[int]:
        """Those, and the ones that the next layer reads."""
        return self.blended.union(self.meta_encoder.sources if self.meta_encoder else ())

    def blend(self, outputs: Mapping[int, np.ndarray], below: np.ndarray | None) -> np.ndarray:
        blend: Any = sum(weight * outputs[at] for at, weight in enumerate(self.weights) if weight)
        if below is not None:
            blend = blend + max(0.0, 1 - self.weights.sum()) * below
        if self.calibration:
            blend = self.calibration(blend)
        return self.correction(blend, outputs) if self.correction else blend

    def importances(self) -> np.ndarray | None:
        """The mean ``feature_importances_`` of the models that see the table's own columns and have them."""
        learners = [fold.learner for member in self.members for fold in member.folds if fold.keeps_input]
        found = [getattr(each.estimator, "feature_importances_", None) for each in learners if not each.encoder]
        known = [each for each in found if each is not None]
        if not known:
            return None
        width = min(map(len, known))
        return np.mean([each[:width] for each in known], axis=0)

    def import_state(self, state: dict[str, Any]) -> None:
        super().import_state(_renamed(state, bridge="meta_encoder"))


@dataclass
class Model(Storable):
    """The layers of a cascade, from the bottom."""

    layers: list[Layer]

    @property
    def folds(self) -> list[FittedFold]:
        """Of all members of all layers."""
        return [fold for layer in self.layers for member in layer.members for fold in member.folds]

    def shares(self) -> list[float]:
        """Each member's weight in the final prediction, from the bottom. A residual layer only adds to those below."""
        shares = self.layers[0].weights
        for below, layer in pairwise(self.layers):
            is_residual = below.meta_encoder is not None and below.meta_encoder.residual_task is not None
            rest = 1.0 if is_residual else max(0.0, 1 - layer.weights.sum())
            shares = np.append(rest * shares, layer.weights)
        return shares.tolist()

    def corrections(self) -> list[float]:
        """Each member's coefficient in its layer's correction, from the bottom."""
        by_layer = [
            layer.correction.coefficients[:-1] if layer.correction else np.zeros(len(layer.members))
            for layer in self.layers
        ]
        return np.concatenate(by_layer).tolist()

    def predict(self, table: Table, n_jobs: int = 1) -> np.ndarray:
        """Class probabilities, or values, with one column per class or target."""
        return np.concatenate([self.forward(chunk, n_jobs).prediction for chunk in _chunks(table)])

    def vectors(self, table: Table, n_jobs: int = 1) -> np.ndarray:
        """The outputs of the top layer's members, side by side."""
        return np.concatenate([self._vectors(chunk, n_jobs) for chunk in _chunks(table)])

    def first_outputs(self, table: Table, n_jobs: int = 1) -> list[np.ndarray]:
        """The output of each member of the first layer."""
        first = self.layers[0]
        return list(ForwardPass(table, n_jobs).outputs(first, range(len(first.members))).values())

    def forward(self, table: Table, n_jobs: int) -> "ForwardPass":
        """The table after all the layers."""
        forward = ForwardPass(table, n_jobs)
        for layer in self.layers:
            if len(forward.rows):
                forward.pass_through(layer)
        return forward

    def _vectors(self, table: Table, n_jobs: int) -> np.ndarray:
        top = self.layers[-1]
        forward = Model(self.layers[:-1]).forward(table, n_jobs)
        if len(forward.rows) == len(table):
            return np.concatenate(list(forward.outputs(top, range(len(top.members))).values()), axis=1)
        # A row that was screened out keeps its last blend in place of the members above.
        vectors = np.tile(forward.prediction, len(top.members))
        if len(forward.rows):
            vectors[forward.rows] = np.concatenate(list(forward.outputs(top, range(len(top.members))).values()), axis=1)
        return vectors


@dataclass
class ForwardPass:
    """One table on its way up the layers. Screening may leave fewer of its rows at each."""

    table: Table
    n_jobs: int
    depth: int = 0
    meta_features: np.ndarray | None = None
    residual_task: ResidualTask | None = None
    """Set while the next layer is a residual one."""
    stage_features: dict[int, np.ndarray] = field(default_factory=dict)
    rows: np.ndarray = field(init=False)
    """Where the rows that are left stood at first."""
    prediction: np.ndarray = field(init=False)
    """For all rows, from the highest layer that each has passed."""

    def __post_init__(self) -> None:
        self.rows = np.arange(len(self.table))

    def pass_through(self, layer: Layer) -> None:
        self.advance(layer, self.outputs(layer, layer.needed))

    def advance(self, layer: Layer, outputs: Mapping[int, np.ndarray]) -> None:
        """Past a layer whose members' outputs are at hand."""
        if self.depth == 0:
            self.prediction = layer.blend(outputs, below=None)
        else:
            self.prediction[self.rows] = layer.blend(outputs, below=self.prediction[self.rows])
        self.depth += 1
        if encoder := layer.meta_encoder:
            self.meta_features = encoder([outputs[at] for at in encoder.sources], self.prediction[self.rows])
            self.residual_task = encoder.residual_task
            if encoder.screening_threshold is not None:
                unsure = np.flatnonzero(self.prediction[self.rows].max(axis=1) <= encoder.screening_threshold)
                self.rows, self.table = self.rows[unsure], self.table.take(unsure)
                self.meta_features = self.meta_features[unsure]
                self.stage_features = {stage: values[unsure] for stage, values in self.stage_features.items()}

    def outputs(self, layer: Layer, positions: Iterable[int]) -> dict[int, np.ndarray]:
        members = {at: layer.members[at] for at in positions}
        predictions = self.predictions([fold for member in members.values() for fold in member.folds])
        return {at: self.output(member, [next(predictions) for _ in member.folds]) for at, member in members.items()}

    def predictions(self, folds: Sequence[FittedFold]) -> Iterator[np.ndarray]:
        """What each of these folds of the next layer predicts."""
        if self.n_jobs == 1 or len(self.table) < FEWEST_THREADED_ROWS:
            return map(self.predict, folds)
        # Stages go first, or threads whose folds share one would each compute it.
        stages = {id(each): each for fold in folds for each in fold.stages if id(each) not in self.stage_features}
        with one_blas_thread(), ThreadPoolExecutor(self.n_jobs) as pool:
            self.stage_features.update(zip(stages, pool.map(lambda each: each.transform(self.table), stages.values())))
            return pool.map(self.predict, folds)

    def predict(self, fold: FittedFold) -> np.ndarray:
        return fold.predict(self.table, self.stage_features, self.meta_features, self.depth)

    def output(self, member: FittedMember, predictions: Sequence[np.ndarray]) -> np.ndarray:
        """That of a member of the next layer, from the mean of some of its folds' predictions."""
        mean = sum(predictions[1:], predictions[0]) / len(predictions)
        if self.residual_task:
            mean = with_residuals(self.prediction[self.rows], mean, self.residual_task)
        return member.calibration(mean) if member.calibration else mean


def _chunks(table: Table) -> Iterator[Table]:
    if len(table) <= CHUNK_ROWS:
        return iter([table])
    return (table.take(slice(start, start + CHUNK_ROWS)) for start in range(0, len(table), CHUNK_ROWS))


def _renamed(state: dict[str, Any], **new_names: str) -> dict[str, Any]:
    """Format 1 had other names for these attributes."""
    return {new_names.get(name, name): value for name, value in state.items()}
