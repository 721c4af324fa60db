"""Everything about the training rows that a fit needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from automl_forest.contract.specs import Metric, Problem, Task
from automl_forest.data.deviance import deviance, floor_of
from automl_forest.data.repeats import equal_rows
from automl_forest.data.splits import SplitPlan
from automl_forest.data.supervised import SupervisedColumns
from automl_forest.data.table import Table, are_classes

SMALLEST_PROBABILITY = 1e-7


@dataclass(frozen=True)
class Loss:
    """The smooth loss that early stopping and blending minimise: log, squared, quantile or a Tweedie deviance."""

    quantile: float | None = None
    power: float | None = None
    floor: float = 0.0
    """Under a deviance, the least that a member may predict."""

    @classmethod
    def of(cls, metric: Metric, y: np.ndarray) -> "Loss":
        if metric.loss == "tweedie":
            return cls(power=metric.power, floor=floor_of(y))
        return cls(metric.quantile if metric.loss == "quantile" else None)

    def per_row(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return self.of_linear_term(y, self.linear_term(y, prediction))

    def linear_term(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """The true class's probability, the residual or the mean: all that the loss needs, and it blends linearly."""
        if are_classes(y):
            return np.take_along_axis(prediction, y[:, None], axis=1)
        return y - prediction if self.power is None else np.maximum(prediction, self.floor)

    def of_linear_term(self, y: np.ndarray, term: np.ndarray) -> np.ndarray:
        if are_classes(y):
            return -np.log(term[..., 0] + SMALLEST_PROBABILITY)
        if self.power is not None:
            return deviance(y, term, self.power).sum(axis=-1)
        if self.quantile is None:
            return np.square(term).sum(axis=-1)
        return np.maximum(self.quantile * term, (self.quantile - 1) * term).sum(axis=-1)


@dataclass(frozen=True)
class Dataset:
    """The encoded table with its target, weights and split plan."""

    table: Table
    y: np.ndarray
    """Class positions (1-D) or regression values (2-D)."""
    weight: np.ndarray | None
    """For scoring."""
    training_weight: np.ndarray | None
    task: Task
    n_outputs: int
    plan: SplitPlan
    loss: Loss
    unlabeled: Table | None = None
    supervised: SupervisedColumns | None = None
    """The columns of the table that are made from the target, and so differ from fold to fold."""
    monotone: np.ndarray | None = None
    """For each feature, 1 if values or the second class's probability may only rise with it, -1 if only fall, or 0."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_classification(self) -> bool:
        return are_classes(self.y)

    def take(self, rows: np.ndarray, n_folds: int) -> "Dataset":
        taken = replace(
            self,
            table=self.table.take(rows),
            y=self.y[rows],
            weight=pick(self.weight, rows),
            training_weight=pick(self.training_weight, rows),
            plan=self.plan.within(rows, n_folds),
        )
        if self.supervised is None:
            return taken
        return replace(taken, supervised=self.supervised.take(rows).cross_fitted(taken.y, taken.plan)).in_fold(None)

    def in_fold(self, fold: int | None) -> "Dataset":
        """With the table that a fit on this fold's training rows may see or, with no fold, one on all rows."""
        return self if self.supervised is None else replace(self, table=self.supervised.placed(self.table, fold))

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """Training weights, or ones."""
        return np.ones(len(rows), np.float32) if self.training_weight is None else self.training_weight[rows]

    def total_loss(self, prediction: np.ndarray) -> float:
        """Over the rows that have a prediction."""
        return float(np.nansum(self.weights(np.arange(len(self))) * self.loss.per_row(self.y, prediction)))

    def trainable(self, rows: np.ndarray) -> np.ndarray:
        """Without the rows of weight zero, so that even a learner that takes no weights ignores them."""
        return rows if self.training_weight is None else rows[self.training_weight[rows] > 0]

    @cached_property
    def equal_rows(self) -> np.ndarray | None:
        """Where many rows have the same features as another, a number for each kind of row."""
        return equal_rows(self.table)

    @cached_property
    def problem(self) -> Problem:
        values, categorical = self.table.values, self.table.categorical
        sample = np.sort(values[:: len(values) // 2000 + 1, ~categorical], axis=0)
        n_distinct = (np.diff(sample, axis=0) > 0).sum(axis=0) + 1
        y = self.y.ravel()
        return Problem(
            task=self.task,
            n_rows=max(len(fold.train) for fold in self.plan.folds),
            n_features=values.shape[1],
            n_outputs=self.n_outputs,
            levels=tuple(int(top) + 1 for top in np.nanmax(values[:, categorical], axis=0, initial=0)),
            n_repeating=int(((n_distinct > 2) & (n_distinct < 0.7 * len(sample))).sum()),
            has_sparse=self.table.sparse is not None,
            skewed=bool(
                not self.is_classification and y.min() >= 0 and np.mean((y - y.mean()) ** 3) > 0.8 * y.std() ** 3
            ),
            n_unlabeled=len(self.unlabeled or ()),
            quantile=self.loss.quantile,
            power=self.loss.power,
            is_monotone=self.monotone is not None,
            in_time_order=self.plan.ordered,
        )


def pick(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]
