"""The columns that a transformer given as ``features=`` makes from the target, fitted again inside each fold."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.features import FEATURES, differing, fitted, rows_of, transformed
from automl_forest.data.kinds import Text
from automl_forest.data.schema import Schema
from automl_forest.data.splits import SplitPlan
from automl_forest.data.table import Table

INNER_FOLDS = 5
_AS_A_STAGE = 'give it as Stage(..., form="frame", supervised=True), which each fold keeps for itself'


def supervised_names(transformer: Any, frame: pd.DataFrame, made: pd.DataFrame, y: np.ndarray, seed: int) -> list[str]:
    """The columns that change when the target is shuffled. The others cannot give it away."""
    shuffled = np.random.default_rng(seed).permutation(y)
    blind = transformed(fitted(transformer, frame, shuffled, seed), frame, FEATURES)
    if set(blind.columns) != set(made.columns):
        raise AutoForestError(f"{FEATURES} chooses its columns by the target; {_AS_A_STAGE}.")
    return differing(made, blind)


@dataclass(frozen=True)
class SupervisedColumns:
    """No training row gets its values from its own label, nor any row of a fold from a label that is held out."""

    transformer: Any
    frame: pd.DataFrame
    """The transformer's input."""
    schema: Schema
    """Of these columns alone."""
    features: np.ndarray
    """Where their features stand in the table."""
    by_fold: dict[int | None, np.ndarray] = field(default_factory=dict)
    """Their values for all rows. Those under None are for a fit that holds no row out."""

    @classmethod
    def of(cls, names: list[str], transformer: Any, frame: pd.DataFrame, schema: Schema) -> "SupervisedColumns | None":
        own = [at for at, column in enumerate(schema.columns) if column.name in names and column.is_used]
        columns, spans = [schema.columns[at] for at in own], schema.spans
        if texts := [column.name for column in columns if isinstance(column, Text)]:
            raise AutoForestError(f"{FEATURES} makes free text from the target, in {listing(texts)}; {_AS_A_STAGE}.")
        if not own:
            return None
        alone = Schema(columns, list(range(len(own))), len(own), named=True, keeps_sparse=False, is_settled=True)
        return cls(transformer, frame, alone, np.concatenate([spans[at] for at in own]))

    def take(self, rows: np.ndarray) -> "SupervisedColumns":
        return replace(self, frame=rows_of(self.frame, rows), by_fold={})

    def cross_fitted(self, y: np.ndarray, plan: SplitPlan) -> "SupervisedColumns":
        training: dict[int | None, np.ndarray] = {at: fold.train for at, fold in enumerate(plan.folds)}
        training[None] = np.arange(len(y))
        return replace(self, by_fold={fold: self._values(rows, y, plan) for fold, rows in training.items()})

    def placed(self, table: Table, fold: int | None) -> Table:
        """The table with this fold's values."""
        values = table.values.copy()
        values[:, self.features] = self.by_fold[fold]
        return replace(table, values=values)

    def __getstate__(self) -> dict[str, Any]:
        """Workers only place the values, and could not import a transformer that a notebook defines."""
        return {"features": self.features, "by_fold": self.by_fold}

    def _values(self, train: np.ndarray, y: np.ndarray, plan: SplitPlan) -> np.ndarray:
        splits = [(train[inner.train], train[inner.held_out]) for inner in plan.split(INNER_FOLDS, train, salt=1)]
        splits.append((train, np.setdiff1d(np.arange(len(y)), train)))
        values = np.full((len(y), len(self.features)), np.nan, np.float32)
        for seen, unseen in splits:
            if len(unseen):
                transformer = fitted(self.transformer, rows_of(self.frame, seen), y[seen], plan.seed)
                made = transformed(transformer, rows_of(self.frame, unseen), FEATURES)
                values[unseen] = self.schema.encode_with_gaps(made)
        return values
