"""What a fitted model says about its columns: Shapley values, importances and partial dependence."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from automl_forest.contract.column import Column
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.kinds import Category
from automl_forest.data.raw import as_raw
from automl_forest.data.table import Table
from automl_forest.model.background import as_table
from automl_forest.model.result import STORED_EARLIER, Result
from automl_forest.model.shapley import shapley_values

MOST_VALUES = 200_000_000
MOST_LEVELS = 8
SHUFFLES, COLUMNS_AT_ONCE = 4, 25


def explain(result: Result, X: Any, background: Any, n_jobs: int) -> pd.DataFrame:
    """See `Estimator.explain`."""
    if background is None and result.background is None:
        raise AutoForestError(
            f"{STORED_EARLIER} explanations; fit it again, or pass some rows as background= in Python."
        )
    if background is None and result.frame_stages:
        raise AutoForestError(
            f"The stage {listing(result.frame_stages)} reads raw cells, and the model keeps none to compare rows with; "
            "pass some rows as background= in Python."
        )
    raw, schema, outputs = as_raw(X), result.schema, output_names(result)
    table = result.table(raw)
    table = table if result.frame_stages else replace(table, frame=None)
    others = _background(result) if background is None else result.table(background)
    if not len(others):
        raise AutoForestError("The background has no rows.")
    if (n_values := len(table) * schema.n_inputs * len(outputs)) > MOST_VALUES:
        raise AutoForestError(f"That would be {n_values:,} Shapley values; explain fewer rows at a time.")
    predict = partial(_predict, result, n_jobs=n_jobs)
    values = shapley_values(predict, table, others, schema).transpose(0, 2, 1)
    names = pd.Index([column.name for column in schema.columns] if schema.named else range(schema.n_inputs))
    frame = pd.DataFrame(
        values.reshape(len(table), len(outputs) * len(names)),
        raw.index if isinstance(raw, pd.DataFrame) else None,
        pd.MultiIndex.from_product([outputs, names]) if len(outputs) > 1 else names,
    )
    base = predict(others).mean(axis=0)  # shap's plots want numpy's own floats.
    frame.attrs["base_value"] = dict(zip(outputs, base)) if len(outputs) > 1 else base[0]
    return frame


def output_names(result: Result) -> list[Any]:
    """What gets explained: the positive class of two, each of more classes, or each target's position."""
    target = result.target
    if target.classes is None:
        return list(range(target.n_outputs))
    return [target.pos_label] if target.task == "binary" else target.classes.tolist()


@dataclass(frozen=True)
class Importances:
    """A share for each of the schema's columns, and how they were measured."""

    shares: np.ndarray
    method: Literal["held out", "splits", "sensitivity"]

    @classmethod
    def of(cls, result: Result) -> "Importances | None":
        """By the best method that the model allows. Only one that an earlier version stored may allow none."""
        if result.importance is not None:
            rises = [result.importance.get(column.name, 0.0) for column in result.schema.columns]
            return cls(_shares(np.array(rises)), "held out")
        if (gains := result.split_importances()) is not None:
            return cls(gains, "splits")
        return None if result.background is None else cls(_shares(_sensitivity(result)), "sensitivity")


@dataclass(frozen=True)
class Dependence:
    """The mean prediction for the background as one column takes some typical values."""

    column: Column
    grid: np.ndarray
    """The column's first feature, ascending. NaN, for a gap, comes last."""
    means: np.ndarray
    """With a column for each output."""

    @classmethod
    def of(cls, result: Result, position: int) -> "Dependence":
        assert result.background is not None
        column, features = result.schema.columns[position], result.schema.spans[position]
        typical = result.background[:, features]
        grid = typical[np.unique(typical[:, 0], return_index=True)[1]]
        if isinstance(column, Category):  # Also levels that are too rare to be typical
            codes = np.arange(min(len(column.levels), MOST_LEVELS))[:, None]
            grid = np.concatenate([codes, grid[np.isnan(grid[:, 0])]])
        values = np.tile(result.background, (len(grid), 1, 1))
        values[:, :, features] = grid[:, None]
        return cls(column, grid[:, 0], _predict_copies(result, values).mean(axis=1))


def _sensitivity(result: Result) -> np.ndarray:
    """How far the background's predictions move, on average, when a column is shuffled."""
    assert result.background is not None
    background, spans = np.tile(result.background, (SHUFFLES, 1)), result.schema.spans
    before, shuffled = _predict_copies(result, background[None]), np.random.default_rng(0).permutation(background)
    moves = []
    for start in range(0, len(spans), COLUMNS_AT_ONCE):
        some = spans[start : start + COLUMNS_AT_ONCE]
        values = np.tile(background, (len(some), 1, 1))
        for copy, features in zip(values, some):
            copy[:, features] = shuffled[:, features]
        moves.append(np.abs(_predict_copies(result, values) - before).mean(axis=(1, 2)))
    return np.concatenate(moves) * [len(features) > 0 for features in spans]


def _shares(values: np.ndarray) -> np.ndarray:
    return values.clip(0) / (values.clip(0).sum() or 1.0)


def _background(result: Result) -> Table:
    assert result.background is not None
    return as_table(result.background, result.schema)


def _predict_copies(result: Result, copies: np.ndarray) -> np.ndarray:
    """By copy of the background, row and output."""
    table = as_table(copies.reshape(-1, copies.shape[2]), result.schema)
    return _predict(result, table).reshape(*copies.shape[:2], -1)


def _predict(result: Result, table: Table, n_jobs: int = 1) -> np.ndarray:
    """On the user's scale, with a column for each of `output_names`."""
    output = result.output(result.model.predict(table, n_jobs)).reshape(len(table), -1)
    return output[:, [result.target.positive]] if result.target.task == "binary" else output
