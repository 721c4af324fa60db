"""Everything about the training rows that a unit of work needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from automl_forest.contract.specs import Problem, Task
from automl_forest.data.splits import SplitPlan
from automl_forest.data.table import Table

SMALLEST_PROBABILITY = 1e-7


@dataclass(frozen=True)
class Loss:
    """The smooth loss that early stopping and blending minimise: log, squared or quantile."""

    quantile: float | None = None

    def per_row(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return self.of_essence(y, self.essence(y, prediction))

    def essence(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """What the loss depends on. It is linear in the prediction, so essences can be blended directly."""
        return np.take_along_axis(prediction, y[:, None], axis=1) if y.ndim == 1 else y - prediction

    def of_essence(self, y: np.ndarray, essence: np.ndarray) -> np.ndarray:
        if y.ndim == 1:
            return -np.log(essence[..., 0] + SMALLEST_PROBABILITY)
        if self.quantile is None:
            return np.square(essence).sum(axis=-1)
        return np.maximum(self.quantile * essence, (self.quantile - 1) * essence).sum(axis=-1)


@dataclass(frozen=True)
class Dataset:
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

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray, n_folds: int) -> "Dataset":
        return replace(
            self,
            table=self.table.take(rows),
            y=self.y[rows],
            weight=pick(self.weight, rows),
            training_weight=pick(self.training_weight, rows),
            plan=self.plan.within(rows, n_folds),
        )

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
            skewed=bool(self.y.ndim == 2 and y.min() >= 0 and np.mean((y - y.mean()) ** 3) > 0.8 * y.std() ** 3),
            n_unlabeled=len(self.unlabeled or ()),
        )


def pick(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[rows]
