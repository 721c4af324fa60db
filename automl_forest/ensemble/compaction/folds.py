"""The fold models of a layer, one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from automl_forest.ensemble.predictor import FittedMember, Layer, _ForwardPass as ForwardPass
from automl_forest.training.fitted import FittedFold


@dataclass(frozen=True)
class FoldOutputs:
    """What each fold of a layer's members predicts for the rows at hand, before the member's calibration."""

    members: Sequence[FittedMember]
    outputs: np.ndarray

    @classmethod
    def of(cls, layer: Layer, forward: ForwardPass) -> "FoldOutputs":
        alone = [replace(member, folds=[fold], calibration=None) for member in layer.members for fold in member.folds]
        outputs = forward.outputs(replace(layer, members=alone), range(len(alone)))
        return cls(layer.members, np.stack(list(outputs.values())))

    def mean(self, folds: np.ndarray | list[int]) -> np.ndarray:
        """The output of a member that has only these of its folds."""
        member, mean = self.members[owners(self.members)[folds][0]], self.outputs[folds].mean(axis=0)
        return member.calibration(mean) if member.calibration else mean

    def by_member(self, kept: np.ndarray | bool = True) -> dict[int, np.ndarray]:
        """The outputs of the members that have any of the kept folds."""
        masks = (kept & (owners(self.members) == at) for at in range(len(self.members)))
        return {at: self.mean(mask) for at, mask in enumerate(masks) if mask.any()}


def folds_of(members: Sequence[FittedMember]) -> list[FittedFold]:
    return [fold for member in members for fold in member.folds]


def owners(members: Sequence[FittedMember]) -> np.ndarray:
    """For each fold, the position of its member."""
    return np.repeat(np.arange(len(members)), [len(member.folds) for member in members])


def with_folds(members: Sequence[FittedMember], kept: np.ndarray) -> list[FittedMember]:
    """Each member with only its kept folds, which may be none."""
    owner = owners(members)
    return [replace(each, folds=list(compress(each.folds, kept[owner == at]))) for at, each in enumerate(members)]
