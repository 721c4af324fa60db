"""What the autoencoder and the embedding share: the choice of forest."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from automl_forest.contract.storable import Storable
from automl_forest_plugins.forests import RandomForestClassifier, RandomForestRegressor, UnsupervisedForest
from automl_forest_plugins.forests.base import parameters
from automl_forest_plugins.forests.forest import Forest


@parameters
class ForestTransformer(Storable, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Grows completely-random trees or, if `supervised`, a random forest."""

    n_estimators: int = 100
    _: KW_ONLY
    supervised: bool = False
    max_depth: int | None = None
    min_samples_leaf: int | float = 1
    n_jobs: int | None = -1
    random_state: int | np.random.RandomState | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {"supervised": ["boolean"]}
    """The forests check the other parameters."""

    def _grow(
        self,
        X: np.ndarray,
        target: np.ndarray | None,
        regression: bool,
        categorical: ArrayLike | None,
        random: np.random.RandomState,
    ) -> Forest:
        supervised = RandomForestRegressor if regression else RandomForestClassifier
        estimator: Any = (UnsupervisedForest if target is None else supervised)(
            self.n_estimators,
            max_features=1 if target is None else "sqrt",
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            n_jobs=self.n_jobs,
            random_state=random,
        )
        return estimator.fit(X, target, categorical=categorical).forest_

    @property
    def _n_threads(self) -> int:
        return effective_n_jobs(self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = self.supervised
        tags.transformer_tags.preserves_dtype = []
        return tags
