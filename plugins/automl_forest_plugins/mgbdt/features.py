"""Hidden layers as features that give no training row's label away."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import KFold
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import validate_data

from automl_forest.contract.specs import Task
from automl_forest_plugins.inputs import TABLE, Folds, check_rows

from .base import MGBDT, unit_weights
from .losses import CrossEntropy, Loss, SquaredError, one_hot, standardised

N_FOLDS = 5


@dataclass(repr=False, eq=False)
class MGBDTFeatures(MGBDT):
    """The last hidden layer, cross-fitted. The parameters are those of `MGBDTClassifier`.

    Separately trained stacks would each invent their own axes. Here every fold continues one label-free
    start, so that a column means the same in all of them. New rows get the mean over the folds.
    By default it has one hidden layer, which needs no inverse: a tenth of the time, for features as good.
    """

    hidden: Sequence[int] = (8,)
    _: KW_ONLY
    epochs: int = 10

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        task: Task | None = None,
        folds: Folds | None = None,
    ) -> Self:
        """Train a stack for each fold. See `fit_transform`."""
        self.fit_transform(X, y, sample_weight, task, folds)
        return self

    def fit_transform(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        task: Task | None = None,
        folds: Folds | None = None,
    ) -> np.ndarray:
        """Train, and give each row the features of a stack that never saw its label.

        Without ``task``, whole numbers and text are classes. ``folds`` are (train, held out) row numbers,
        five random ones by default. A row that no fold holds out gets the other rows' mean.
        """
        table, labels = validate_data(self, X, y, multi_output=True, ensure_min_samples=2, **TABLE)
        weight, loss = unit_weights(sample_weight, table), _loss(labels, task)
        propagation, start = self._start(table, loss)
        if folds is None:
            seed = propagation.rng.integers(2**31)
            folds = list(KFold(min(N_FOLDS, len(table)), shuffle=True, random_state=seed).split(table))
        features = np.full((len(table), start.hidden_width), np.nan, np.float32)
        self.stacks_ = []
        for train, held_out in folds:
            stack = deepcopy(start)
            if weight[train].any():
                propagation.train(stack, table[train], type(loss)(loss.targets[train]), weight[train], self.epochs)
            features[held_out] = stack.hidden(table[held_out])[-1]
            self.stacks_.append(stack)
        if np.isnan(features).all():
            raise ValueError("folds must hold out at least one row.")
        return np.where(np.isnan(features), np.nanmean(features, axis=0), features)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The features of new rows."""
        table = check_rows(self, X, "stacks_")
        return np.mean([stack.hidden(table)[-1] for stack in self.stacks_], axis=0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _loss(y: np.ndarray, task: Task | None) -> Loss:
    if (task or type_of_target(y, raise_unknown=True)) in ("binary", "multiclass"):
        return CrossEntropy(one_hot(np.unique(y.ravel(), return_inverse=True)[1]))
    return SquaredError(standardised(y)[0])
