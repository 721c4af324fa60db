"""The one split plan that every fold, bag, early stop and blend of a fit follows."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from automl_forest.contract.errors import AutoForestError
from automl_forest.data.table import are_classes

SHORTEST_HISTORY = 30
"""Rows. What a model makes of fewer says nothing about how it forecasts from all, and would mislead the blend."""


class Fold(NamedTuple):
    train: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True)
class SplitPlan:
    strata: np.ndarray
    """Classes, or bands of a regression target, to spread evenly."""
    groups: np.ndarray | None
    ordered: bool
    """Whether rows are in time order, so that no model may see a later row than it predicts."""
    seed: int
    folds: tuple[Fold, ...] = ()
    allows_bags: bool = True
    """Whether out-of-bag rows are as honest as the folds."""

    def split(self, n_folds: int, rows: np.ndarray | None = None, salt: int = 0) -> list[Fold]:
        """Folds within the given rows, as positions among them. Too few rows give fewer folds."""
        n_parts = n_folds + self.ordered
        part = self.parts(n_parts, rows, salt)
        folds = [
            Fold(np.flatnonzero(part < each if self.ordered else part != each), np.flatnonzero(part == each))
            for each in range(n_parts)
        ]
        if self.ordered and self.groups is not None:
            groups = self.groups if rows is None else self.groups[rows]
            folds = [Fold(train[~np.isin(groups[train], groups[held])], held) for train, held in folds]
        return [fold for fold in folds if len(fold.train) and len(fold.held_out)]

    def parts(self, n_parts: int, rows: np.ndarray | None = None, salt: int = 0) -> np.ndarray:
        """Deal the rows into parts of like make-up, keeping groups whole and time in order."""
        rows = np.arange(len(self.strata)) if rows is None else rows
        if self.ordered:
            # A run of rows from one group goes where its first row does.
            starts = np.arange(len(rows))
            if self.groups is not None:
                starts = np.maximum.accumulate(starts * (np.diff(self.groups[rows], prepend=-1) != 0))
            return starts * n_parts // max(1, len(rows))
        if self.groups is None:
            first = unit = np.arange(len(rows))
            sizes = np.ones(len(rows), int)
        else:
            _, first, unit, sizes = np.unique(self.groups[rows], True, True, True)
        shuffled = np.random.default_rng([self.seed, salt]).permutation(len(first))
        order = shuffled[np.lexsort((-sizes[shuffled], self.strata[rows[first[shuffled]]]))]
        part = np.empty(len(first), int)
        part[order] = np.arange(len(first)) % n_parts
        return part[unit]

    def within(self, rows: np.ndarray, n_folds: int) -> "SplitPlan":
        """A new plan for just these rows."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, strata=self.strata[rows], groups=groups, folds=tuple(self.split(n_folds, rows)))


def strata_of(y: np.ndarray) -> np.ndarray:
    """The classes, or ten bands of a regression target."""
    return y if are_classes(y) else np.argsort(np.argsort(y[:, 0], kind="stable")) * 10 // len(y)


def plan_splits(cv: Any, n_folds: int, X: Any, y: np.ndarray, groups: np.ndarray | None, seed: int) -> SplitPlan:
    """Follow ``cv``: None or a number of folds, ``"time"``, a scikit-learn splitter, or index pairs."""
    by_time = isinstance(cv, str) and cv == "time"
    plan = SplitPlan(strata_of(y), groups, by_time, seed, allows_bags=not by_time)
    if cv is None or by_time or isinstance(cv, Integral):
        n_folds = int(cv) if isinstance(cv, Integral) else n_folds
        if n_folds < 2:
            raise AutoForestError(f"cv must be at least 2, not {n_folds}.")
        folds = plan.split(n_folds)
        if by_time:
            folds = [fold for fold in folds if len(fold.train) >= min(SHORTEST_HISTORY, len(y) // 2)] or folds
    else:
        rows = np.arange(len(y))
        is_one_target = not are_classes(y) and y.shape[1] == 1
        pairs = check_cv(cv).split(X, y[:, 0] if is_one_target else y, groups)
        folds = [Fold(rows[train], rows[held_out]) for train, held_out in pairs]
        if any(not len(fold.train) or not len(fold.held_out) or np.isin(*fold).any() for fold in folds):
            raise AutoForestError("Each fold of cv needs training rows and held-out rows, with none in both.")
        ordered = all(fold.train.max() < fold.held_out.min() for fold in folds)
        plan = replace(plan, ordered=ordered, allows_bags=False)
    if not folds and by_time and groups is not None:
        raise AutoForestError("Every group spans the whole time, so no fold can keep groups and time apart.")
    if not folds:
        too_few = f"{len(y)} sample(s)" if groups is None else f"{groups.max() + 1} group(s)"
        raise AutoForestError(f"Validation needs at least two parts, but the table has {too_few}.")
    return replace(plan, folds=tuple(folds))
