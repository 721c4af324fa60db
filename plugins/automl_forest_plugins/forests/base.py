"""What the forest estimators share. Their parameters are dataclass fields, so each is declared once."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from automl_forest.contract.storable import Storable
from automl_forest_plugins.classifying import ProbabilisticClassifier
from automl_forest_plugins.inputs import check_rows, row_weights

from . import checks
from .bagging import Bagger, count_out_of_bag
from .binning import Binner
from .forest import Forest
from .structure import Structure, describe
from .training import Rules, Targets

TABLE: dict[str, Any] = {"dtype": np.float32, "order": "C", "ensure_all_finite": False}
MaxFeatures = int | float | str | None


@dataclass_transform()
def parameters(cls: Any) -> Any:
    """Write an estimator's ``__init__`` from its fields and those of its bases."""
    return dataclass(cls, repr=False, eq=False)


@parameters
class BaseForest(Storable, BaseEstimator):
    """The parameters mean what they mean in scikit-learn's forests, but every share is rounded up."""

    n_estimators: int = 100
    _: KW_ONLY
    max_features: MaxFeatures = "sqrt"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    bootstrap: bool = False
    max_samples: int | float | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None

    _random_cuts: ClassVar[bool] = True

    def apply(self, X: ArrayLike) -> np.ndarray:
        """Rows by trees: the leaf that each row ends in, as its place among the tree's nodes."""
        X = self._check_rows(X)
        return self.forest_.find_leaves(X, self._n_threads)

    def structure(self) -> Structure:
        """The trees as flat arrays, with thresholds in the units of the features."""
        check_is_fitted(self)
        return describe(self.forest_)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the impurity that the trees removed."""
        check_is_fitted(self)
        return self.forest_.gains / (self.forest_.gains.sum() or 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _n_threads(self) -> int:
        return 1 if self.n_jobs == 1 else effective_n_jobs(self.n_jobs)  # Asking takes as long as predicting a row.

    def _grow(
        self,
        X: np.ndarray,
        targets: Targets,
        weights: np.ndarray,
        categorical: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> np.ndarray:
        """Set ``forest_``, and return the trees' bags."""
        n_trees = checks.count("n_estimators", self.n_estimators)
        seeds = check_random_state(self.random_state).randint(2**63, size=n_trees, dtype=np.uint64)
        bagger = self._bagger(checks.scaled_weights(weights), groups)
        binner = Binner(X, checks.feature_mask(categorical, X.shape[1]), self._n_threads)
        rules = self._rules(len(X), X.shape[1], len(binner.features))
        self.forest_, bags = Forest.grow(X, binner, targets, bagger, rules, seeds, self._n_threads)
        return bags

    def _bagger(self, weights: np.ndarray, groups: ArrayLike | None) -> Bagger:
        codes = None if groups is None else checks.group_codes(groups, len(weights))
        n_groups = len(weights) if codes is None else int(codes.max()) + 1
        if self.bootstrap:
            share = 1.0 if self.max_samples is None else self.max_samples
            return Bagger(weights, codes, n_groups, checks.count_or_share("max_samples", share, n_groups))
        if self.max_samples is not None:
            raise ValueError("max_samples needs bootstrap=True.")
        return Bagger(weights, codes, n_groups, None)

    def _rules(self, n_rows: int, n_features: int, n_columns: int) -> Rules:
        min_leaf = checks.count_or_share("min_samples_leaf", self.min_samples_leaf, n_rows)
        min_split = checks.count_or_share("min_samples_split", self.min_samples_split, n_rows, least=2)
        return Rules(
            n_candidates=checks.candidates(self.max_features, n_features) * n_columns // n_features,
            random_cuts=self._random_cuts,
            max_depth=n_rows if self.max_depth is None else checks.count("max_depth", self.max_depth),
            min_split=max(min_split, 2 * min_leaf),
            min_leaf=min_leaf,
        )

    def _check_rows(self, X: ArrayLike) -> np.ndarray:
        return check_rows(self, X, "forest_", finite=False)


