"""Checks the target, the weights and the groups, and maps predictions back to the user's terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.specs import Task
from automl_forest.contract.storable import Storable
from automl_forest.data.columns import LARGEST, Number

MAX_CLASSES = 2_000


@dataclass
class Target(Storable):
    task: Task
    n_outputs: int
    """Classes, or regression targets."""
    classes: np.ndarray | None = None
    log: bool = False
    """Whether the engine works on log(1 + y)."""

    def values(self, prediction: np.ndarray) -> np.ndarray:
        """Regression output on the user's scale, flat if there is one target."""
        values = np.expm1(np.maximum(prediction, 0)) if self.log else prediction
        return values[:, 0] if self.n_outputs == 1 else values


def read_classes(y: Any, n_rows: int) -> tuple[Target, np.ndarray]:
    """The class list, and each row's position in it."""
    labels = column_or_1d(_by_position(y, n_rows, "y"), warn=True)
    _refuse(pd.isna(labels), "The target is missing (NaN)")
    if labels.dtype == object:
        _refuse(labels == "", "The target is empty")
        # Nullable and categorical columns arrive as objects; numbers and booleans get their own type back.
        labels = np.asarray(pd.Series(labels, dtype=object).infer_objects())
    if labels.dtype.kind == "f":
        _refuse(np.isinf(labels), "The target is infinite")
        _refuse(labels % 1 != 0, "Unknown label type: classes are needed, but the target is continuous")
    codes, found = pd.factorize(labels)
    try:
        classes, ranks = np.unique(found, return_inverse=True)
    except TypeError as error:
        raise AutoForestError(f"Unknown label type: the target mixes types, as in {listing(found)}.") from error
    if len(classes) < 2:
        raise AutoForestError(f"The target has only one class, {listing(classes.tolist())}.")
    if len(classes) > MAX_CLASSES:
        raise AutoForestError(f"The target has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return Target("binary" if len(classes) == 2 else "multiclass", len(classes), classes), ranks[codes]


def read_values(y: Any, n_rows: int, log: bool) -> tuple[Target, np.ndarray]:
    """A regression target, with one column per output."""
    values = _by_position(y, n_rows, "y").reshape(n_rows, -1)
    values = np.column_stack([_numbers(column, "target") for column in values.T])
    _refuse(~(np.abs(values).max(axis=1) <= LARGEST), "The target is missing (NaN) or infinite")
    if log:
        _refuse(values.min(axis=1) < 0, "This metric takes the target's logarithm, but it is negative")
    return Target("regression", values.shape[1], log=log), np.log1p(values) if log else values


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Weights with a mean of one."""
    if sample_weight is None:
        return None
    weights = _numbers(column_or_1d(_by_position(sample_weight, n_rows, "sample_weight")), "sample_weight")
    _refuse(~(weights >= 0), "The sample weight is negative, infinite or missing")
    if not weights.any():
        raise AutoForestError("Every sample weight is zero.")
    return weights / weights.mean()


def read_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    codes, _ = pd.factorize(column_or_1d(_by_position(groups, n_rows, "groups")))
    _refuse(codes < 0, "The group is missing")
    return codes


def _by_position(values: Any, n_rows: int, name: str) -> np.ndarray:
    if values is None:
        raise AutoForestError("This estimator requires y to be passed, but the target y is None.")
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise AutoForestError(f"Complex data not supported, as in {name}.")
    if array.ndim not in (1, 2) or len(array) != n_rows:
        raise AutoForestError(f"X has {n_rows} rows, but {name} has the shape {array.shape}.")
    return array


def _numbers(values: np.ndarray, name: str) -> np.ndarray:
    return Number(name).encode(pd.Series(values, name=name))[0]


def _refuse(bad: np.ndarray, problem: str) -> None:
    if bad.any():
        raise AutoForestError(f"{problem} in rows {listing((np.flatnonzero(bad) + 1).tolist())} (counted from 1).")
