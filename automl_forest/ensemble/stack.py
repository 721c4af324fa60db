"""Layers of trained candidates with their out-of-fold blend: a cascade while it is being grown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer, covered
from automl_forest.ensemble.blending import blend_weights
from automl_forest.ensemble.calibration import Calibration, calibrate
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.correction import Correction, fit_correction
from automl_forest.ensemble.predictor import Layer, Model
from automl_forest.ensemble.stacking import LayerInput

FEWEST_CORRECTED_ROWS = 300


@dataclass(frozen=True, eq=False)
class Stack:
    """A blended layer, on top of the stack of the layers below it."""

    candidates: Sequence[Candidate]
    weights: np.ndarray
    """Of the candidates. What is left of one goes to the stack below."""
    calibration: Calibration | None
    oof: np.ndarray
    score: float
    lower: "Stack | None" = None
    input: LayerInput | None = None
    correction: Correction | None = None
    uncorrected: np.ndarray | None = None
    """The out-of-fold blend before its correction, if it has one."""
    is_monotone: bool = False

    @classmethod
    def blend(
        cls,
        candidates: Sequence[Candidate],
        data: Dataset,
        scorer: Scorer,
        lower: "Stack | None" = None,
        input: LayerInput | None = None,
        corrects: bool = False,
    ) -> "Stack":
        """Blend a layer's candidates with each other and with the stack beneath them."""
        outputs = [candidate.oof_above(lower.oof, data) if lower else candidate.oof for candidate in candidates]
        options = [*outputs, lower.oof] if lower else outputs
        rows = covered(np.sum([option[:, :1] for option in options], axis=0))
        weights, blend = blend_weights(options, rows, data, scorer)
        calibration = None
        if data.is_classification and len(options) > 1:
            calibration, blend = calibrate(blend, rows, data)
        oof = lower.oof.copy() if lower else np.full_like(outputs[0], np.nan)
        oof[rows] = blend
        weights, correction, uncorrected = weights[: len(candidates)], None, None
        is_monotone = data.monotone is not None
        can_correct = scorer.metric.loss in ("log", "squared", "tweedie") and not is_monotone
        if corrects and can_correct and len(candidates) > 1 and len(rows) >= FEWEST_CORRECTED_ROWS:
            uncorrected = oof
            correction, oof = fit_correction(uncorrected, outputs, weights > 0, rows, data)
        score = scorer.score(data, oof)
        return cls(candidates, weights, calibration, oof, score, lower, input, correction, uncorrected, is_monotone)

    @property
    def levels(self) -> list["Stack"]:
        """The stack as it stands after each layer, from the bottom."""
        return [*self.lower.levels, self] if self.lower else [self]

    @property
    def is_residual(self) -> bool:
        """Whether the top layer learns what the blend below has left."""
        return self.input is not None and self.input.is_residual

    @property
    def is_out_of_bag(self) -> bool:
        """Whether no member of the top layer was scored on folds."""
        return not any(candidate.by_fold for candidate in self.candidates)

    def input_for_next(self, data: Dataset, screens: bool, is_residual: bool) -> LayerInput:
        """For a layer that reads all of the top layer's candidates."""
        return LayerInput.of(self.candidates, data, self.oof if screens else None, self.oof if is_residual else None)

    def by_weight(self) -> list[Candidate]:
        """The top layer's candidates that have any weight, the heaviest first."""
        return [self.candidates[at] for at in np.argsort(-self.weights, kind="stable") if self.weights[at]]

    def shares(self) -> dict[str, float]:
        """Each candidate's weight in the final prediction, by key."""
        keys = [candidate.key for level in self.levels for candidate in level.candidates]
        return dict(zip(keys, self.model().shares()))

    def vectors(self) -> np.ndarray:
        """The top layer's out-of-fold vectors side by side, with the blend for rows that did not reach it."""
        return np.concatenate([np.where(np.isnan(each.oof), self.oof, each.oof) for each in self.candidates], axis=1)

    def without_unused(self, sources: Sequence[Candidate] = ()) -> "Stack":
        """Without the candidates that neither count in this layer nor are ``sources`` of the one above."""
        blended = self._layer().blended
        kept = [at for at, candidate in enumerate(self.candidates) if at in blended or candidate in sources]
        return replace(
            self,
            candidates=[self.candidates[at] for at in kept],
            weights=self.weights[kept],
            correction=self.correction.among(kept) if self.correction else None,
            lower=self.lower.without_unused(self.input.sources) if self.lower and self.input else None,
        )

    def model(self) -> Model:
        layers: list[Layer] = []
        for level in self.levels:
            if level.lower and level.input:
                sources = [level.lower.candidates.index(source) for source in level.input.sources]
                layers[-1].meta_encoder = replace(level.input.encoder, sources=sources)
            layers.append(level._layer())
        return Model(layers)

    def _layer(self) -> Layer:
        members = [each.fitted for each in self.candidates]
        return Layer(members, self.weights, self.calibration, self.correction, is_monotone=self.is_monotone)