@parameters
class SupervisedForest(BaseForest):
    """A forest that predicts the mean of its leaves' values."""

    _: KW_ONLY
    oob_score: bool = False

    def _learn(
        self,
        X: np.ndarray,
        targets: Targets,
        weights: np.ndarray,
        categorical: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> np.ndarray | None:
        """Set ``forest_``, and return the out-of-bag means if they are wanted."""
        if self.oob_score and not self.bootstrap:
            raise ValueError("oob_score needs bootstrap=True.")
        bags = self._grow(X, targets, weights, categorical, groups)
        if not self.oob_score:
            return None
        n_trees = count_out_of_bag(bags, len(X))
        means = self.forest_.sum_values(X, self._n_threads, bags) / n_trees.clip(min=1)[:, None]
        if (always_in := n_trees == 0).any():
            warnings.warn(
                f"{always_in.sum()} rows were in the bag of every tree, so their out-of-bag prediction "
                "is the mean target. Use more trees or more groups.",
                stacklevel=3,
            )
            means[always_in] = np.bincount(targets.labels, weights) @ targets.values / weights.sum()
        return means

    def _mean_values(self, X: ArrayLike) -> np.ndarray:
        X = self._check_rows(X)
        return self.forest_.sum_values(X, self._n_threads) / len(self.forest_.trees.roots)


@parameters
class ForestClassifier(ProbabilisticClassifier, SupervisedForest):
    """A forest that splits by Gini impurity."""

    _: KW_ONLY
    class_weight: dict[Any, float] | str | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        categorical: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the trees. ``categorical`` marks the features that hold codes; bags keep ``groups`` whole."""
        table, classes = validate_data(self, X, y, **TABLE)
        check_classification_targets(classes)
        self.classes_, labels = np.unique(classes, return_inverse=True)
        weights = row_weights(sample_weight, len(table))
        if self.class_weight is not None:
            weights = row_weights(weights * compute_sample_weight(self.class_weight, classes), len(table))
        n_classes = len(self.classes_)
        targets = Targets(labels.astype(np.uint32), np.eye(n_classes, dtype=np.float32), n_classes)
        if (means := self._learn(table, targets, weights, categorical, groups)) is not None:
            self.oob_decision_function_ = _normalised(means)
            self.oob_score_ = float(np.mean(means.argmax(axis=1) == labels))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The mean of the trees' class shares, with a column for each of ``classes_``."""
        return _normalised(self._mean_values(X))


@parameters
class ForestRegressor(RegressorMixin, SupervisedForest):
    """A forest that splits by squared error, summed over the outputs."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        categorical: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the trees. ``categorical`` marks the features that hold codes; bags keep ``groups`` whole."""
        table, outputs = validate_data(self, X, y, multi_output=True, y_numeric=True, **TABLE)
        outputs = outputs.astype(np.float64)
        distinct, labels = np.unique(outputs, return_inverse=True, axis=0 if outputs.ndim > 1 else None)
        # Leaves hold float32, which loses least on targets that are centred and scaled.
        self.centre_ = np.median(outputs, axis=0, keepdims=True)
        self.scale_ = float(np.abs(distinct - self.centre_).max()) or 1.0
        values = ((distinct - self.centre_) / self.scale_).reshape(len(distinct), -1)
        targets = Targets(labels.ravel().astype(np.uint32), np.ascontiguousarray(values, np.float32), 0)
        weights = row_weights(sample_weight, len(table))
        if (means := self._learn(table, targets, weights, categorical, groups)) is not None:
            self.oob_prediction_ = self._in_target_units(means)
            self.oob_score_ = float(r2_score(outputs, self.oob_prediction_))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The mean of the trees' values, with a column per output if ``y`` had columns."""
        return self._in_target_units(self._mean_values(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _in_target_units(self, means: np.ndarray) -> np.ndarray:
        return means.reshape(-1, *self.centre_.shape[1:]) * self.scale_ + self.centre_


def _normalised(shares: np.ndarray) -> np.ndarray:
    """The float32 shares in mixed leaves add up to 1 only roughly."""
    return shares / shares.sum(axis=1, keepdims=True)
