"""Gives any scikit-learn estimator only what it takes, and gets from it what the engine needs."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.pipeline import Pipeline

from automl_forest.contract.specs import Builder, Params, build
from automl_forest.contract.storable import Storable


def make(builder: Builder, params: Params, seed: int, n_jobs: int = 1) -> Any:
    """Build an estimator, with the engine's seed wherever it has none, and the engine's threads."""
    estimator = build(builder, params)
    own = estimator.get_params()
    settings = {name: seed for name in own if name.endswith("random_state") and own[name] is None}
    # None already means one thread, and some estimators warn if their n_jobs is set at all.
    settings |= {name: n_jobs for name in own if name.endswith("n_jobs") and (own[name] or 1) != n_jobs}
    if isinstance(estimator, Storable) and "n_jobs" in own:
        settings["n_jobs"] = n_jobs
    return estimator.set_params(**settings)


def accepted(method: Callable[..., Any], **offered: Any) -> dict[str, Any]:
    """Those of the offered keyword arguments that the method names."""
    owner = getattr(method, "__self__", None)
    if isinstance(owner, Pipeline):
        name, last = owner.steps[-1]
        weight = accepted(last.fit, sample_weight=offered.get("sample_weight"))
        return {f"{name}__{argument}": value for argument, value in weight.items()}
    named = inspect.signature(method).parameters
    return {name: value for name, value in offered.items() if name in named and value is not None}


def probabilities(classifier: Any, X: np.ndarray) -> np.ndarray:
    """Class probabilities. Scores and votes are only put into shape here; blending calibrates them."""
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(X)
    if hasattr(classifier, "decision_function"):
        scores = classifier.decision_function(X)
        return softmax(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, axis=1)
    return np.equal.outer(classifier.predict(X), classifier.classes_).astype(np.float32)


@dataclass
class Constant(Storable):
    """The whole answer for training rows that share one target, or that no feature tells apart."""

    value: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.tile(self.value, (len(X), 1))

    predict_proba = predict


@dataclass
class PerTarget(Storable):
    """One regressor for each output."""

    regressors: list[Any]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([regressor.predict(X) for regressor in self.regressors])
