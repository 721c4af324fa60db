"""The unit of work that fits one member on one fold."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.monitor import Countdown, Monitor
from automl_forest.contract.recipe import Member
from automl_forest.contract.specs import Learner, Stage
from automl_forest.data.dataset import Dataset, pick
from automl_forest.training.adapters import Constant, PerTarget, accepted, make
from automl_forest.training.fitted import FittedLearner, join
from automl_forest.training.forms import DenseEncoder
from automl_forest.training.stages import FittedStage

FEWEST_WATCHED = 8
MOST_WATCHED = 20_000


@dataclass(frozen=True)
class Below:
    """What a layer gets from the one beneath it."""

    vectors: np.ndarray
    active: np.ndarray
    """Which rows go on: those that have vectors and were not screened out."""


@dataclass(frozen=True)
class Unit:
    member: Member
    learner: Learner
    target_stage: Stage | None
    fold: int | None
    """None trains on all rows: scored out of bag or, given `steps`, not at all."""
    keeps_input: bool
    stage_columns: list[slice]
    seed: int
    n_jobs: int = 1
    seconds: float | None = None
    steps: int | None = None
    stages: Sequence[FittedStage] = ()
    """Sent along only if there are unlabelled rows for them to transform."""


@dataclass
class UnitOutput:
    learner: FittedLearner | None
    """None if the fold had no rows to train on."""
    rows: np.ndarray
    prediction: np.ndarray
    seconds: float = 0.0
    steps: int = 0


def fit_member(unit: Unit, data: Dataset, below: Below | None, *stage_features: np.ndarray) -> UnitOutput:
    train, held_out = _rows(unit, data, below)
    if not len(train):
        return UnitOutput(None, train, np.empty((0, data.n_outputs)))
    parts = [data.table.values] if unit.keeps_input else []
    parts += [features[:, columns] for features, columns in zip(stage_features, unit.stage_columns)]
    parts += [below.vectors] if below else []
    categorical = np.zeros(sum(part.shape[1] for part in parts), bool)
    if unit.keeps_input:
        categorical[: parts[0].shape[1]] = data.table.categorical

    def values(rows: np.ndarray) -> np.ndarray:
        return join([np.asarray(part) if len(rows) == len(data) else part[rows] for part in parts])

    estimator = _estimator(unit, data)
    started = time.perf_counter()
    X, y = values(train), data.y[train]
    encoder = DenseEncoder.fit(X, categorical) if unit.learner.form == "dense" else None
    fitted = FittedLearner(estimator, encoder, None, data.n_outputs)
    X = fitted.input(X)
    constant = _never_varies(y) or _never_varies(X)
    if y.ndim == 1:
        fitted.classes, y = np.unique(y, return_inverse=True)
    elif unit.target_stage and not constant:
        stage = unit.target_stage
        fitted.target_transformer = make(stage.transformer, unit.member.stages[stage.name], unit.seed)
        y = fitted.target_transformer.fit_transform(y)
    arguments = accepted(
        estimator.fit,
        sample_weight=pick(data.training_weight, train),
        groups=pick(data.plan.groups, train),
        categorical=None if encoder else categorical,
        quantile=data.loss.quantile,
    )
    # Unlabelled rows have no out-of-fold vectors, so only the first layer can use them.
    if data.unlabeled and not below and accepted(estimator.fit, X_unlabeled=True):
        unlabeled = [data.unlabeled.values] if unit.keeps_input else []
        unlabeled += [stage.transform(data.unlabeled)[:, stage.columns(0)] for stage in unit.stages]
        arguments["X_unlabeled"] = fitted.input(join(unlabeled))

    prediction = np.empty((len(held_out), data.n_outputs), np.float32 if y.ndim == 1 else np.float64)
    pending = np.ones(len(held_out), bool)
    monitor: Monitor | None = None
    if constant:
        weights = data.weights(train)
        mean = np.bincount(y, weights) / weights.sum() if y.ndim == 1 else np.average(y, 0, weights)
        fitted.estimator = Constant(mean)
    elif y.ndim == 2 and y.shape[1] > 1 and not get_tags(estimator).target_tags.multi_output:
        fitted.estimator = PerTarget([_estimator(unit, data).fit(X, column, **arguments) for column in y.T])
    else:
        watched = slice(None, None, len(held_out) // MOST_WATCHED + 1)
        # scikit-learn's own gradient boosting means something else by "monitor".
        if accepted(estimator.fit, monitor=True) and not estimator.fit.__module__.startswith("sklearn."):
            if unit.steps:
                monitor = Countdown(X[:2], y[:2], unit.steps, unit.seconds)
            elif len(held_out) >= FEWEST_WATCHED:
                monitor = _monitor(unit, data, fitted, held_out[watched], values(held_out[watched]))
            arguments["monitor"] = monitor
        estimator.fit(X, y[:, 0] if y.shape[1:] == (1,) else y, **arguments)
        if monitor and monitor.honest_prediction is not None:
            prediction[watched], pending[watched] = fitted.finish(monitor.honest_prediction), False
        elif unit.fold is None and unit.steps is None:
            attribute = "oob_decision_function_" if y.ndim == 1 else "oob_prediction_"
            bagged = np.isin(held_out, train, assume_unique=True)
            prediction[bagged], pending[bagged] = fitted.finish(vars(estimator).pop(attribute)), False
            pending |= np.isnan(prediction).any(axis=1)
            held_out, prediction, pending = (each[~(pending & bagged)] for each in (held_out, prediction, pending))
    if pending.any():
        prediction[pending] = fitted.predict(values(held_out[pending]))
    if not np.isfinite(prediction).all():
        raise AutoForestError(f"{unit.member} predicted NaN or infinity.")
    return UnitOutput(fitted, held_out, prediction, time.perf_counter() - started, monitor.best_step if monitor else 0)


def _never_varies(rows: np.ndarray) -> bool:
    first = rows[0].tobytes()
    return all(row.tobytes() == first for row in rows[::-1])


def _rows(unit: Unit, data: Dataset, below: Below | None) -> tuple[np.ndarray, np.ndarray]:
    everything = np.arange(len(data))
    if unit.fold is None:
        train, held_out = everything, everything[: None if unit.steps is None else 0]
    else:
        train, held_out = data.plan.folds[unit.fold]
    if below:
        train, held_out = train[below.active[train]], held_out[below.active[held_out]]
    train = data.trainable(train)
    most = unit.member.max_rows
    if most is not None and len(train) > most:
        # Out of bag, the rows left out of the sample are scored too, so a group must be all in or all out.
        blocks = data.plan.parts(1000, train, salt=unit.seed)
        chosen = np.random.default_rng(unit.seed).permutation(blocks.max() + 1)
        train = train[chosen[blocks] <= blocks.max() * most / len(train)]
    return train, held_out


def _estimator(unit: Unit, data: Dataset) -> Any:
    builder = unit.learner.builder(data.task)
    assert builder is not None
    estimator = make(builder, {**unit.learner.defaults, **unit.member.params}, unit.seed, unit.n_jobs)
    if unit.fold is None and unit.learner.out_of_bag:
        wanted = {"oob_score": unit.steps is None, "bootstrap": True}
        estimator.set_params(**{name: value for name, value in wanted.items() if name in estimator.get_params()})
    return estimator


def _monitor(unit: Unit, data: Dataset, fitted: FittedLearner, rows: np.ndarray, values: np.ndarray) -> Monitor:
    y, weights = data.y[rows], data.weights(rows)
    if fitted.classes is not None:
        own_y = np.minimum(np.searchsorted(fitted.classes, y), len(fitted.classes) - 1)
    else:
        own_y = (fitted.target_transformer.transform(y) if fitted.target_transformer else y).squeeze()
    return Monitor(
        fitted.input(values),
        own_y,
        lambda output: weights * data.loss.per_row(y, fitted.finish(output)),
        data.plan.parts(2, rows, salt=2) == 0,
        unit.seconds,
    )
