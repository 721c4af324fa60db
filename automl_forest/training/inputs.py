"""What a member reads: the table, its stages' features and the meta-features from the layer below."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class MetaFeatures:
    """The out-of-fold predictions of one layer, as input for the next."""

    values: np.ndarray
    active: np.ndarray
    """Which rows go on: those that have predictions and were not screened out."""


@dataclass(frozen=True)
class MemberInput:
    """Blocks of columns for all training rows. They are joined only for the rows at hand, to spare memory."""

    blocks: Sequence[np.ndarray]
    categorical: np.ndarray
    unlabeled: Callable[[], np.ndarray] | None = None
    """Makes the same columns for the unlabelled rows, which few learners ask for."""

    def take(self, rows: np.ndarray) -> np.ndarray:
        is_every_row = len(rows) == len(self.blocks[0])
        return join([np.asarray(block) if is_every_row else block[rows] for block in self.blocks])


def join(blocks: Sequence[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(blocks[0]) if len(blocks) == 1 else np.concatenate(blocks, axis=1)
