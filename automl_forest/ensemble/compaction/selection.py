"""Smaller models that imitate an ensemble: some folds of some members, with new weights, in as many layers or fewer."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from automl_forest.data.table import Table
from automl_forest.ensemble.compaction.costs import Costs
from automl_forest.ensemble.compaction.distance import Distance, Error
from automl_forest.ensemble.compaction.elimination import eliminate, with_best_weights
from automl_forest.ensemble.compaction.folds import FoldOutputs, folds_of, owners, with_folds
from automl_forest.ensemble.compaction.imitation import imitate
from automl_forest.ensemble.predictor import ForwardPass, Layer, Model

LOWER_SHARES = (np.inf, 0.5, 0.0)
"""The parts of the tolerance that the layers under the top one are allowed, in turn."""


@dataclass(frozen=True)
class Imitation:
    """A smaller model."""

    model: Model
    positions: list[list[int]]
    """Where each layer's members stood in the whole ensemble."""
    distance: float
    """The share by which its error is expected to be higher."""
    cost: float


@dataclass
class Selection:
    """The imitations of one model on one table, from cheap to faithful."""

    model: Model
    table: Table
    error: Error
    costs: Costs
    n_jobs: int = 1
    left_out: Collection[tuple[int, int]] = ()
    """The layer and position of each member that may not be used."""
    _blends: list[np.ndarray] = field(init=False, default_factory=list)
    """The whole ensemble's prediction after each layer."""

    def __post_init__(self) -> None:
        forward = ForwardPass(self.table, self.n_jobs)
        for layer in self.model.layers:
            if len(forward.rows):
                forward.pass_through(layer)
            self._blends.append(forward.prediction.copy())

    def imitations(self, tolerance: float) -> list[Imitation]:
        """Those of each depth. The tolerance says only how faithful the lower layers are to be."""
        found = list(self._on_top_of([], tolerance))
        if not self.left_out:
            positions = [list(range(len(layer.members))) for layer in self.model.layers]
            found.append(Imitation(self.model, positions, 0.0, self.costs.total(self.model)))
        for share in LOWER_SHARES:
            lower: list[Layer] = []
            while len(lower) + 1 < len(self.model.layers) and (layer := self._lower_layer(lower, share * tolerance)):
                lower.append(layer)
                found += self._on_top_of(lower, tolerance)
        return found

    def _lower_layer(self, lower: list[Layer], tolerance: float) -> Layer | None:
        """The next layer, with a fold of each member that the one above reads; None if it cannot have them."""
        encoder = self.model.layers[len(lower)].meta_encoder
        if encoder is None or any((len(lower), at) in self.left_out for at in encoder.sources):
            return None
        layers = list(self._layers(lower, self._blends[len(lower)], encoder.sources, tolerance))
        return replace(layers[-1][0], meta_encoder=encoder) if layers else None

    def _on_top_of(self, lower: list[Layer], tolerance: float) -> Iterator[Imitation]:
        for layer, distance in self._layers(lower, self._blends[-1], (), tolerance):
            layers, positions = zip(*map(_without_unused, [*lower, layer]))
            model = Model(list(layers))
            if layers[-1].members:
                yield Imitation(model, list(positions), distance, self.costs.total(model))

    def _layers(
        self, lower: list[Layer], target: np.ndarray, sources: Sequence[int], tolerance: float
    ) -> Iterator[tuple[Layer, float]]:
        """Ever larger versions of the next layer with their distances, until one is within the tolerance."""
        forward, whole = Model(lower).forward(self.table, self.n_jobs), self.model.layers[len(lower)]
        is_allowed = np.array([(len(lower), at) not in self.left_out for at in owners(whole.members)])
        if not len(forward.rows) or not is_allowed.any():
            return
        layer = replace(whole, members=with_folds(whole.members, is_allowed), meta_encoder=None)
        folds, below = FoldOutputs(layer, forward), forward.prediction[forward.rows] if lower else None
        distance = Distance(target[forward.rows], self.error)
        prediction = forward.prediction.copy() if lower else target.copy()  # Screened rows keep the blend below.
        paid = [fold for each in lower for fold in folds_of(each.members)]
        costs = self.costs.by_part(folds_of(layer.members), paid)
        for kept in reversed(_choices(folds, below, distance, costs, sources)):
            outputs = folds.by_member(kept)
            smaller = imitate(replace(layer, members=with_folds(layer.members, kept)), outputs, below, distance)
            prediction[forward.rows] = smaller.blend(outputs, below)
            # The weights were fitted on these rows, so new rows will lie further off (generalised cross-validation).
            optimism = (1 - min(0.9, (len(outputs) + 1) / len(forward.rows))) ** 2
            found = Distance(target, self.error)(prediction) / optimism
            yield smaller, found
            if found <= tolerance:
                return


def _choices(
    folds: FoldOutputs, below: np.ndarray | None, distance: Distance, costs: np.ndarray, sources: Sequence[int]
) -> list[np.ndarray]:
    """Ever smaller masks of the folds. The blend below counts as one more member, which is free and always there."""
    members, n_folds = folds.owners, len(folds.owners)
    deviations = [distance.deviation(folds.mean([fold])) for fold in range(n_folds)]
    fewest = np.isin(np.arange(len(folds.members)), sources).astype(int)
    if below is not None:
        deviations.append(distance.deviation(below))
        members, fewest = np.append(members, len(fewest)), np.append(fewest, 1)
        costs = np.vstack([costs, np.zeros(costs.shape[1])])
    distances = with_best_weights(np.inner(deviations, deviations), members)
    masks = [kept[:n_folds] for kept, _ in eliminate(members, costs, distances, fewest)]
    return [kept for kept in masks if kept.any()]


def _without_unused(layer: Layer) -> tuple[Layer, list[int]]:
    kept, encoder = sorted(map(int, layer.needed)), layer.meta_encoder
    smaller = replace(
        layer,
        members=[layer.members[at] for at in kept],
        weights=layer.weights[kept],
        correction=layer.correction.among(kept) if layer.correction else None,
        meta_encoder=replace(encoder, sources=[kept.index(at) for at in encoder.sources]) if encoder else None,
    )
    return smaller, kept


def cheapest(imitations: Sequence[Imitation], tolerance: float) -> Imitation:
    """Within the tolerance or, if none is, within that much of the nearest."""
    nearest = min(each.distance for each in imitations)
    bound = tolerance if nearest <= tolerance else nearest + tolerance
    return min((each for each in imitations if each.distance <= bound), key=lambda each: each.cost)
