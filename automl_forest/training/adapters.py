"""Gives any scikit-learn estimator only what it takes, and gets from it what the engine needs."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.pipeline import Pipeline

from automl_forest.contract.specs import Builder, Params, build
from automl_forest.contract.storable import Storable

THREAD_PARAMETERS = ("n_jobs", "thread_count")
SEED_PARAMETERS = ("random_state", "random_seed", "seed")
VERBOSITY_PARAMETERS = ("verbose", "verbose_eval", "silent", "logging_level")


def make(builder: Builder, params: Params, seed: int, n_threads: int = 1) -> Any:
    """Build an estimator that has the engine's threads and, wherever it has none, the engine's seed."""
    estimator = build(builder, params)
    for part in _parts(estimator):
        own, names = part.get_params(deep=False), _parameter_names(part)
        settings: dict[str, Any] = {}
        if not (n_threads == 1 and own.get("n_jobs") is None and _is_from_sklearn(part)):
            settings = dict.fromkeys(names & set(THREAD_PARAMETERS), n_threads)
        if "random_state" in names and all(own.get(name) is None for name in SEED_PARAMETERS):
            settings["random_state"] = seed
        # CatBoost's own estimators write a folder of logs and print every round, unless they are told not to.
        if "allow_writing_files" in names:
            if not own.keys() & {"allow_writing_files", "train_dir"}:
                settings["allow_writing_files"] = False
            if not own.keys() & VERBOSITY_PARAMETERS:
                settings["verbose"] = False
        part.set_params(**settings)
    return estimator


def uses_threads(estimator: Any) -> bool:
    return any(_parameter_names(part) & set(THREAD_PARAMETERS) for part in _parts(estimator))


def accepted(method: Callable[..., Any], **offered: Any) -> dict[str, Any]:
    """Those of the offered keyword arguments that the method takes. Weights also reach the estimators inside one."""
    named = inspect.signature(method).parameters
    weights = offered.pop("sample_weight", None)
    arguments = {name: value for name, value in offered.items() if name in named and value is not None}
    if weights is not None and (keyword := weight_keyword(method)):
        arguments[keyword] = weights
    return arguments


def weight_keyword(method: Callable[..., Any]) -> str | None:
    """The keyword through which sample weights reach whatever does the fitting, if they can."""
    owner, parameters = getattr(method, "__self__", None), inspect.signature(method).parameters
    takes_any_keyword = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    # In scikit-learn 1.6 a vote names the weights, and yet only hands them on.
    hands_them_on = takes_any_keyword and hasattr(owner, "estimators")
    if "sample_weight" in parameters and not hands_them_on:
        return "sample_weight"
    if isinstance(owner, Pipeline):
        name, last = owner.steps[-1]
        keyword = weight_keyword(last.fit) if hasattr(last, "fit") else None
        return keyword and f"{name}__{keyword}"
    if not takes_any_keyword:
        return None
    # A vote or a grid search hands its keywords to the estimators that it wraps, so all of them must agree.
    keywords = {weight_keyword(inner.fit) for inner in _inner_estimators(owner) if hasattr(inner, "predict")}
    return keywords.pop() if len(keywords) == 1 else None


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


def _parts(estimator: Any) -> Iterator[Any]:
    """The estimator, and all that are nested in it."""
    yield estimator
    for inner in _inner_estimators(estimator):
        yield from _parts(inner)


def _inner_estimators(estimator: Any) -> Iterator[Any]:
    """Those among its parameters, also in lists of named steps."""
    values = list(estimator.get_params(deep=False).values()) if hasattr(estimator, "get_params") else []
    while values:
        value = values.pop()
        if isinstance(value, list | tuple):
            values += value
        elif hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type):
            yield value


def _parameter_names(estimator: Any) -> set[str]:
    """Some estimators list only the parameters that were set, so the constructor is asked too."""
    return {*estimator.get_params(deep=False), *inspect.signature(type(estimator).__init__).parameters}


def _is_from_sklearn(estimator: Any) -> bool:
    """There an ``n_jobs`` of None already means one thread, and some estimators warn if it is set at all."""
    return type(estimator).fit.__module__.startswith("sklearn.")
