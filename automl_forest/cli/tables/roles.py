"""Splits a table that was read from a file into features, target, weights, groups and folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.registry import Registry
from automl_forest.data import cells
from automl_forest.data.columns import Date, Number, recognise
from automl_forest.data.splits import plan_splits
from automl_forest.data.target import read_groups

MOST_INTEGER_CLASSES = 10
FOLDS = 5


def find(name: str, frame: pd.DataFrame) -> str | None:
    """The column with this name, in any letter case."""
    alike = [column for column in frame.columns if str(column).casefold() == name.strip().casefold()]
    return name if name in frame.columns else alike[0] if len(alike) == 1 else None


def require(name: str, frame: pd.DataFrame) -> str:
    if (found := find(name, frame)) is None:
        raise AutoForestError(f"There is no column {name!r}; the table has {listing(frame.columns, 20)}.")
    return found


def numbers(column: pd.Series) -> np.ndarray | None:
    """The column's values, if every cell is a number or a gap."""
    try:
        return Number(str(column.name)).encode(column)[0]
    except AutoForestError:
        return None


def is_classification(y: pd.Series, task: str | None, metric: Any, registry: Registry) -> bool:
    """What was asked for, else what the metric implies, else what the values suggest."""
    if task not in (None, "classification", "binary", "multiclass", "regression"):
        raise AutoForestError(f"The task must be classification or regression, not {task!r}.")
    if task:
        return task != "regression"
    if isinstance(metric, str):
        return registry.metric(metric).takes != "values"
    values = numbers(y)
    if values is None:
        return not isinstance(recognise(y, may_be_id=False), Number)
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    # Many whole numbers are still classes if they run on from 0 or 1 and are about equally common.
    are_codes = (
        len(distinct) > 0
        and distinct[0] in (0, 1)
        and np.ptp(distinct) == len(distinct) - 1
        and counts.min() >= max(10, counts.max() / 3)
    )
    return not (distinct % 1).any() and (
        len(distinct) <= min(MOST_INTEGER_CLASSES, max(2, len(y) / 3)) or bool(are_codes)
    )


def labels(y: pd.Series) -> pd.Series:
    """Labels from a text file: whole numbers if they are spelled as such, and otherwise the text itself."""
    if not isinstance(y.dtype, pd.StringDtype):
        return y
    spellings = pd.Series(y.dropna().unique())
    if spellings.str.fullmatch(r"-?(0|[1-9]\d{0,15})(\.0*)?").all():
        return y.astype("Float64").astype("Int64").astype(object)
    if (values := numbers(spellings)) is not None and np.isnan(values).any() and not np.isnan(values).all():
        return y.mask(y.str.lower().isin(cells.GAP_MARKERS))  # Among numbers, "NA" is a gap and not a class.
    # "Yes" and "YES" are one class, spelled the commonest way. Single letters keep their case.
    counts = y.value_counts()
    usual = {label.casefold(): label for label in counts.index[::-1]}
    return y.map(
        {
            label: usual[label.casefold()]
            if len(label) > 1 and counts[label] * 2 < counts[usual[label.casefold()]]
            else label
            for label in counts.index
        }
    )


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The columns that are neither features nor targets, by name."""

    group: str | None = None
    time: str | None = None
    fold: str | None = None
    weight: str | None = None
    ignore: Sequence[str] = ()

    def arrange(
        self, frame: pd.DataFrame, targets: Sequence[str], classifies: bool, extra: pd.DataFrame | None, seed: int
    ) -> "Arranged":
        """``extra`` rows join the training side of every fold, and are never validated on."""
        named = [name for name in (self.group, self.fold, self.weight, *self.ignore) if name]
        features = frame.columns.difference([*targets, *(require(name, frame) for name in named)], sort=False)
        if self.time and self.fold:
            raise AutoForestError("Give a time column or a fold column, not both.")
        n_own = len(frame)
        if extra is not None:
            extra = extra.rename(columns=lambda name: find(name, frame) or name)
            for target in targets:
                require(target, extra)
            frame = pd.concat([frame, extra.reindex(columns=frame.columns)], ignore_index=True)
        groups = read_groups(frame[require(self.group, frame)], len(frame)) if self.group else None
        order = np.arange(len(frame))
        if self.time:
            moments = _moments(frame[require(self.time, frame)])
            order = np.argsort(moments, kind="stable")
            groups = pd.factorize(moments)[0] if groups is None else groups  # Rows of one moment stay together.
        y: Any = labels(frame[targets[0]]) if classifies else frame[list(targets)].squeeze(axis=1)
        cv: Any = "time" if self.time else None
        if self.fold or extra is not None:
            own = order < n_own
            if self.fold:
                part = read_groups(frame[require(self.fold, frame)][:n_own], n_own)
                pairs = [(np.flatnonzero(part != each), np.flatnonzero(part == each)) for each in pd.unique(part)]
            else:
                strata = pd.factorize(y)[0][order[own]] if classifies else np.zeros(n_own, int)
                pairs = list(
                    plan_splits(cv, FOLDS, None, strata, None if groups is None else groups[order[own]], seed).folds
                )
            places, ordered_groups = np.flatnonzero(own), None if groups is None else groups[order]
            cv = [self._with_extra(places[train], places[held_out], ~own, ordered_groups) for train, held_out in pairs]
        weights = (
            frame[require(self.weight, frame)].fillna("1" if extra is not None else np.nan) if self.weight else None
        )
        arguments = {
            "sample_weight": None if weights is None else weights.iloc[order],
            "groups": None if groups is None else groups[order],
        }
        return Arranged(
            frame[features].iloc[order] if self.time else frame[features],
            y.iloc[order],
            arguments,
            cv,
            np.argsort(order)[:n_own],
        )

    def _with_extra(
        self, train: np.ndarray, held_out: np.ndarray, is_extra: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        extra = np.flatnonzero(is_extra)
        if groups is not None:
            extra = extra[~np.isin(groups[extra], groups[held_out])]
        return np.union1d(train, extra[extra < held_out.min()] if self.time else extra), held_out


@dataclass(frozen=True)
class Arranged:
    X: pd.DataFrame
    y: Any
    fit_arguments: dict[str, Any]
    cv: Any
    own_rows: np.ndarray
    """Where each row of the file now stands."""


def _moments(column: pd.Series) -> np.ndarray:
    kind = recognise(column, may_be_id=False)
    moments = kind.days(column) if isinstance(kind, Date) else numbers(column)
    if moments is None or np.isnan(moments).any():
        raise AutoForestError(f"The time column {column.name!r} needs a date or a number in every row.")
    return moments
