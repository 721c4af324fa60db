"""Stacking: turns the predictions of one layer into meta-features for the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from automl_forest.data.dataset import Dataset
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.predictor import MetaEncoder
from automl_forest.training.inputs import MetaFeatures
from automl_forest.training.residuals import residual_task

MOST_META_FEATURES = 256
FEWEST_UNSCREENED_ROWS = 500


@dataclass(frozen=True, eq=False)
class LayerInput:
    """What an upper layer reads beside the table: the members below that it builds on, and their meta-features."""

    sources: Sequence[Candidate]
    encoder: MetaEncoder
    meta_features: MetaFeatures

    @property
    def is_residual(self) -> bool:
        return self.encoder.residual_task is not None

    @classmethod
    def of(
        cls,
        sources: Sequence[Candidate],
        data: Dataset,
        screen_by: np.ndarray | None = None,
        baseline: np.ndarray | None = None,
    ) -> "LayerInput":
        """With ``screen_by``, rows on which that blend is confident are left behind.

        With ``baseline`` it is a residual layer, whose members learn what that blend has left.
        """
        outputs = [source.oof for source in sources]
        active = ~np.isnan(sum(output[:, 0] for output in outputs))
        if data.is_classification:
            centre = np.zeros(1 if data.task == "binary" else data.n_outputs)
        else:
            centre = data.y.mean(axis=0)
        projection = None
        if len(sources) * len(centre) > MOST_META_FEATURES:
            projection = _projection(np.mean([output[active] for output in outputs], axis=0))
        threshold = None
        if screen_by is not None:
            threshold = _screening_threshold(screen_by[active], data.y[active])
            if threshold is not None:
                active &= screen_by.max(axis=1) <= threshold
        encoder = MetaEncoder([], centre, projection, threshold, None if baseline is None else residual_task(data))
        return cls(sources, encoder, MetaFeatures(encoder(outputs, baseline), active, baseline))


def _projection(mean_output: np.ndarray) -> np.ndarray:
    """Onto its leading principal directions, if even one member's output is too wide."""
    width = mean_output.shape[1]
    if width <= MOST_META_FEATURES:
        return np.eye(width, dtype=np.float32)
    return np.linalg.eigh(mean_output.T @ mean_output)[1][:, -MOST_META_FEATURES:]


def _screening_threshold(probabilities: np.ndarray, y: np.ndarray) -> float | None:
    """Where the longest confident prefix ends whose error stays under a third of the layer's."""
    confidence = probabilities.max(axis=1)
    order = np.argsort(-confidence, kind="stable")
    wrong = probabilities.argmax(axis=1)[order] != y[order]
    error = np.cumsum(wrong) / np.arange(1, len(y) + 1)
    safe = np.flatnonzero(error[: max(0, len(y) - FEWEST_UNSCREENED_ROWS)] <= error[-1] / 3)
    return float(confidence[order[safe[-1]]]) if len(safe) else None
