"""The fold models of a layer, one by one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from automl_forest.ensemble.predictor import FittedMember, ForwardPass, Layer
from automl_forest.training.fitted import FittedFold


class FoldOutputs:
    """What each fold of a layer predicts for the rows that have reached it."""

    def __init__(self, layer: Layer, forward: ForwardPass) -> None:
        self.members, self.owners, self._forward = layer.members, owners(layer.members), forward
        self._predictions = list(forward.predictions(folds_of(layer.members)))

    def mean(self, folds: np.ndarray | list[int]) -> np.ndarray:
        """The output of a member that has only the folds at these positions."""
        return self._forward.output(self.members[self.owners[folds[0]]], [self._predictions[at] for at in folds])

    def by_member(self, kept: np.ndarray | bool = True) -> dict[int, np.ndarray]:
        """The outputs of the members that have any of the kept folds."""
        own = (np.flatnonzero(kept & (self.owners == at)) for at in range(len(self.members)))
        return {at: self.mean(folds) for at, folds in enumerate(own) if len(folds)}


def folds_of(members: Sequence[FittedMember]) -> list[FittedFold]:
    return [fold for member in members for fold in member.folds]


def owners(members: Sequence[FittedMember]) -> np.ndarray:
    """For each fold, the position of its member."""
    return np.repeat(np.arange(len(members)), [len(member.folds) for member in members])


def with_folds(members: Sequence[FittedMember], kept: np.ndarray) -> list[FittedMember]:
    """Each member with only its kept folds, which may be none."""
    owner = owners(members)
    return [replace(each, folds=list(compress(each.folds, kept[owner == at]))) for at, each in enumerate(members)]
