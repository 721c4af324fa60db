"""The parameters and input checks that every mGBDT estimator shares."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from automl_forest.contract.storable import Storable
from automl_forest_plugins.inputs import row_weights

from .boosting import Booster
from .losses import Loss
from .propagation import Propagation
from .stack import Stack


@dataclass(repr=False, eq=False)
class MGBDT(Storable, TransformerMixin, BaseEstimator):
    """See `MGBDTClassifier` for the parameters."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "hidden": ["array-like"],
        "head": [StrOptions({"linear", "trees"})],
        "epochs": [Interval(Integral, 0, None, closed="left")],
        "rounds": [Interval(Integral, 1, None, closed="left")],
        "max_depth": [Interval(Integral, 1, None, closed="left")],
        "learning_rate": [Interval(Real, 0, 1, closed="right")],
        "target_lr": [Interval(Real, 0, None, closed="neither"), None],
        "noise": [Interval(Real, 0, None, closed="left")],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    hidden: Sequence[int] = (8, 8)
    _: KW_ONLY
    head: str = "linear"
    epochs: int = 20
    rounds: int = 5
    max_depth: int = 5
    learning_rate: float = 0.3
    target_lr: float | None = None
    noise: float = 0.3
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Names for the columns of the last hidden layer."""
        check_is_fitted(self)
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # It checks them.
        return np.array([f"mgbdt{column}" for column in range(self.hidden[-1])], object)

    def _start(self, X: np.ndarray, loss: Loss) -> tuple[Propagation, Stack]:
        self._validate_params()
        if not len(self.hidden) or not all(isinstance(n, Integral) and n > 0 for n in self.hidden):
            raise ValueError(f"hidden must hold one or more positive layer widths, not {self.hidden!r}.")
        booster = Booster(self.rounds, self.max_depth, self.learning_rate, effective_n_jobs(self.n_jobs))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        propagation = Propagation(booster, float(self.target_lr or loss.usual_target_lr), float(self.noise), rng)
        stack = propagation.initial_stack(X, self.hidden, loss.targets.shape[1], self.head == "linear")
        return propagation, stack

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def unit_weights(sample_weight: ArrayLike | None, X: np.ndarray) -> np.ndarray:
    """Checked weights with a mean of 1, so that their scale does not change the trees."""
    weight = row_weights(sample_weight, len(X))
    return (weight / weight.mean()).astype(np.float32)
