"""Fits one learner on one set of rows, in its own terms: its form of input, its classes and its keywords."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from automl_forest.contract.monitor import Countdown, Monitor
from automl_forest.contract.specs import Builder, Form, Params
from automl_forest.data.dataset import Dataset, pick
from automl_forest.training.adapters import Constant, PerTarget, accepted, make, weight_keyword
from automl_forest.training.fitted import FittedLearner
from automl_forest.training.forms import DenseEncoder
from automl_forest.training.inputs import MemberInput
from automl_forest.training.signs import signs_of_input

Targets = slice
"""The columns of a regression target that one estimator learns."""
ALL = slice(None)


@dataclass(frozen=True)
class Blueprint:
    """How to make a member's estimator and, if it has one, its target transformer."""

    builder: Builder
    params: Params
    form: Form
    target_builder: Builder | None = None
    target_params: Params | None = None


class Fitter:
    """The training rows as one learner wants them, and the four ways to fit it. The result is `fitted`."""

    def __init__(
        self, blueprint: Blueprint, data: Dataset, inputs: MemberInput, rows: np.ndarray, seed: int, n_threads: int
    ) -> None:
        self._data, self._inputs, self._rows = data, inputs, rows
        new_estimator = partial(make, blueprint.builder, blueprint.params, seed, n_threads)
        self._estimator = estimator = new_estimator()
        self._estimators: list[tuple[Any, Targets]] = [(estimator, ALL)]
        if not learns_all_targets(estimator, data):
            self._estimators = [(new_estimator(), slice(at, at + 1)) for at in range(data.n_outputs)]
            estimator = PerTarget([each for each, _ in self._estimators])
        X, y = inputs.take(rows), data.y[rows]
        encoder = DenseEncoder.fit(X, inputs.categorical) if blueprint.form == "dense" else None
        self.fitted = fitted = FittedLearner(estimator, encoder, None, data.n_outputs)
        X = fitted.encode(X)
        self.is_constant = _never_varies(y) or _never_varies(X)
        """Whether there is nothing to learn, which many estimators refuse."""
        if data.is_classification:
            fitted.classes, y = np.unique(y, return_inverse=True)
        elif blueprint.target_builder and not self.is_constant:
            fitted.target_transformer = make(blueprint.target_builder, blueprint.target_params or {}, seed)
            y = fitted.target_transformer.fit_transform(y)
        self._X, self._y = X, y
        self._shared: dict[str, Any] = {}
        """Where the estimators of several targets keep what they make of the same rows, such as their bins."""
        self.steps: list[int] = []
        """The best step of each estimator, if they train in steps."""

    @property
    def ignores_weights(self) -> bool:
        return self._data.weight is not None and not weight_keyword(self._estimator.fit)

    @property
    def trains_in_steps(self) -> bool:
        fit = self._estimator.fit
        # scikit-learn's own gradient boosting means something else by "monitor".
        return bool(accepted(fit, monitor=True)) and not fit.__module__.startswith("sklearn.") and not self.is_constant

    def fit(self) -> None:
        if self.is_constant:
            self.fitted.estimator = Constant(self._mean_target())
            return
        for estimator, targets in self._estimators:
            self._fit_one(estimator, targets, monitor=None)

    def fit_watching(self, rows: np.ndarray, seconds: float | None) -> np.ndarray | None:
        """Stop early on these held-out rows, and predict them without having chosen the step on them."""
        X, predictions = self.fitted.encode(self._inputs.take(rows)), []
        for (estimator, targets), monitor in zip(self._estimators, self._monitors(X, rows, self._share(seconds))):
            self._fit_one(estimator, targets, monitor)
            self.steps.append(monitor.best_step)
            if (prediction := monitor.honest_prediction) is not None:
                predictions.append(prediction)
        return self.fitted.decode(np.hstack(predictions)) if len(predictions) == len(self._estimators) else None

    def fit_for(self, steps: Sequence[int], seconds: float | None) -> None:
        """With no rows to watch, stop each estimator at the step that the folds found best."""
        for (estimator, targets), last_step in zip(self._estimators, steps, strict=True):
            monitor = Countdown(self._X[:2], self._own_y(self._y[:2], targets), last_step, self._share(seconds))
            self._fit_one(estimator, targets, monitor)

    def fit_bagged(self) -> np.ndarray:
        """Predict each training row from the bags that left it out; NaN if none did."""
        estimator = self._estimator
        estimator.set_params(**{name: True for name in ("oob_score", "bootstrap") if name in estimator.get_params()})
        self.fit()
        attribute = "oob_decision_function_" if self._data.is_classification else "oob_prediction_"
        return self.fitted.decode(vars(estimator).pop(attribute))

    def predict(self, rows: np.ndarray) -> np.ndarray:
        if not len(rows):  # Estimators refuse an empty table.
            return np.empty((0, self._data.n_outputs), np.float32)
        return self.fitted.predict(self._inputs.take(rows))

    def _share(self, seconds: float | None) -> float | None:
        return None if seconds is None else seconds / len(self._estimators)

    def _fit_one(self, estimator: Any, targets: Targets, monitor: Monitor | None) -> None:
        data = self._data
        arguments = accepted(
            estimator.fit,
            sample_weight=pick(data.training_weight, self._rows),
            groups=pick(data.plan.groups, self._rows),
            monotone=signs_of_input(data.monotone, self._X.shape[1], self.fitted.encoder),
            power=None if self.fitted.target_transformer else data.loss.power,
            categorical=None if self.fitted.encoder else self._inputs.categorical,
            quantile=data.loss.quantile,
            monitor=monitor,
            shared_cache=self._shared,
        )
        if self._inputs.unlabeled and accepted(estimator.fit, X_unlabeled=True):
            arguments["X_unlabeled"] = self.fitted.encode(self._inputs.unlabeled())
        estimator.fit(self._X, self._own_y(self._y, targets), **arguments)

    def _own_y(self, y: np.ndarray, targets: Targets) -> np.ndarray:
        """As scikit-learn has it: flat, unless one estimator learns several targets."""
        if self._data.is_classification:
            return y
        y = y[:, targets]
        return y[:, 0] if y.shape[1] == 1 else y

    def _monitors(self, X: np.ndarray, rows: np.ndarray, seconds: float | None) -> Iterator[Monitor]:
        """One for each estimator, made when it is due, since that starts its clock."""
        data, fitted = self._data, self.fitted
        y, weights = data.y[rows], data.weights(rows)
        if fitted.classes is not None:
            encoded_y = np.minimum(np.searchsorted(fitted.classes, y), len(fitted.classes) - 1)
        else:
            encoded_y = fitted.target_transformer.transform(y) if fitted.target_transformer else y

        def row_loss(targets: Targets, output: np.ndarray) -> np.ndarray:
            if targets is not ALL and not fitted.target_transformer:
                return weights * data.loss.per_row(y[:, targets], output)
            if targets is not ALL:  # A transformer needs every target, so the others count as predicted exactly.
                own, output = output, encoded_y.copy()
                output[:, targets] = own
            return weights * data.loss.per_row(y, fitted.decode(output))

        first_half = data.plan.parts(2, rows, salt=2) == 0
        for _, targets in self._estimators:
            yield Monitor(X, self._own_y(encoded_y, targets), partial(row_loss, targets), first_half, seconds)

    def _mean_target(self) -> np.ndarray:
        weights = self._data.weights(self._rows)
        if self._data.is_classification:
            return np.bincount(self._y, weights) / weights.sum()
        return np.average(self._y, axis=0, weights=weights)


def learns_all_targets(estimator: Any, data: Dataset) -> bool:
    """Whether one estimator is enough, or each regression target needs its own."""
    if data.is_classification or data.n_outputs == 1:
        return True
    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).target_tags.multi_output


def _never_varies(rows: np.ndarray) -> bool:
    first = rows[0].tobytes()
    return all(row.tobytes() == first for row in rows[::-1])
