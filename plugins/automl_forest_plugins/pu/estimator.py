"""The scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from automl_forest import CascadeClassifier, Saveable
from automl_forest.contract.errors import AutoForestError, listing

from .methods import METHODS, Evidence
from .priors import PRIORS

USUAL_LEARNERS = ("lightgbm", "extra_trees", "linear")


@dataclass(repr=False, eq=False)
class PUClassifier(ClassifierMixin, Saveable, BaseEstimator):
    """Finds the positives when some are known (1) and all other rows are unlabelled (0).

    It takes any table that a cascade takes, and assumes that every positive was as likely to be labelled.
    After ``fit``, ``prior_`` is the share of all rows that are positive, ``oof_prediction_`` each training
    row's probability of being so, and ``oof_score_`` an estimate of F1 that needs no negatives.

    Parameters
    ----------
    estimator : a learner's name, a classifier, a list of these, a cascade or a search.
        By default LightGBM, extra trees and a linear model are blended.
    method : ``"bagging"``, ``"elkan_noto"``, ``"spies"`` or ``"non_negative"``.
    prior : the share of positives if it is known, or how to estimate it: ``"best_bin"`` or ``"elkan_noto"``.
    threshold : the probability from which `predict` says 1; by default the one with the best expected F1.
    n_fits : the number of bags, or the most rounds on the non-negative risk.
    plugins, n_jobs, random_state : as in a cascade. One that is given as the estimator keeps its own.
    """

    estimator: Any = None
    method: str = "bagging"
    prior: float | str = "best_bin"
    threshold: float | None = None
    n_fits: int = 10
    plugins: Sequence[object] | None = None
    n_jobs: int | None = None
    random_state: Any = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "method": [StrOptions(set(METHODS))],
        "prior": [StrOptions(set(PRIORS)), Interval(Real, 0, 1, closed="right")],
        "threshold": [Interval(Real, 0, 1, closed="both"), None],
        "n_fits": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows with the same value in ``groups`` are never split between training and validation."""
        self._validate_params()
        random = check_random_state(self.random_state)

        def fitted(labels: Any, weights: np.ndarray | None) -> Any:
            return self._cascade(random).fit(X, labels, weights, groups)

        if y is not None and not np.isin(np.asarray(y), (0, 1)).all():
            found = listing(np.unique(np.asarray(y).astype(str)).tolist())
            raise AutoForestError(
                f"Unknown label type: y must be 1 for a known positive and 0 for an unlabelled row, not {found}."
            )
        first = fitted(y, None)
        known, scores = np.asarray(y).ravel() == 1, first.oof_prediction_[:, 1]
        scored = ~np.isnan(scores)
        prior = PRIORS[self.prior](scores[scored], known[scored]) if isinstance(self.prior, str) else self.prior
        if not isinstance(self.prior, str) and prior < known.mean():
            raise AutoForestError(f"The prior is {prior}, but {known.mean():.3g} of the rows are known positives.")
        self.classes_, self.prior_ = first.classes_, float(max(prior, known.mean()))
        self.n_features_in_ = first.n_features_in_
        evidence = Evidence(known, first, known.mean() / self.prior_, fitted, self.n_fits, random)
        self.committee_ = METHODS[self.method](evidence)
        self.oof_prediction_ = self.committee_.probability()
        scored = ~np.isnan(self.oof_prediction_)
        chances = self.oof_prediction_[scored]
        self.best_threshold_ = _best_threshold(chances)
        flagged = chances >= self.threshold_
        self.oof_score_ = min(1.0, 2 * self.prior_ * flagged[known[scored]].mean() / (self.prior_ + flagged.mean()))
        return self

    @property
    def threshold_(self) -> float:
        """``threshold``, which may be set after the fit, or else the one with the best expected F1."""
        check_is_fitted(self)
        return self.best_threshold_ if self.threshold is None else self.threshold

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities of being negative and of being positive."""
        check_is_fitted(self)
        positive = self.committee_.probability(X)
        return np.column_stack([1 - positive, positive])

    def predict(self, X: Any) -> np.ndarray:
        """1 where the probability reaches `threshold_`."""
        is_positive = self.predict_proba(X)[:, 1] >= self.threshold_
        return self.classes_[is_positive.astype(int)]

    def export_state(self) -> dict[str, Any]:
        """Plugins are code, which `automl_forest.load` takes anew."""
        return super().export_state() | {"plugins": None}

    def import_state(self, state: dict[str, Any]) -> None:
        if "threshold_" in state:  # Earlier files have only the one that was in use.
            state["best_threshold_"] = state.pop("threshold_")
        super().import_state(state)

    def _cascade(self, random: np.random.RandomState) -> Any:
        if hasattr(type(self.estimator), "oof_prediction_"):
            return clone(self.estimator)
        learners = USUAL_LEARNERS if self.estimator is None else self.estimator
        return CascadeClassifier(
            learners=learners, max_layers=1, plugins=self.plugins, n_jobs=self.n_jobs, random_state=random
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags


def _best_threshold(probabilities: np.ndarray) -> float:
    """The one with the highest F1 that these probabilities lead one to expect."""
    falling = np.sort(probabilities)[::-1]
    return float(falling[np.argmax(falling.cumsum() / (falling.sum() + np.arange(1, len(falling) + 1)))])
