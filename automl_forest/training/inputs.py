"""What a member reads: the table, its stages' features and the meta-features from the layer below."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from automl_forest.data.dataset import Dataset
from automl_forest.training.residuals import residual_dataset


@dataclass(frozen=True, eq=False)
class MetaFeatures:
    """The out-of-fold predictions of one layer, as input for the next."""

    values: np.ndarray
    active: np.ndarray
    """Which rows go on: those that have predictions and were not screened out."""
    baseline: np.ndarray | None = None
    """In a residual layer, the blend whose residuals its members learn."""


def dataset_to_learn(data: Dataset, meta_features: MetaFeatures | None) -> Dataset:
    """The dataset itself or, in a residual layer, its rows with the residuals as their target."""
    if meta_features is None or meta_features.baseline is None:
        return data
    return residual_dataset(data, meta_features.baseline)


@dataclass(frozen=True)
class MemberInput:
    """Blocks of columns for all training rows. They are joined only for the rows at hand, to spare memory."""

    blocks: Sequence[np.ndarray]
    categorical: np.ndarray
    unlabeled: Callable[[], np.ndarray] | None = None
    """Makes the same columns for the unlabelled rows, which few learners ask for."""

    def take(self, rows: np.ndarray) -> np.ndarray:
        is_every_row = np.array_equal(rows, np.arange(len(self.blocks[0])))
        return join([np.asarray(block) if is_every_row else block[rows] for block in self.blocks])


def join(blocks: Sequence[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(blocks[0]) if len(blocks) == 1 else np.concatenate(blocks, axis=1)
