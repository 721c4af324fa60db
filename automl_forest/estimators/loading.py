"""Turns a model file back into an estimator."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from automl_forest.estimators.auto import AutoForestClassifier, AutoForestRegressor
from automl_forest.estimators.cascade import CascadeClassifier, CascadeRegressor
from automl_forest.registry import Registry
from automl_forest.saving.model_file import load_model

ESTIMATORS: dict[str, Any] = {
    each.__name__: each for each in (AutoForestClassifier, AutoForestRegressor, CascadeClassifier, CascadeRegressor)
}


def load(path: str | PathLike[str], *, plugins: Sequence[object] | None = None, trust: bool = False) -> Any:
    """Open a saved model.

    No code from the file runs unless ``trust`` is set, which only a learner that belongs to no plugin
    or known library needs, such as one that was defined in a notebook.
    """
    name, params, result = load_model(path, Registry(plugins), trust)
    estimator = ESTIMATORS[name](**params | {"plugins": plugins})
    estimator.result_ = result
    return estimator
