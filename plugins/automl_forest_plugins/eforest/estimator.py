"""The forest autoencoder of Feng and Zhou (2018)."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from automl_forest.contract.specs import Task
from automl_forest_plugins.forests.base import parameters
from automl_forest_plugins.inputs import check_rows, check_table, check_target
from automl_forest_plugins.threads import blocks, map_on_threads

from .base import ForestTransformer
from .decoder import Decoder
from .rules import Rule, spell_out

BLOCK_CELLS = 2_000_000
"""The bounds that one thread decodes at a time."""


@parameters
class EForest(ForestTransformer):
    """Encodes a row as the leaf that it reaches in each tree, and decodes it from the paths to them.

    Leaf numbers are names, not quantities. For features that a learner can use, see `EForestEmbedding`.

    Parameters
    ----------
    n_estimators : The number of trees, and so the length of a code.
    supervised : Whether to grow a random forest on ``y``. Completely-random trees reconstruct better.
    max_depth, min_samples_leaf : Limits on the trees, as in scikit-learn.
    representative : The number that stands for a range: the ``"mean"`` of the training values in it,
        or its ``"midpoint"``.
    n_jobs : Threads, -1 for all cores. The result does not depend on it.
    random_state : The seed for the trees.
    """

    _: KW_ONLY
    representative: Literal["mean", "midpoint"] = "mean"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = ForestTransformer._parameter_constraints | {
        "representative": [StrOptions({"mean", "midpoint"})]
    }

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, categorical: ArrayLike | None = None, task: Task | None = None
    ) -> Self:
        """Grow the trees. ``categorical`` marks the features that hold codes; ``task`` says what ``y`` is."""
        self._validate_params()
        table = check_table(self, X)
        target, regression = check_target(table, y, task) if self.supervised else (None, False)
        self.forest_ = self._grow(table, target, regression, categorical, check_random_state(self.random_state))
        self.decoder_ = Decoder(table, self.forest_.binner)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Rows by trees: the leaf that each row reaches."""
        rows = check_rows(self, X, "decoder_")
        return self.forest_.find_leaves(rows, self._n_threads)

    def inverse_transform(self, X: ArrayLike, trees: ArrayLike | None = None) -> np.ndarray:
        """A typical row for each code. Only the given ``trees`` are read, and no negative (lost) leaf."""
        leaves = self._check_leaves(X, trees)

        def decode(rows: slice) -> np.ndarray:
            boxes = self.decoder_.boxes(self.forest_, leaves[rows])
            return self.decoder_.representatives(boxes, self.representative == "midpoint")

        longest = max(1, BLOCK_CELLS // (self.n_features_in_ + len(self.decoder_.codes)))
        return np.vstack(map_on_threads(decode, blocks(len(leaves), longest, self._n_threads), self._n_threads))

    def rules(self, X: ArrayLike, trees: ArrayLike | None = None) -> list[Rule]:
        """The Maximal-Compatible Rule of each code. Takes what `inverse_transform` takes."""
        leaves = self._check_leaves(X, trees)
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(self.n_features_in_)])
        return spell_out(self.decoder_, self.decoder_.boxes(self.forest_, leaves), names)

    def reconstruction_error(self, X: ArrayLike) -> np.ndarray:
        """An anomaly score: each row's mean squared error, in the standard deviations of the features."""
        rows = check_rows(self, X, "decoder_")
        return self.decoder_.errors(rows, self.inverse_transform(self.forest_.find_leaves(rows, self._n_threads)))

    def _check_leaves(self, X: ArrayLike, trees: ArrayLike | None) -> np.ndarray:
        check_is_fitted(self, "decoder_")
        given = check_array(X)
        if given.shape[1] != self._n_features_out:
            raise ValueError(f"A code has a leaf for each of {self._n_features_out} trees, not {given.shape[1]}.")
        leaves = given.astype(np.int64, order="C")
        if (leaves != given).any():
            raise ValueError("Leaves are whole numbers; pass the output of transform.")
        if trees is not None:
            lost = np.ones(leaves.shape[1], bool)
            lost[np.asarray(trees, None if np.size(trees) else int)] = False
            leaves[:, lost] = -1
        return leaves

    @property
    def _n_features_out(self) -> int:
        return len(self.forest_.trees.roots)
