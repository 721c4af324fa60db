"""Checks the target, the weights and the groups, and maps predictions back to the user's terms."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from automl_forest.contract.cells import Cells, key
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.specs import Metric, Task
from automl_forest.contract.storable import Storable
from automl_forest.data.kinds.category import bare_number
from automl_forest.data.kinds.number import LARGEST, Number, bounded
from automl_forest.data.kinds.numerals import read_numerals
from automl_forest.data.kinds.parsed import only

MAX_CLASSES = 2_000
YES_AND_NO = (
    ("y", "n"),
    ("t", "f"),
    ("positive", "negative"),
    ("pos", "neg"),
    ("present", "absent"),
    ("presence", "absence"),
)
"""Words that are a yes only beside their no: T may as well stand beside C, or Y beside X."""


@dataclass
class Target(Storable):
    """What is predicted, and how the engine's output is put back in the user's terms."""

    task: Task
    n_outputs: int
    """Classes, or regression targets."""
    classes: np.ndarray | None = None
    log: bool = False
    """Whether the engine works on log(1 + y)."""
    positive: int = 1
    """Of two classes, the position of the one that is looked for."""

    @property
    def pos_label(self) -> Any:
        assert self.classes is not None
        return self.classes.tolist()[self.positive]

    def values(self, prediction: np.ndarray) -> np.ndarray:
        """Regression output on the user's scale, flat if there is one target."""
        values = np.expm1(np.maximum(prediction, 0)) if self.log else prediction
        return values[:, 0] if self.n_outputs == 1 else values


def read_classes(y: Any, n_rows: int, pos_label: Any = None, ordinal: bool = False) -> tuple[Target, np.ndarray]:
    """The class list, and each row's position in it. It is sorted or, if ``ordinal``, in the labels' own order."""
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
    positions = ranks[codes]
    if len(classes) == 2:
        return Target("binary", 2, classes, positive=_positive(classes, positions, pos_label)), positions
    if pos_label is not None:
        raise AutoForestError(f"pos_label (--positive) needs two classes, but there are {listing(classes.tolist())}.")
    if ordinal:
        order = _own_order(classes, _dtype_of(y))
        classes, positions = classes[order], np.argsort(order)[positions]
    return Target("multiclass", len(classes), classes), positions


def check_threshold(threshold: Any, target: Target) -> None:
    if target.task != "binary":
        raise AutoForestError(f"A threshold needs two classes, but the task is {target.task}.")
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise AutoForestError(f"The threshold must be a probability from 0 to 1, not {threshold!r}.")


def find_class(label: Any, classes: list[Any]) -> int | None:
    """The position of a label, which may have been typed: "1" finds 1, and "Yes" finds "yes"."""
    for alike in (str, key, lambda each: bare_number(key(each).casefold())):
        found = [at for at, each in enumerate(classes) if alike(each) == alike(label)]
        if len(found) == 1:
            return found[0]
    return None


def _positive(classes: np.ndarray, positions: np.ndarray, pos_label: Any) -> int:
    """The class that was asked for; else true, yes or 1; else the rarer."""
    labels = classes.tolist()
    if pos_label is not None:
        if (found := find_class(pos_label, labels)) is None:
            raise AutoForestError(f"pos_label (--positive) is {pos_label!r}, but the classes are {listing(labels)}.")
        return found
    names = [bare_number(key(label).casefold()) for label in labels]
    for at, name in enumerate(names):
        if name in ("1", "yes") or (name, names[1 - at]) in YES_AND_NO:
            return at
    return 0 if positions.mean() > 0.5 else 1


def _dtype_of(y: Any) -> Any:
    """As pandas has it, also for a polars column or a frame of one column."""
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    return y.dtypes.iloc[0] if isinstance(y, pd.DataFrame) else getattr(y, "dtype", None)


def _own_order(classes: np.ndarray, dtype: Any) -> np.ndarray:
    """The positions of the classes from the lowest to the highest."""
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return np.argsort(dtype.categories.get_indexer(classes))
    if not any(isinstance(label, str) for label in classes):
        return np.arange(len(classes))
    numerals = read_numerals(Cells(pd.Series(classes, dtype=object)))
    if np.isnan(numerals.values).any() or len(numerals.units) > 1:
        raise AutoForestError(
            f"This metric needs classes with an order, but {listing(classes.tolist())} have none; "
            "give numbers or an ordered pandas Categorical (--order low,medium,high)."
        )
    return np.argsort(numerals.values, kind="stable")


def read_values(y: Any, n_rows: int, log: bool) -> tuple[Target, np.ndarray]:
    """A regression target, with one column per output."""
    values = _by_position(y, n_rows, "y").reshape(n_rows, -1)
    values = np.column_stack([_numbers(column, "target") for column in values.T])
    _refuse(~(np.abs(values).max(axis=1) <= LARGEST), "The target is missing (NaN) or infinite")
    if log:
        _refuse(values.min(axis=1) < 0, "This metric takes the target's logarithm, but it is negative")
    return Target("regression", values.shape[1], log=log), np.log1p(values) if log else values


def check_amounts(y: np.ndarray, metric: Metric, weight: np.ndarray | None) -> None:
    """Refuse the targets that have no Tweedie deviance."""
    if metric.loss != "tweedie":
        return
    if not 1 <= metric.power <= 2:
        raise AutoForestError(f"The power of {metric.name} must be from 1 to 2, not {metric.power!r}.")
    _refuse(y.min(axis=1) < 0, f"{metric.name} is for counts and amounts, but the target is negative")
    if metric.power == 2:
        _refuse(y.min(axis=1) == 0, f"{metric.name} takes no zeros, unlike a power under 2, but the target is zero")
    if not np.average(y, axis=0, weights=weight).all():
        raise AutoForestError(f"{metric.name} needs a target above zero in some row that has any weight.")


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
    cells = Cells(pd.Series(values), name)
    numerals = read_numerals(cells)
    return bounded(Number(name, only(numerals.proves), units=list(numerals.units)[:1]).values(cells))


def _refuse(bad: np.ndarray, problem: str) -> None:
    if bad.any():
        raise AutoForestError(f"{problem} in rows {listing((np.flatnonzero(bad) + 1).tolist())} (counted from 1).")
