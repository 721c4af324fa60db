"""Layers of trained candidates with their out-of-fold blend: a cascade while it is being grown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer, covered
from automl_forest.ensemble.blending import blend_weights
from automl_forest.ensemble.calibration import Calibration
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.correction import Correction, fit_correction
from automl_forest.ensemble.predictor import Bridge, Layer, Model
from automl_forest.training.members import Below

WIDEST_VECTORS = 256
FEWEST_UNSURE = 500
FEWEST_CORRECTED_ROWS = 300


@dataclass(frozen=True)
class Footing:
    """The members that feed a layer, and what they hand to it."""

    feeders: Sequence[Candidate]
    bridge: Bridge
    below: Below

    @classmethod
    def on(cls, feeders: Sequence[Candidate], data: Dataset, screen_by: np.ndarray | None = None) -> "Footing":
        """With ``screen_by``, rows on which that blend is confident are left behind."""
        outputs = [feeder.oof for feeder in feeders]
        active = ~np.isnan(sum(output[:, 0] for output in outputs))
        centre = data.y.mean(axis=0) if data.y.ndim == 2 else np.zeros(data.n_outputs - (data.task == "binary"))
        projection = None
        if len(feeders) * len(centre) > WIDEST_VECTORS:
            mean = np.mean([output[active] for output in outputs], axis=0)
            projection = np.eye(data.n_outputs, dtype=np.float32)
            if data.n_outputs > WIDEST_VECTORS:
                projection = np.linalg.eigh(mean.T @ mean)[1][:, -WIDEST_VECTORS:]
        confident = None if screen_by is None else _confidence_threshold(screen_by[active], data.y[active])
        if confident is not None and screen_by is not None:
            active &= screen_by.max(axis=1) <= confident
        bridge = Bridge([], centre, projection, confident)
        return cls(feeders, bridge, Below(bridge(outputs), active))


@dataclass(frozen=True)
class Stack:
    candidates: Sequence[Candidate]
    """Of the top layer."""
    weights: np.ndarray
    calibration: Calibration | None
    oof: np.ndarray
    lower: "Stack | None" = None
    footing: Footing | None = None
    correction: Correction | None = None
    uncorrected: np.ndarray | None = None
    """The out-of-fold blend before its correction, if it has one."""

    @classmethod
    def blend(
        cls,
        candidates: Sequence[Candidate],
        data: Dataset,
        scorer: Scorer,
        lower: "Stack | None" = None,
        footing: Footing | None = None,
        corrects: bool = False,
    ) -> "Stack":
        """Blend a layer's candidates with each other and with the stack beneath them."""
        predictions = [candidate.oof for candidate in candidates] + ([lower.oof] if lower else [])
        rows = covered(np.sum([prediction[:, :1] for prediction in predictions], axis=0))
        weights, blend = blend_weights(predictions, rows, data, scorer)
        calibration = None
        if data.y.ndim == 1 and len(predictions) > 1:
            calibration = Calibration.fit(blend, data.y[rows], data.weights(rows))
            blend = calibration(blend)
        oof = lower.oof.copy() if lower else np.full_like(predictions[0], np.nan)
        oof[rows] = blend
        stack = cls(candidates, weights[: len(candidates)], calibration, oof, lower, footing)
        is_smooth = scorer.metric.loss in ("log", "squared")
        if not (corrects and is_smooth and len(candidates) > 1 and len(rows) >= FEWEST_CORRECTED_ROWS):
            return stack
        correction, corrected = fit_correction(oof, predictions[: len(candidates)], stack.weights > 0, rows, data)
        return replace(stack, oof=corrected, correction=correction, uncorrected=oof)

    @property
    def levels(self) -> list["Stack"]:
        """The stack as it stands after each layer, from the bottom."""
        return [*self.lower.levels, self] if self.lower else [self]

    def shares(self) -> dict[str, float]:
        """Each candidate's weight in the final prediction, by key."""
        lower = self.lower.shares() if self.lower else {}
        rest = max(0.0, 1 - float(self.weights.sum()))
        own = {candidate.key: float(weight) for candidate, weight in zip(self.candidates, self.weights)}
        return {key: share * rest for key, share in lower.items()} | own

    def corrections(self) -> dict[str, float]:
        """Each candidate's coefficient in its layer's correction, by key."""
        return {
            candidate.key: float(coefficient)
            for level in self.levels
            if level.correction
            for candidate, coefficient in zip(level.candidates, level.correction.coefficients)
        }

    def vectors(self) -> np.ndarray:
        """The top layer's out-of-fold vectors side by side, with the blend for rows that did not reach it."""
        return np.concatenate([np.where(np.isnan(each.oof), self.oof, each.oof) for each in self.candidates], axis=1)

    def pruned(self, feeders: Sequence[Candidate] = ()) -> "Stack":
        """Without the candidates that neither count in this layer nor feed the one above."""
        used = {*np.flatnonzero(self.weights), *(self.correction.members if self.correction else ())}
        kept = [at for at, candidate in enumerate(self.candidates) if at in used or candidate in feeders]
        return replace(
            self,
            candidates=[self.candidates[at] for at in kept],
            weights=self.weights[kept],
            correction=self.correction.among(kept) if self.correction else None,
            lower=self.lower.pruned(self.footing.feeders) if self.lower and self.footing else None,
        )

    def model(self) -> Model:
        layers: list[Layer] = []
        for level in self.levels:
            if level.lower and level.footing:
                feeders = [level.lower.candidates.index(feeder) for feeder in level.footing.feeders]
                layers[-1].bridge = replace(level.footing.bridge, feeders=feeders)
            members = [each.fitted for each in level.candidates]
            layers.append(Layer(members, level.weights, level.calibration, level.correction))
        return Model(layers)


def _confidence_threshold(probabilities: np.ndarray, y: np.ndarray) -> float | None:
    """Where the longest confident prefix ends whose error stays under a third of the layer's."""
    confidence = probabilities.max(axis=1)
    order = np.argsort(-confidence, kind="stable")
    wrong = probabilities.argmax(axis=1)[order] != y[order]
    error = np.cumsum(wrong) / np.arange(1, len(y) + 1)
    safe = np.flatnonzero(error[: max(0, len(y) - FEWEST_UNSURE)] <= error[-1] / 3)
    return float(confidence[order[safe[-1]]]) if len(safe) else None
