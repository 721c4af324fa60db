"""Turns leaves into coordinates that any learner can use."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from automl_forest.contract.specs import Task
from automl_forest_plugins.compiled import lean_kernel
from automl_forest_plugins.forests.base import parameters
from automl_forest_plugins.forests.forest import Forest
from automl_forest_plugins.inputs import Folds, check_rows, check_table, check_target, deal_folds

from .base import ForestTransformer

MAX_ROWS = 5000
"""Trees with leaves this large gain nothing from more."""
LANDMARKS_PER_COMPONENT = 4
GAIN = 5.0
"""Brings the features near unit size, so that a regularised learner does not shrink them away."""


@parameters
class EForestEmbedding(ForestTransformer):
    """Coordinates in which rows are close if they often share a leaf.

    Each row is compared with some landmark rows by the share of trees in which the two meet, and
    those shares are reduced to the leading components of that kernel (the Nyström method).

    Parameters
    ----------
    n_estimators : The number of trees; for each fold, if `supervised`.
    supervised : Whether to grow random forests on ``y``. `fit_transform` then describes each row by
        the forest that did not see it, and `transform` by all of them.
    max_depth, min_samples_leaf : Limits on the trees, as in scikit-learn. Large leaves give smooth features.
    n_components : The number of features, if there are that many rows.
    cv : The number of folds, if `supervised` and no ``folds`` are passed.
    n_jobs : Threads, -1 for all cores. The result does not depend on it.
    random_state : The seed for the trees, landmarks and folds.
    """

    _: KW_ONLY
    min_samples_leaf: int | float = 0.05
    n_components: int = 64
    cv: int = 3

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = ForestTransformer._parameter_constraints | {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "cv": [Interval(Integral, 2, None, closed="left")],
    }

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        categorical: ArrayLike | None = None,
        task: Task | None = None,
        folds: Folds | None = None,
    ) -> Self:
        """Grow the trees. ``categorical`` marks the features that hold codes; ``task`` says what ``y`` is."""
        self._learn(check_table(self, X), y, categorical, task, folds)
        return self

    def fit_transform(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        categorical: ArrayLike | None = None,
        task: Task | None = None,
        folds: Folds | None = None,
    ) -> np.ndarray:
        """`fit`, and features free of each row's own label. Rows that no fold holds out get NaN."""
        table = check_table(self, X)
        held_out = self._learn(table, y, categorical, task, folds)
        features = np.full((len(table), self._n_features_out), np.nan, np.float32)
        for index, rows in enumerate(held_out):
            features[rows] = self._proximities(table[rows], [index]) @ self.projection_
        return features

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The coordinates of new rows."""
        rows = check_rows(self, X, "projection_")
        return (self._proximities(rows, range(len(self.forests_))) @ self.projection_).astype(np.float32)

    def _learn(
        self, X: np.ndarray, y: ArrayLike | None, categorical: ArrayLike | None, task: Task | None, folds: Folds | None
    ) -> list[np.ndarray]:
        """Fit, and return the rows that each forest is to describe."""
        self._validate_params()
        random = check_random_state(self.random_state)
        target, regression = check_target(X, y, task) if self.supervised else (None, False)
        everything = np.arange(len(X))
        folds = [(everything, everything)] if target is None else list(folds or deal_folds(target, self.cv, random))
        self.forests_: list[Forest] = []
        for train, _ in folds:
            rows = random.permutation(train)[:MAX_ROWS]
            labels = None if target is None else target[rows]
            self.forests_.append(self._grow(X[rows], labels, regression, categorical, random))

        # All forests share the landmarks, so that a column means the same in every fold.
        landmarks = X[random.permutation(len(X))[: LANDMARKS_PER_COMPONENT * self.n_components]]
        self.landmarks_ = [np.ascontiguousarray(forest.find_leaves(landmarks, 1).T) for forest in self.forests_]
        strengths, directions = np.linalg.eigh(self._proximities(landmarks, range(len(folds))))
        leading = slice(None, -self.n_components - 1, -1)
        self.projection_ = GAIN * directions[:, leading] / np.sqrt(strengths[leading].clip(min=1e-3))
        return [held_out for _, held_out in folds]

    def _proximities(self, X: np.ndarray, forests: Sequence[int]) -> np.ndarray:
        """Rows by landmarks: the share of those forests' trees in which the two reach the same leaf."""
        meetings = np.zeros((len(X), self.landmarks_[0].shape[1]), np.int32)
        for index in forests:
            _count_meetings(self.forests_[index].find_leaves(X, self._n_threads), self.landmarks_[index], meetings)
        return meetings / (len(forests) * len(self.landmarks_[0]))

    @property
    def _n_features_out(self) -> int:
        return self.projection_.shape[1]


@lean_kernel
def _count_meetings(leaves: np.ndarray, landmarks: np.ndarray, meetings: np.ndarray) -> None:
    for row in range(len(leaves)):
        for tree in range(len(landmarks)):
            leaf = leaves[row, tree]
            for landmark in range(landmarks.shape[1]):
                meetings[row, landmark] += landmarks[tree, landmark] == leaf
