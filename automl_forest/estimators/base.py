"""What the four estimators share."""

import copy
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from automl_forest.contract.registry import Registry
from automl_forest.data.preparation import Prepared, prepare
from automl_forest.data.target import check_threshold
from automl_forest.data.time_order import check_time_order, time_order_notes
from automl_forest.ensemble.log import Log
from automl_forest.ensemble.stack import Stack
from automl_forest.estimators import labels
from automl_forest.estimators.components import estimators_of
from automl_forest.estimators.labels import by_label, is_multi_label
from automl_forest.estimators.validation import validate
from automl_forest.model.explanation import Importances, explain
from automl_forest.model.result import STORED_EARLIER, Result
from automl_forest.model.saveable import Saveable
from automl_forest.runtime.resources import cores

LEADERBOARD_COLUMNS = [
    "key",
    "layer",
    "learner",
    "stages",
    "status",
    "score",
    "weight",
    "correction",
    "seconds",
    "cause",
    "params",
    "max_rows",
    "traceback",
]
SAVED = ("result_", "estimators_", "label_names_")


class FitArguments(NamedTuple):
    """What the user passed to ``fit``."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any
    X_unlabeled: Any


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(Saveable, BaseEstimator):
    """The parameters, fitted attributes and prediction of every estimator. A subclass says how to fit."""

    learners: Sequence[Any] | str | None = None
    stages: Sequence[Any] | str | None = None
    columns: Mapping[Any, str] | None = None
    features: Any = None
    monotone: Mapping[Any, int] | None = None
    metric: Any = None
    pos_label: Any = None
    threshold: float | None = None
    cv: Any = None
    refits: int = 0
    plugins: Sequence[object] | None = None
    executor: Any = None
    n_jobs: int | None = None
    memory_limit: float | None = None
    random_state: Any = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, X_unlabeled: Any = None) -> Self:
        """Fit on a table as it is: numbers, text, categories, dates and gaps need no preparation.

        Rows with the same value in ``groups`` are never split between training and validation.
        ``X_unlabeled`` goes to the stages and learners that can learn from rows with no label.
        A classifier takes several columns of 0 and 1 as labels, and keeps a model for each in ``estimators_``.
        """
        started = time.monotonic()
        validate(self.get_params(deep=False))
        if is_classifier(self) and (columns := labels.read_labels(y, self.pos_label)) is not None:
            models = labels.fit_each(
                self, X, columns, started, sample_weight=sample_weight, groups=groups, X_unlabeled=X_unlabeled
            )
            self._forget_fit()
            self.estimators_, self.label_names_ = models, columns.columns.tolist()
            return self
        if is_multi_label(self):
            self._forget_fit()
        plugins = list(self.plugins or ())
        if self.verbose:
            from automl_forest.estimators.progress import ProgressDisplay

            plugins.append(ProgressDisplay(self.verbose))
        self._fit(FitArguments(X, y, sample_weight, groups, X_unlabeled), Registry(plugins), started)
        return self

    def export_state(self) -> dict[str, Any]:
        """What a model file holds: the parameters that are plain data, and the result."""
        simple = {name: value for name, value in self.get_params(deep=False).items() if _is_simple(value)}
        if self.columns:
            simple["columns"] = {str(name): kind for name, kind in self.columns.items()}
        if self.monotone:
            simple["monotone"] = {str(name): direction for name, direction in self.monotone.items()}
        return simple | {name: value for name, value in vars(self).items() if name in SAVED}

    __reduce__ = object.__reduce__  # type: ignore[assignment]  # A pickle keeps the rest too.

    def report(self, path: str | PathLike[str] | None = None) -> str:
        """One self-contained HTML page about the model, also written to ``path`` if that is given."""
        from automl_forest.model.report.page import report

        return report(self._result, path, self.threshold)

    @by_label(labels.explanations)
    def explain(self, X: Any, background: Any = None) -> pd.DataFrame:
        """Shapley values of the whole model, with a row for each row of ``X`` and a column for each column of the fit.

        A row's values and ``attrs["base_value"]`` add up to its prediction or, of two classes, to the probability of
        `pos_label_`. With more classes, labels or targets, the columns have a first level that says which, and the
        base value is a dict. Rows are compared with made-up typical ones, or else with the rows of ``background``.
        """
        return explain(self._result, X, background, cores(self.n_jobs))

    @by_label(labels.new_model)
    def compact(self, X: Any, tolerance: float = 0.01, without: Sequence[str] | str = ()) -> Self:
        """A new, much quicker model, whose error is at most about ``tolerance`` higher. ``X`` needs no labels.

        It uses none of the learners and stages that ``without`` names. Its ``notes_`` say what it gave up.
        """
        from automl_forest.estimators.compacting import compacted

        return compacted(self, self._result, X, tolerance, without)

    def export(self, path: str | PathLike[str], X: Any = None) -> None:
        """Write the whole model as one ONNX file, and check it against the model, also on the rows of ``X``."""
        from automl_forest.model.export import export

        export(self._result, path, self.threshold, X, Registry(self.plugins))

    def predict_members(self, X: Any) -> dict[str, np.ndarray]:
        """The prediction of each member of the first layer, by its key in the leaderboard."""
        result = self._result
        outputs = result.model.first_outputs(result.table(X), cores(self.n_jobs))
        return {key: result.output(output) for key, output in zip(result.keys[0], outputs)}

    @property
    @by_label(labels.recipes)
    def recipe_(self) -> dict[str, Any]:
        """The model's members as plain JSON, for ``recipe=`` of a cascade."""
        return self._result.recipe

    @property
    @by_label(labels.leaderboards)
    def leaderboard_(self) -> pd.DataFrame:
        """Every member that was tried, the best first, with its weight or the cause of its failure."""
        board = pd.DataFrame(self._result.leaderboard, columns=LEADERBOARD_COLUMNS)
        board["max_rows"] = board["max_rows"].astype("Int64")
        board["stages"] = [", ".join(stages) for stages in board["stages"]]
        return board.sort_values(
            "score", ascending=not self._result.greater_is_better, kind="stable", ignore_index=True
        )

    @property
    @by_label(labels.positive_columns)
    def oof_prediction_(self) -> np.ndarray:
        """Out-of-fold probabilities or values, one row per training row; NaN where no fold held it out."""
        return self._result.output(self._result.oof)

    @property
    @by_label(labels.mean)
    def oof_score_(self) -> float:
        """The metric of `oof_prediction_`, in its natural sign."""
        return self._result.layer_scores[-1]

    @property
    def layer_scores_(self) -> list[float]:
        """The out-of-fold score after each layer."""
        return self._result.layer_scores

    @property
    @by_label(labels.mean)
    def feature_importances_(self) -> np.ndarray:
        """Each input column's share of the importance.

        A search measures how the loss rises when the column is shuffled on held-out rows. A cascade gives its first
        layer's split gains. Where neither can be had, it is how far the column moves the predictions of typical rows.
        """
        schema, found = self._result.schema, Importances.of(self._result)
        if found is None:
            raise AttributeError(f"{STORED_EARLIER} feature importances; fit it again.")
        importances = np.zeros(schema.n_inputs)
        importances[schema.positions] = found.shares
        return importances

    @property
    @by_label(labels.notes)
    def notes_(self) -> list[str]:
        """What was left out or read as a gap, and the columns that seem to give the target away."""
        return self._result.notes

    @property
    @by_label(labels.first)
    def n_features_in_(self) -> int:
        """The number of columns at fit."""
        return self._result.schema.n_inputs

    @property
    @by_label(labels.first)
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns at fit, if they had any."""
        if not self._result.schema.named:
            raise AttributeError("The training table had no column names.")
        return np.array([column.name for column in self._result.schema.columns], object)

    def _fit(self, arguments: FitArguments, registry: Registry, started: float) -> None:
        raise NotImplementedError

    def _prepare(
        self,
        arguments: FitArguments,
        registry: Registry,
        seed: int,
        stages: Sequence[str],
        choose_folds: Callable[[int, int, int], tuple[int, int]],
    ) -> Prepared:
        prepared = prepare(
            *arguments,
            classifies=is_classifier(self),
            metric=self._setting("metric"),
            cv=self.cv,
            seed=seed,
            registry=registry,
            choose_folds=choose_folds,
            stages=stages,
            columns=self.columns,
            features=self.features,
            monotone=self._setting("monotone"),
            pos_label=self.pos_label,
        )
        if self.threshold is not None:
            check_threshold(self.threshold, prepared.scorer.target)
        if arguments.groups is None and isinstance(self.cv, Integral | None):
            prepared.notes += time_order_notes(prepared.schema, prepared.data)
        if isinstance(self.cv, str) and self.cv == "time":
            prepared.warnings += check_time_order(prepared.schema, prepared.data)
        return prepared

    def _setting(self, name: str) -> Any:
        """A parameter that shapes what members learn, and that a recipe therefore holds too."""
        return getattr(self, name)

    @contextmanager
    def _logging(self, prepared: Prepared, log: Log) -> Iterator[Log]:
        """Tell the observers when the work starts and ends, and what there is to say about the table."""
        data, target = prepared.data, prepared.scorer.target
        try:
            task = f"{data.task} task on {len(data):,} rows, scored by {prepared.scorer.metric.name}"
            log.say("start", f"{task}; the positive class is {target.pos_label!r}" if data.task == "binary" else task)
            for note in prepared.notes:
                log.note(note)
            for warning in prepared.warnings:
                log.note(warning, warn=True)
            yield log
        finally:
            log.say("end", "done")

    def _keep(self, stack: Stack, prepared: Prepared, log: Log, importance: dict[str, float] | None = None) -> None:
        members = [candidate.member for level in stack.levels for candidate in level.candidates]
        n_rows = prepared.data.problem.n_rows
        if samples := [member.max_rows for member in members if member.max_rows and member.max_rows < n_rows]:
            log.note(
                f"{len(samples)} of the model's {len(members)} member(s) trained on a sample of the rows, of as few as "
                f"{min(samples):,}; max_rows in the leaderboard says which. More time or memory would give them all."
            )
        self.result_ = Result.of(stack, prepared, log, importance, self.threshold)
        if estimators := estimators_of(members, log.registry):
            self.result_.recipe["estimators"] = estimators
        if isinstance(metric := self._setting("metric"), str) and prepared.scorer.metric.shapes_training:
            self.result_.recipe["metric"] = metric
        if monotone := self._setting("monotone"):
            self.result_.recipe["monotone"] = {str(name): int(direction) for name, direction in monotone.items()}
        self.member_oof_ = {each.key: self.result_.output(each.oof) for each in stack.levels[0].candidates}

    def _forget_fit(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or name == "_records"]:
            delattr(self, name)

    def _seed(self) -> int:
        state = self.random_state
        state = state.randint(2**31) if isinstance(state, np.random.RandomState) else state
        return int(np.random.default_rng(state).integers(2**31))

    @property
    def _result(self) -> Result:
        if is_multi_label(self):
            raise labels.OneModelPerLabel
        if "result_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.result_

    def _output(self, X: Any) -> np.ndarray:
        result = self._result
        table = result.table(X)
        return result.output(result.model.predict(table, cores(self.n_jobs) if len(table) > 1 else 1))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if "result_" not in vars(self):
            return super()._repr_mimebundle_(**options)
        from automl_forest.model.report.page import summary

        return {"text/plain": repr(self), "text/html": summary(self.result_)}

    def __sklearn_clone__(self) -> Self:
        # Plugin modules and Dask clients cannot be copied, and need not be.
        without_them = copy.copy(self).set_params(plugins=None, executor=None)
        return BaseEstimator.__sklearn_clone__(without_them).set_params(plugins=self.plugins, executor=self.executor)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = isinstance(self, RegressorMixin)
        return tags


class Classifier(ClassifierMixin, Estimator):
    """An estimator of classes."""

    @property
    @by_label(labels.listed)
    def classes_(self) -> np.ndarray:
        """The labels as they were given, in the order of the probability columns."""
        assert self._result.target.classes is not None
        return self._result.target.classes

    @property
    @by_label(labels.listed)
    def pos_label_(self) -> Any:
        """Of two classes, the one that F1, average precision and the threshold are about."""
        if self._result.target.task != "binary":
            raise AttributeError("Only a model of two classes has a positive class.")
        return self._result.target.pos_label

    @property
    @by_label(labels.array)
    def threshold_(self) -> float:
        """The probability of `pos_label_` from which `predict` gives that class: ``threshold``, or else the fit's."""
        result = self._result
        if result.decision is None or result.target.task != "binary":
            raise AttributeError("Only a model of two classes has a threshold.")
        return result.decision.threshold(result.target.positive) if self.threshold is None else self.threshold

    @by_label(labels.positive_columns)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, one column per class or, with several labels, per label."""
        return self._output(X)

    @by_label(labels.side_by_side)
    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class or, for a metric such as F1 or a given ``threshold``, the class under `threshold_`."""
        return self._result.labels(self._output(X), self.threshold)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class Regressor(RegressorMixin, Estimator):
    """An estimator of one or several numbers."""

    def predict(self, X: Any) -> np.ndarray:
        """One value per row, or one column per target if there are several."""
        return self._output(X)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Two columns, low and high, between which the true value lies for about this share of new rows.

        They are conformal, from the out-of-fold errors, and wider for the kinds of row on which those were larger.
        With several targets, the shape is (rows, targets, 2).
        """
        result = self._result
        table = result.table(X)
        return result.intervals(table, result.model.predict(table, cores(self.n_jobs)), coverage)


def _is_simple(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, str) for item in value)
    return value is None or isinstance(value, int | float | str | np.number | np.bool_)
