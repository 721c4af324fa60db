"""Multi-label classification by binary relevance: a model for each label, whose answers are put side by side."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.target import read_classes
from automl_forest.estimators.targets import settings_by_target

Method = TypeVar("Method", bound=Callable[..., Any])


class OneModelPerLabel(AutoForestError, AttributeError):
    """A multi-label model was asked for what only the model of one label has."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "A multi-label model holds a model for each label; in Python, ask one of those, as in estimators_[0]."
        )


def read_labels(y: Any, pos_label: Any) -> pd.DataFrame | None:
    """The columns of a multi-label target, checked, or None if ``y`` is a single column."""
    y = y.toarray() if sparse.issparse(y) else y.to_pandas() if hasattr(y, "to_pandas") else y
    y = y if isinstance(y, pd.DataFrame | pd.Series) else np.asarray(y)
    if y.ndim != 2 or y.shape[1] < 2:
        return None
    labels = pd.DataFrame(y)
    if labels.columns.astype(str).has_duplicates:
        raise AutoForestError(f"Each label needs a name of its own, but they are {listing(labels.columns)}.")
    for name, column in labels.items():
        if column.nunique() > 2:
            raise AutoForestError(
                f"Each of several labels needs two classes, such as 0 and 1, but {name!r} has {column.nunique():,}; "
                "fit it on its own or, for numbers, use a regressor (--task regression)."
            )
        try:
            read_classes(column, len(column), pos_label)
        except AutoForestError as error:
            raise AutoForestError(f"Label {name!r}: {error}") from error
    return labels


def fit_each(estimator: Any, X: Any, labels: pd.DataFrame, started: float, **arguments: Any) -> list[Any]:
    """A fitted copy of the estimator for each label."""
    settings = estimator.get_params(deep=False)
    if isinstance(settings["cv"], Iterator):  # Every label needs its pairs.
        settings["cv"] = list(settings["cv"])
    blank = clone(copy.copy(estimator).set_params(cv=None))
    models = []
    for name, own in zip(labels, settings_by_target(settings, labels.columns.tolist(), started)):
        model = copy.copy(blank).set_params(**own).fit(X, labels[name], **arguments)
        models.append(model.set_params(threshold=None))  # The whole model's holds for as long as that has one.
    return models


def is_multi_label(estimator: Any) -> bool:
    return "estimators_" in vars(estimator)


def models_of(estimator: Any) -> list[Any]:
    """The model of each label, under those parameters of the whole that need no new fit; else just itself."""
    if not is_multi_label(estimator):
        return [estimator]
    models = [copy.copy(model) for model in estimator.estimators_]
    for model in models:
        model.n_jobs, model.plugins = estimator.n_jobs, estimator.plugins
        model.threshold = model.threshold if estimator.threshold is None else estimator.threshold
    return models


def by_label(combine: Callable[[list[Any], Any], Any]) -> Callable[[Method], Method]:
    """Makes a multi-label model answer with ``combine(the answer of each label's model, the whole model)``."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def answer(self: Any, *arguments: Any, **keywords: Any) -> Any:
            if not is_multi_label(self):
                return method(self, *arguments, **keywords)
            return combine([method(model, *arguments, **keywords) for model in models_of(self)], self)

        return cast(Method, answer)

    return decorate


def first(answers: list[Any], _: Any) -> Any:
    return answers[0]


def mean(answers: list[Any], _: Any) -> Any:
    return np.mean(answers, axis=0)


def listed(answers: list[Any], _: Any) -> list[Any]:
    return answers


def array(answers: list[Any], _: Any) -> np.ndarray:
    return np.array(answers)


def side_by_side(answers: list[np.ndarray], _: Any) -> np.ndarray:
    """Words beside numbers stay what they are."""
    are_alike = len({answer.dtype.kind for answer in answers}) == 1
    return np.column_stack([answer if are_alike else answer.astype(object) for answer in answers])


def positive_columns(probabilities: list[np.ndarray], whole: Any) -> np.ndarray:
    positives = [model.result_.target.positive for model in whole.estimators_]
    return np.column_stack([each[:, positive] for each, positive in zip(probabilities, positives)])


def explanations(frames: list[pd.DataFrame], whole: Any) -> pd.DataFrame:
    joined = pd.concat(frames, axis=1, keys=whole.label_names_)
    joined.attrs = {"base_value": {name: each.attrs["base_value"] for name, each in zip(whole.label_names_, frames)}}
    return joined


def leaderboards(boards: list[pd.DataFrame], whole: Any) -> pd.DataFrame:
    return pd.concat(boards, keys=whole.label_names_, names=["label"]).reset_index("label").reset_index(drop=True)


def recipes(each: list[dict[str, Any]], whole: Any) -> dict[str, Any]:
    return {"labels": dict(zip(map(str, whole.label_names_), each))}


def notes(each: list[list[str]], whole: Any) -> list[str]:
    """What holds for all labels is said once."""
    shared = [note for note in each[0] if all(note in own for own in each)]
    own = [
        f"Label {name!r}: {note}" for name, own in zip(whole.label_names_, each) for note in own if note not in shared
    ]
    return shared + own


def feature_names(each: list[Sequence[str]], whole: Any) -> np.ndarray:
    return np.array([f"{label}_{name}" for label, names in zip(whole.label_names_, each) for name in names], object)


def new_model(models: list[Any], whole: Any) -> Any:
    new = copy.copy(whole)
    new.estimators_ = [model.set_params(threshold=old.threshold) for model, old in zip(models, whole.estimators_)]
    return new
