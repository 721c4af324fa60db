"""Lays out the columns that moved each prediction the most."""

from typing import Any

import numpy as np
import pandas as pd

from automl_forest.estimators.labels import is_multi_label

ROWS_AT_ONCE = 200
"""All the Shapley values of a chunk could fill the memory."""


def reasons(model: Any, X: pd.DataFrame, predicted: pd.DataFrame, count: int) -> pd.DataFrame:
    """``base_value``, then ``reason_N`` with a column's name and ``effect_N`` with its Shapley value.

    Of many classes, the predicted one is explained. Several targets or labels each get these columns.
    """
    parts = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(X), ROWS_AT_ONCE)] or [slice(0)]
    return pd.concat([_reasons(model, X.iloc[part], predicted.iloc[part], count) for part in parts], ignore_index=True)


def _reasons(model: Any, X: pd.DataFrame, predicted: pd.DataFrame, count: int) -> pd.DataFrame:
    frame = model.explain(X)
    base = frame.attrs["base_value"]
    if not isinstance(base, dict):
        return _largest(frame.to_numpy(), frame.columns, base, count)
    names = frame[next(iter(base))].columns
    values, bases = frame.to_numpy().reshape(len(X), len(base), len(names)), np.array(list(base.values()))
    if hasattr(model, "classes_") and not is_multi_label(model):
        own = pd.Index(model.classes_).get_indexer(predicted["prediction"])
        return _largest(values[np.arange(len(X)), own], names, bases[own], count)
    each = [_largest(values[:, at], names, bases[at], count).add_suffix(f"_{name}") for at, name in enumerate(base)]
    return pd.concat(each, axis=1)


def _largest(values: np.ndarray, names: pd.Index, base: Any, count: int) -> pd.DataFrame:
    columns = {"base_value": np.broadcast_to(base, len(values))}
    for rank, at in enumerate(np.argsort(-np.abs(values), axis=1, kind="stable").T[:count], 1):
        effects = values[np.arange(len(values)), at]
        columns[f"reason_{rank}"] = np.where(effects == 0, "", names.to_numpy(str)[at])
        columns[f"effect_{rank}"] = effects
    return pd.DataFrame(columns)
