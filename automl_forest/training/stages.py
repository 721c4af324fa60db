"""Fits one stage on one set of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.specs import Params, Stage
from automl_forest.contract.storable import Storable
from automl_forest.data.dataset import Dataset, pick
from automl_forest.data.features import check_order, checked, differing, rows_of, transformed
from automl_forest.data.kinds import Text
from automl_forest.data.recognition import IGNORE
from automl_forest.data.schema import Schema
from automl_forest.data.supervised import INNER_FOLDS
from automl_forest.data.table import Table
from automl_forest.training.adapters import accepted, make
from automl_forest.training.forms import DenseEncoder
from automl_forest.training.signs import signs_of_input


@dataclass
class FittedStage(Storable):
    """A fitted transformer, with what turns the table into its input."""

    name: str
    transformer: Any
    form: str
    encoder: DenseEncoder | None
    replaces_input: bool
    schema: Schema | None = None
    """Of the columns that a frame stage returns."""

    def input(self, table: Table) -> Any:
        if self.form == "sparse":
            return table.sparse
        if self.form == "frame":
            return table.frame
        return self.encoder.transform(table.values) if self.encoder else table.values

    def transform(self, table: Table) -> np.ndarray:
        if self.schema is None:
            return _features(self.transformer.transform(self.input(table)))
        if table.frame is None:
            return np.full((len(table), len(self.schema.categorical)), np.nan, np.float32)
        return self.schema.encode(transformed(self.transformer, table.frame, self._subject)).values

    def learn_output(self, output: Any, X: Any) -> np.ndarray:
        """The features in the transformer's output for its training rows, from which a frame stage takes its schema."""
        if self.form != "frame":
            return _features(output)
        made = checked(output, self.transformer, len(X), self._subject)
        check_order(self.transformer, X, self._subject)
        self.schema = _schema_of(made, X, self.replaces_input)
        return self.schema.encode(made).values

    def transform_by(self, twin: Any, X: Any) -> np.ndarray:
        """The features from the same transformer, fitted on other rows."""
        if self.schema is None:
            return _features(twin.transform(X))
        return self.schema.encode_with_gaps(transformed(twin, X, self._subject))

    @property
    def categorical(self) -> np.ndarray | None:
        """Which of its features are category codes, if any can be."""
        return None if self.schema is None else self.schema.categorical

    @property
    def _subject(self) -> str:
        return f"The stage {self.name!r}"

    def columns(self, depth: int) -> slice:
        """The part of its output that a layer gets."""
        return getattr(self.transformer, "layer_columns", lambda depth: slice(None))(depth)


@dataclass
class StageOutput:
    """A fitted stage and its features."""

    stage: FittedStage
    features: np.ndarray
    """For all rows. Those of the rows that a supervised stage was fitted on are cross-fitted."""


def is_supervised(stage: Stage, params: Params) -> bool:
    return stage.supervised(params) if callable(stage.supervised) else stage.supervised


@dataclass(frozen=True)
class StageFit:
    """The task that fits a stage on the training rows of a fold or, with no fold, on all rows."""

    stage: Stage
    params: Params
    fold: int | None
    seed: int

    def __call__(self, data: Dataset, n_threads: int = 1) -> StageOutput:
        stage, everything, data = self.stage, np.arange(len(data)), data.in_fold(self.fold)
        if stage.form == "frame" and data.table.frame is None:
            raise AutoForestError(f"The stage {stage.name!r} needs named columns, which sparse input does not have.")
        rows = data.trainable(everything if self.fold is None else data.plan.folds[self.fold].train)
        table = data.table.take(rows)
        encoder = DenseEncoder.fit(table.values, table.categorical) if stage.form == "dense" else None
        transformer = make(stage.transformer, self.params, self.seed, n_threads)
        fitted = FittedStage(stage.name, transformer, stage.form, encoder, stage.replaces_input)
        training = self._fit_transform(fitted, fitted.input(table), data, rows, n_threads)
        if np.array_equal(rows, everything):
            return StageOutput(fitted, training)
        features = np.empty((len(data), training.shape[1]), np.float32)
        features[rows] = training
        others = np.setdiff1d(everything, rows)
        features[others] = fitted.transform(data.table.take(others))
        return StageOutput(fitted, features)

    def _fit_transform(
        self, fitted: FittedStage, X: Any, data: Dataset, rows: np.ndarray, n_threads: int
    ) -> np.ndarray:
        """Fit the transformer, and give the training rows features that were made without their own labels."""
        transformer, supervised = fitted.transformer, is_supervised(self.stage, self.params)
        folds = data.plan.split(INNER_FOLDS, rows, salt=1) if supervised else None
        reads_features = self.stage.form in ("codes", "dense")
        signs = signs_of_input(data.monotone, X.shape[1], fitted.encoder) if reads_features else None

        def call(method: Any, part: np.ndarray | slice) -> Any:
            arguments = accepted(
                method,
                sample_weight=pick(data.training_weight, rows[part]),
                groups=pick(data.plan.groups, rows[part]),
                categorical=data.table.categorical if self.stage.form == "codes" else None,
                X_unlabeled=None if data.unlabeled is None else fitted.input(data.unlabeled),
                task=data.task,
                monotone=signs,
                folds=folds,
            )
            return method(_rows(X, part), _labels(data, rows[part]) if supervised else None, **arguments)

        cross_fits_itself = folds and accepted(transformer.fit_transform, folds=folds)
        if cross_fits_itself:
            return fitted.learn_output(call(transformer.fit_transform, slice(None)), X)
        call(transformer.fit, slice(None))
        features = fitted.learn_output(transformer.transform(_rows(X, slice(None))), X)
        if folds is None:
            return features
        features = np.full_like(features, np.nan)
        for inner in folds:
            twin = make(self.stage.transformer, self.params, self.seed, n_threads)
            call(twin.fit, inner.train)
            held_out = fitted.transform_by(twin, _rows(X, inner.held_out))
            if held_out.shape[1] == features.shape[1]:  # It is not when a rare class is absent.
                features[inner.held_out] = held_out
        return features


def _rows(X: Any, rows: np.ndarray | slice) -> Any:
    return rows_of(X, rows) if isinstance(X, pd.DataFrame) else X[rows]


def _schema_of(made: pd.DataFrame, frame: pd.DataFrame, replaces_input: bool) -> Schema:
    """Columns that come back unchanged are not added a second time. A stage has no n-grams, so text is a category."""
    new = made.columns if replaces_input else differing(made, frame.rename(columns=str))
    kinds = dict.fromkeys(made.columns.difference(new), IGNORE)
    schema = Schema.learn(made, columns=kinds)
    if texts := {column.name: "category" for column in schema.columns if isinstance(column, Text)}:
        schema = Schema.learn(made, columns=kinds | texts)
    return schema.settled()


def _labels(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """As scikit-learn has them: classes numbered with no gaps, and a single target flat."""
    if data.is_classification:
        return np.unique(data.y[rows], return_inverse=True)[1]
    return data.y[rows, 0] if data.n_outputs == 1 else data.y[rows]


def _features(output: Any) -> np.ndarray:
    features = np.array(output.toarray() if sparse.issparse(output) else output, np.float32)
    features[np.isinf(features)] = np.nan
    return features
