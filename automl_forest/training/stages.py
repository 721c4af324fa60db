"""Fits one stage on one set of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from automl_forest.contract.specs import Params, Stage
from automl_forest.contract.storable import Storable
from automl_forest.data.dataset import Dataset, pick
from automl_forest.data.table import Table
from automl_forest.training.adapters import accepted, make
from automl_forest.training.forms import DenseEncoder
from automl_forest.training.signs import signs_of_input

INNER_FOLDS = 5


@dataclass
class FittedStage(Storable):
    """A fitted transformer, with what turns the table into its input."""

    name: str
    transformer: Any
    form: str
    encoder: DenseEncoder | None
    replaces_input: bool

    def input(self, table: Table) -> Any:
        if self.form == "sparse":
            return table.sparse
        return self.encoder.transform(table.values) if self.encoder else table.values

    def transform(self, table: Table) -> np.ndarray:
        return _features(self.transformer.transform(self.input(table)))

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
        stage, everything = self.stage, np.arange(len(data))
        rows = data.trainable(everything if self.fold is None else data.plan.folds[self.fold].train)
        table = data.table.take(rows)
        encoder = DenseEncoder.fit(table.values, table.categorical) if stage.form == "dense" else None
        transformer = make(stage.transformer, self.params, self.seed, n_threads)
        fitted = FittedStage(stage.name, transformer, stage.form, encoder, stage.replaces_input)
        training = self._fit_transform(fitted, fitted.input(table), data, rows, n_threads)
        if len(rows) == len(data):
            return StageOutput(fitted, training)
        features = np.empty((len(data), training.shape[1]), np.float32)
        features[rows] = training
        others = np.setdiff1d(everything, rows, assume_unique=True)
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
            return method(X[part], _labels(data, rows[part]) if supervised else None, **arguments)

        cross_fits_itself = folds and accepted(transformer.fit_transform, folds=folds)
        if cross_fits_itself:
            return _features(call(transformer.fit_transform, slice(None)))
        call(transformer.fit, slice(None))
        features = _features(transformer.transform(X))
        if folds is None:
            return features
        features = np.full_like(features, np.nan)
        for inner in folds:
            twin = make(self.stage.transformer, self.params, self.seed, n_threads)
            call(twin.fit, inner.train)
            held_out = _features(twin.transform(X[inner.held_out]))
            if held_out.shape[1] == features.shape[1]:  # It is not when a rare class is absent.
                features[inner.held_out] = held_out
        return features


def _labels(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """As scikit-learn has them: classes numbered with no gaps, and a single target flat."""
    if data.is_classification:
        return np.unique(data.y[rows], return_inverse=True)[1]
    return data.y[rows, 0] if data.n_outputs == 1 else data.y[rows]


def _features(output: Any) -> np.ndarray:
    features = np.array(output.toarray() if sparse.issparse(output) else output, np.float32)
    features[np.isinf(features)] = np.nan
    return features
