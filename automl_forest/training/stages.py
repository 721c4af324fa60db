"""The unit of work that fits one stage on one fold."""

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

INNER_FOLDS = 5


@dataclass
class FittedStage(Storable):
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
    stage: FittedStage
    features: np.ndarray
    """For all rows. Those of the rows that a supervised stage was fitted on are cross-fitted."""


def is_supervised(stage: Stage, params: Params) -> bool:
    return stage.supervised(params) if callable(stage.supervised) else stage.supervised


def fit_stage(data: Dataset, stage: Stage, params: Params, fold: int | None, seed: int, n_jobs: int) -> StageOutput:
    """Fit on the training rows of a fold or, with None, on all rows."""
    everything = np.arange(len(data))
    rows = data.trainable(everything if fold is None else data.plan.folds[fold].train)
    table = data.table.take(rows)
    encoder = DenseEncoder.fit(table.values, table.categorical) if stage.form == "dense" else None
    transformer = make(stage.transformer, params, seed, n_jobs)
    fitted = FittedStage(stage.name, transformer, stage.form, encoder, stage.replaces_input)
    X = fitted.input(table)
    supervised = is_supervised(stage, params)
    y = data.y[rows].squeeze(axis=1) if data.y.shape[1:] == (1,) else data.y[rows]
    folds = data.plan.split(INNER_FOLDS, rows, salt=1) if supervised else None

    def call(method: Any, part: Any) -> Any:
        arguments = accepted(
            method,
            sample_weight=pick(data.training_weight, rows[part]),
            groups=pick(data.plan.groups, rows[part]),
            categorical=table.categorical if stage.form == "codes" else None,
            X_unlabeled=None if data.unlabeled is None else fitted.input(data.unlabeled),
            task=data.task,
            folds=folds,
        )
        labels = np.unique(y[part], return_inverse=True)[1] if data.y.ndim == 1 else y[part]
        return method(X[part], labels if supervised else None, **arguments)

    if accepted(transformer.fit_transform, folds=folds or None):
        training = _features(call(transformer.fit_transform, slice(None)))
    else:
        call(transformer.fit, slice(None))
        training = _features(transformer.transform(X))
        if folds is not None:
            training = np.full_like(training, np.nan)
            for inner in folds:
                twin = make(stage.transformer, params, seed, n_jobs)
                call(twin.fit, inner.train)
                part = _features(twin.transform(X[inner.held_out]))
                if part.shape[1] == training.shape[1]:  # It is not when a rare class is absent.
                    training[inner.held_out] = part
    if len(rows) == len(data):
        return StageOutput(fitted, training)
    features = np.empty((len(data), training.shape[1]), np.float32)
    features[rows] = training
    others = np.setdiff1d(everything, rows, assume_unique=True)
    features[others] = fitted.transform(data.table.take(others))
    return StageOutput(fitted, features)


def _features(output: Any) -> np.ndarray:
    features = np.array(output.toarray() if sparse.issparse(output) else output, np.float32)
    features[np.isinf(features)] = np.nan
    return features
