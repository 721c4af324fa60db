"""Makes a Metric from what a user may pass: a name, a scikit-learn scorer or a plain function."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Metric


def described(metric: Any, registry: Registry, classifies: bool) -> Metric | None:
    """The metric, unless it is a callable that has to be tried out on the classes first."""
    metric = ("log_loss" if classifies else "rmse") if metric is None else metric
    found = registry.metric(metric) if isinstance(metric, str) else metric
    if not isinstance(found, Metric):
        return None
    if classifies == (found.takes == "values"):
        task, use = ("regression", "Regressor") if classifies else ("classification", "Classifier")
        raise AutoForestError(f"{found.name} is a {task} metric; use it with a {use}.")
    return found


def from_callable(function: Callable[..., float], classes: np.ndarray | None) -> Metric:
    """Find out what the function takes, and which way is better, by showing it good and bad answers."""
    parameters = inspect.signature(function).parameters
    is_scorer = (
        "estimator" in parameters
        or len([p for p in parameters.values() if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD]) == 3
    )
    weighted = "sample_weight" in parameters or any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    name = getattr(function, "__name__", repr(function))
    if classes is None:
        y = np.arange(1.0, 13.0)
        trials = [("values", y * 1.01, y[::-1])]
    else:
        y = np.arange(12 * len(classes)) % len(classes)
        wrong = (y + 1) % len(classes)
        sure = np.eye(len(classes)) * 0.8 + 0.2 / len(classes)
        trials = [("probabilities", sure[y], sure[wrong]), ("labels", y, wrong)]

    def call(y: np.ndarray, output: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        if sample_weight is not None and not weighted:
            raise AutoForestError(f"There are sample weights, but the metric {name} takes no sample_weight.")
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if classes is not None:
            y, output = classes[y], classes[output] if output.ndim == 1 else output
        if is_scorer:
            echo = _Echo() if classes is None else _ClassEcho(classes, output.ndim == 2)
            return function(echo, output, y, **weights)
        is_pair = classes is not None and output.shape[1:] == (2,)
        return function(y, output[:, 1] if is_pair else output, **weights)

    for takes, good, bad in trials:
        with suppress(AttributeError, IndexError, TypeError, ValueError):
            high, low = float(call(y, good)), float(call(y, bad))
            if high > low or high < low:
                # Scorers negate losses; undo that, so that scores are shown in their natural sign.
                sign = -1 if is_scorer and low < high <= 0 else 1
                return Metric(
                    name,
                    lambda *pair, sign=sign, **weights: sign * call(*pair, **weights),
                    takes=takes,  # type: ignore[arg-type]
                    greater_is_better=sign * high > sign * low,
                    decision="tuned" if takes == "labels" else "likeliest",
                )
    raise AutoForestError(
        f"The metric {name} cannot tell right answers from wrong ones when called as f(y_true, y_pred); "
        "describe it with automl_forest.Metric."
    )


class _Echo(BaseEstimator):
    """Lets a scorer see ready-made predictions: they are passed in place of X."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


@dataclass
class _ClassEcho(ClassifierMixin, BaseEstimator):
    classes_: np.ndarray
    has_probabilities: bool

    def predict(self, X: np.ndarray) -> np.ndarray:
        if self.has_probabilities:
            raise ValueError("This scorer wants labels.")
        return X

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return X
