"""The three kinds of forest for both tasks, and one that needs no target."""

from dataclasses import KW_ONLY
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from .base import TABLE, BaseForest, ForestClassifier, ForestRegressor, MaxFeatures, parameters
from .training import Targets


@parameters
class RandomForestClassifier(ForestClassifier):
    """Trees on bootstrap samples, each split the best cut among ``max_features`` random features."""

    _: KW_ONLY
    bootstrap: bool = True
    _random_cuts = False


@parameters
class RandomForestRegressor(ForestRegressor):
    """Trees on bootstrap samples, each split the best cut among ``max_features`` random features."""

    _: KW_ONLY
    max_features: MaxFeatures = 1.0
    bootstrap: bool = True
    _random_cuts = False


class ExtraTreesClassifier(ForestClassifier):
    """Each split is the best of one random cut on each of ``max_features`` random features."""


@parameters
class ExtraTreesRegressor(ForestRegressor):
    """Each split is the best of one random cut on each of ``max_features`` random features."""

    _: KW_ONLY
    max_features: MaxFeatures = 1.0


@parameters
class CompletelyRandomForestClassifier(ForestClassifier):
    """Each split is a random cut on a random feature, until the leaves are pure."""

    _: KW_ONLY
    max_features: MaxFeatures = 1


@parameters
class CompletelyRandomForestRegressor(ForestRegressor):
    """Each split is a random cut on a random feature, until the leaves are pure."""

    _: KW_ONLY
    max_features: MaxFeatures = 1


@parameters
class UnsupervisedForest(BaseForest):
    """Completely-random trees, grown until the rows in a leaf are alike. Read them with `apply`."""

    _: KW_ONLY
    max_features: MaxFeatures = 1

    def fit(self, X: ArrayLike, y: None = None, categorical: ArrayLike | None = None) -> Self:
        """Grow the trees. ``categorical`` marks the features that hold codes."""
        table = validate_data(self, X, **TABLE)
        # With noise for a target, and a label per row, no node is pure before it is down to one row.
        noise = check_random_state(self.random_state).rand(len(table), 1).astype(np.float32)
        targets = Targets(np.arange(len(table), dtype=np.uint32), noise, 0)
        self._grow(table, targets, np.ones(len(table)), categorical, groups=None)
        return self
