"""The scikit-learn estimator."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.validation import has_fit_parameter

from automl_forest import Saveable
from automl_forest.contract.specs import build
from automl_forest_plugins.classifying import ProbabilisticClassifier
from automl_forest_plugins.inputs import check_rows, split_unlabeled

from .plugin import BASES, MOST_ROWS


@dataclass(kw_only=True, repr=False, eq=False)
class PseudoLabelClassifier(ProbabilisticClassifier, Saveable, BaseEstimator):
    """Labels more and more of the unlabelled rows with its own predictions, and trains on them too.

    A label of -1 marks an unlabelled row. Each class adopts the same share of the rows that it is
    predicted for, so that an easy class cannot crowd out the others.

    Parameters
    ----------
    base : ``"extra_trees"``, ``"lightgbm"``, ``"mlp"``, or a classifier with ``predict_proba``.
    share : the part of the unlabelled rows that the last round adopts.
    rounds : how often to label anew and fit again.
    n_jobs, random_state : passed on to the base.
    """

    base: Any = "extra_trees"
    share: float = 0.7
    rounds: int = 2
    n_jobs: int | None = None
    random_state: Any = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "base": [StrOptions(set(BASES)), HasMethods(["fit", "predict_proba"])],
        "share": [Interval(Real, 0, 1, closed="right")],
        "rounds": [Interval(Integral, 1, None, closed="left")],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        X_unlabeled: ArrayLike | None = None,
        categorical: ArrayLike | None = None,
    ) -> Self:
        """Train on the labelled rows, and on those with a label of -1 or in ``X_unlabeled``."""
        self._validate_params()
        random = check_random_state(self.random_state)
        known, labels, weight, others = split_unlabeled(self, X, y, sample_weight, X_unlabeled)
        others = others[random.permutation(len(others))[:MOST_ROWS]]
        self.classes_, codes = np.unique(labels, return_inverse=True)
        base = build(*BASES[self.base]) if isinstance(self.base, str) else clone(self.base)
        settings = {"random_state": random.randint(2**31 - 1), "n_jobs": self.n_jobs}
        base.set_params(**{name: value for name, value in settings.items() if base.get_params().get(name, 0) is None})

        def fitted(rows: np.ndarray, guesses: np.ndarray) -> Any:
            weights = np.append(weight, np.full(len(rows), weight.mean()))
            offered = {"sample_weight": None if sample_weight is None else weights, "categorical": categorical}
            taken = {name: each for name, each in offered.items() if each is not None and has_fit_parameter(base, name)}
            return clone(base).fit(np.concatenate([known, rows]), np.append(codes, guesses), **taken)

        self.estimator_ = fitted(others[:0], codes[:0])
        if not len(others):
            return self
        for done in range(1, self.rounds + 1):
            probabilities = self.estimator_.predict_proba(others)
            adopted = surest(probabilities, self.share * done / self.rounds)
            self.estimator_ = fitted(others[adopted], probabilities[adopted].argmax(axis=1))
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """One column of probabilities for each of ``classes_``."""
        rows = check_rows(self, X, "estimator_")
        return self.estimator_.predict_proba(rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def surest(probabilities: np.ndarray, share: float) -> np.ndarray:
    """The positions of this share of each predicted class's rows."""
    order = np.argsort(-probabilities.max(axis=1), kind="stable")
    guesses = probabilities.argmax(axis=1)[order]
    by_class = [order[guesses == each] for each in np.unique(guesses)]
    return np.concatenate([rows[: round(share * len(rows))] for rows in by_class])
