"""How the built-in estimators read their rows, targets and folds."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from automl_forest.contract.specs import Task

Folds = Sequence[tuple[np.ndarray, np.ndarray]]
"""Pairs of row positions: those to train on, and those held out."""
Finite = bool | Literal["allow-nan"]
TABLE: dict[str, Any] = {"dtype": np.float32, "order": "C", "ensure_all_finite": "allow-nan"}
"""How `validate_data` reads a table that may have gaps."""


def check_table(
    estimator: Any, X: ArrayLike, dtype: type = np.float32, finite: Finite = "allow-nan", reset: bool = True
) -> np.ndarray:
    """`X` as a C-ordered array. With ``reset``, its columns become those that the estimator expects."""
    return validate_data(estimator, X, dtype=dtype, order="C", ensure_all_finite=finite, reset=reset)


def check_rows(
    estimator: Any, X: ArrayLike, fitted: str, dtype: type = np.float32, finite: Finite = "allow-nan"
) -> np.ndarray:
    """`check_table` for an estimator that must already have the attribute ``fitted``."""
    # scikit-learn's checks take longer than predicting a row, so plainly valid input skips them.
    if (
        type(X) is np.ndarray
        and X.dtype in (np.float32, dtype)
        and X.size
        and hasattr(estimator, fitted)
        and X.shape[1:] == (estimator.n_features_in_,)
        and not hasattr(estimator, "feature_names_in_")
        and (not finite or (np.isfinite(X).all() if finite is True else not np.isinf(X).any()))
    ):
        return np.ascontiguousarray(X, dtype)
    check_is_fitted(estimator, fitted)
    return check_table(estimator, X, dtype, finite, reset=False)


def row_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """One finite, non-negative weight per row, of which some are above zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    check_one_per_row("sample_weight", weights, n_rows)
    if weights.min() < 0:
        raise ValueError(f"Weights must not be negative, but row {weights.argmin()} has {weights.min()}.")
    if weights.max() == 0:
        raise ValueError("At least one row must have a weight above zero.")
    return weights


def check_one_per_row(name: str, values: np.ndarray, n_rows: int) -> None:
    if values.shape != (n_rows,):
        raise ValueError(f"{name} must have one value for each of the {n_rows} rows, not shape {values.shape}.")


def split_unlabeled(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, X_unlabeled: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rows with a label, their labels and weights, and the rows with none: those of -1, and ``X_unlabeled``."""
    table, labels = validate_data(estimator, X, y, **TABLE)
    weight = row_weights(sample_weight, len(table))
    # Among words, numpy and a CSV file both make "-1" of it.
    unknown = labels.astype(str) == "-1" if labels.dtype.kind in "UO" else labels == -1
    known = ~unknown & (weight > 0)
    if not known.any():
        raise ValueError("No row has both a label and a weight above zero.")
    labels = np.array(labels[known].tolist())
    check_classification_targets(labels)
    more = [] if X_unlabeled is None else [check_table(estimator, X_unlabeled, reset=False)]
    return table[known], labels, weight[known], np.concatenate([table[unknown], *more])


def check_target(X: np.ndarray, y: ArrayLike | None, task: Task | None) -> tuple[np.ndarray, bool]:
    """The target, with classes numbered from 0, and whether it is one for regression."""
    if y is None:
        raise ValueError("A supervised stage requires y to be passed, but the target y is None.")
    target = np.asarray(y)
    check_consistent_length(X, target)
    if target.shape[1:] == (1,):
        target = target[:, 0]
    if task == "regression" or (task is None and _is_continuous(target)):
        return check_array(target, dtype=np.float64, ensure_2d=False, input_name="y"), True
    return np.unique(target, return_inverse=True)[1], False


def _is_continuous(target: np.ndarray) -> bool:
    return target.ndim > 1 or type_of_target(target, "y", raise_unknown=True) == "continuous"


def deal_folds(target: np.ndarray, n_folds: int, random: np.random.RandomState) -> Folds:
    """Folds that share out the classes, or the range of values, evenly. Rare classes are welcome."""
    if len(target) < 2:
        raise ValueError("Cross-fitting needs two rows, but there is only 1 sample.")
    n_folds = min(n_folds, len(target))
    part = np.empty(len(target), int)
    order = np.lexsort((random.permutation(len(target)), target.reshape(len(target), -1)[:, 0]))
    part[order] = np.arange(len(target)) % n_folds
    return [(np.flatnonzero(part != each), np.flatnonzero(part == each)) for each in range(n_folds)]
