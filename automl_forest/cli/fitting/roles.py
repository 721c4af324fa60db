"""Splits a table that was read from a file into features, target, weights, groups and folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from automl_forest.cli.fitting.targets import in_order, numbers, read_target
from automl_forest.contract.cells import Cells
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.kinds import Date, Number
from automl_forest.data.kinds.category import tidy
from automl_forest.data.names import match, require
from automl_forest.data.recognition import recognise
from automl_forest.data.splits import plan_splits
from automl_forest.data.target import read_groups

FOLDS = 5
MOST_WITHOUT_TARGET = 0.2
"""Past this share, the target is more likely to be the wrong column than to have a few gaps."""


@dataclass(frozen=True)
class Arranged:
    """The arguments for an estimator."""

    X: pd.DataFrame
    y: Any
    fit_arguments: dict[str, Any]
    settings: dict[str, Any]
    used_rows: np.ndarray
    """The rows of the file that have a target."""
    own_rows: np.ndarray
    """Where each of those now stands."""
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user said about the columns, by name."""

    group: str | None = None
    time: str | None = None
    fold: str | None = None
    weight: str | None = None
    ignore: Sequence[str] = ()
    declared: Mapping[str, str] = field(default_factory=dict)
    """Kinds and spellings, under the table's own names."""
    order: Sequence[str] = ()
    """The target's classes, from the lowest to the highest."""

    def features(self, frame: pd.DataFrame, targets: Sequence[str]) -> list[str]:
        named = [require(name, frame.columns) for name in (self.group, self.fold, self.weight, *self.ignore) if name]
        return frame.columns.difference([*targets, *named], sort=False).tolist()

    def declared_of(self, features: Sequence[str]) -> dict[str, str]:
        return {name: kind for name, kind in self.declared.items() if name in features}

    def arrange(
        self, frame: pd.DataFrame, targets: Sequence[str], classifies: bool, extra: pd.DataFrame | None, seed: int
    ) -> Arranged:
        """``extra`` rows join the training side of every fold, and are never validated on."""
        if self.time and self.fold:
            raise AutoForestError("Give a time column or a fold column, not both.")
        if self.order and len(targets) > 1:
            raise AutoForestError("--order is for the classes of one target, not of several.")
        features, n_in_file = self.features(frame, targets), len(frame)
        notes: list[str] = []
        if extra is not None:
            frame = _with_rows(frame, extra, targets, features, notes)
        y = pd.DataFrame({name: read_target(frame[name], classifies, self.declared.get(name)) for name in targets})
        rows = _rows_with_target(frame, y, classifies, notes)
        if len(rows) < len(frame):
            frame, y = frame.iloc[rows], y.iloc[rows]
        is_own = rows < n_in_file
        for name in targets:
            if classifies and (n_merged := frame[name].nunique() - y[name].nunique()):
                notes.append(f"Other spellings of a class, merged: {n_merged:,} in {name!r}.")
        strata = pd.factorize(y.iloc[:, 0])[0] if classifies else np.zeros(len(y), int)
        y = y.squeeze(axis=1)
        y = in_order(y, self.order) if self.order and classifies else y

        declared = self.declared_of(features)
        groups = self._codes(frame, self.group) if self.group else None
        order = np.arange(len(frame))
        if self.time:
            name = require(self.time, frame.columns)
            moments, may_count_rows = _moments(frame[name], self.declared.get(name))
            order = np.argsort(moments, kind="stable")
            groups = pd.factorize(moments)[0] if groups is None else groups  # Rows of one moment stay together.
            if may_count_rows and name in features and declared.get(name) in (None, *Number.spellings):
                declared[name] = "number"  # A time is no identifier, however much it looks like one.
        groups = None if groups is None else groups[order]
        cv: Any = "time" if self.time else None
        if self.fold or extra is not None:
            cv = self._folds(frame[is_own], strata[order], groups, is_own[order], seed)
        weights = self._weights(frame, is_own)[order] if self.weight else None
        X = frame[features].iloc[order] if self.time else frame[features]
        settings = {"cv": cv, "columns": declared or None}
        arguments = {"sample_weight": weights, "groups": groups}
        return Arranged(X, y.iloc[order], arguments, settings, rows[is_own], np.argsort(order)[is_own], notes)

    def _folds(
        self, own: pd.DataFrame, strata: np.ndarray, groups: np.ndarray | None, is_own: np.ndarray, seed: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Folds of the file's own rows, each with those extra rows that it may train on."""
        places, extra = np.flatnonzero(is_own), np.flatnonzero(~is_own)
        if self.fold:
            part = self._codes(own, self.fold)
            pairs: Any = [(part != each, part == each) for each in pd.unique(part)]
        else:
            own_groups = None if groups is None else groups[places]
            pairs = plan_splits("time" if self.time else None, FOLDS, None, strata[places], own_groups, seed).folds
        folds = []
        for train, held_out in pairs:
            allowed = extra if groups is None else extra[~np.isin(groups[extra], groups[places[held_out]])]
            allowed = allowed[allowed < places[held_out].min()] if self.time else allowed
            folds.append((np.union1d(places[train], allowed), places[held_out]))
        return folds

    def _codes(self, frame: pd.DataFrame, name: str) -> np.ndarray:
        cells = Cells(frame[require(name, frame.columns)])
        codes = read_groups(np.array([tidy(key) or None for key in cells.keys], object)[cells.codes], len(cells))
        assert codes is not None
        return codes

    def _weights(self, frame: pd.DataFrame, is_own: np.ndarray) -> np.ndarray:
        """An extra row with no weight counts once."""
        name = require(self.weight or "", frame.columns)
        weights = numbers(frame[name], self.declared.get(name))
        if weights is None:
            raise AutoForestError(f"The weight column {name!r} needs a number in every row.")
        return np.where(np.isnan(weights) & ~is_own, 1, weights)


def _with_rows(
    frame: pd.DataFrame, extra: pd.DataFrame, targets: Sequence[str], features: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    for target in targets:
        require(target, extra.columns)
    found = match(frame.columns.tolist(), extra.columns)
    if missing := [name for name in features if name not in found]:
        notes.append(f"The extra rows lack {listing(missing)}, and have gaps there.")
    extra = extra[list(found.values())].set_axis(list(found), axis=1)
    for name in found:
        if extra[name].dtype != frame[name].dtype and "string" in (str(extra[name].dtype), str(frame[name].dtype)):
            frame, extra = (each.astype({name: pd.StringDtype("pyarrow")}) for each in (frame, extra))
    return pd.concat([frame, extra], ignore_index=True)


def _rows_with_target(frame: pd.DataFrame, y: pd.DataFrame, classifies: bool, notes: list[str]) -> np.ndarray:
    lacks = y.isna().any(axis=1).to_numpy()
    if classifies and (seen_once := np.flatnonzero(~y.iloc[:, 0].duplicated(keep=False))).size:
        # A footnote under the target's column is no class.
        is_alone = frame.iloc[seen_once].notna().sum(axis=1).to_numpy() == 1
        lacks = lacks | np.isin(np.arange(len(y)), seen_once[is_alone])
    if lacks.any():
        rows = listing((np.flatnonzero(lacks) + 1).tolist(), 5)
        count = f"{lacks.sum():,} of {len(y):,} rows with no {listing(y.columns)} (rows {rows})"
        if lacks.all() or lacks.sum() > max(5, MOST_WITHOUT_TARGET * len(y)):
            raise AutoForestError(
                f"There are {count}; remove them, or give them as a file of their own to --unlabeled."
            )
        notes.append(f"Left out {count}.")
    return np.flatnonzero(~lacks)


def _moments(column: pd.Series, declared: str | None) -> tuple[np.ndarray, bool]:
    """The times as numbers, and whether they are plain ones, which could pass for an ID."""
    cells = Cells(column)
    kind = recognise(cells, declared)
    moments = kind.values(cells) if isinstance(kind, Date | Number) else numbers(column, declared)
    if moments is None or np.isnan(moments).any():
        raise AutoForestError(f"The time column {column.name!r} needs a date or a number in every row.")
    return moments, type(kind) is Number and not kind.reading(cells).unsure
