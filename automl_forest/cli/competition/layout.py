"""Works out a competition's ID column, its targets, and the shape of its submission."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from automl_forest.cli.fitting.roles import Roles
from automl_forest.contract.cells import Cells
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.kinds.numerals import read_numerals
from automl_forest.data.names import find, match, require
from automl_forest.data.recognition import IDENTIFIER, recognise


@dataclass(frozen=True)
class Layout:
    """Which column is what, in the three files."""

    id: str | None
    """The test file's ID column."""
    targets: list[str]
    absent: list[str]
    """The other training columns, which the test file lacks or leaves empty."""
    template: pd.DataFrame
    """The submission's columns that are not predicted: the ID first, if there is one."""
    answers: pd.DataFrame | None
    """The sample's other columns."""
    header: list[str] | None

    @classmethod
    def of(
        cls,
        train: pd.DataFrame,
        test: pd.DataFrame,
        sample: pd.DataFrame | None,
        id: str | None,
        targets: Sequence[str],
        roles: Roles,
    ) -> "Layout":
        given = [name for name in (roles.group, roles.time, roles.fold, roles.weight, *roles.ignore) if name]
        in_test = match(train.columns.tolist(), test.columns)
        # Some test files carry the target column, left empty.
        absent = [name for name in train.columns if name not in in_test or test[in_test[name]].isna().all()]
        hidden = [name for name in absent if name not in match(given, train.columns).values() and train[name].count()]
        targets = [require(name, train.columns) for name in targets]
        id = id and require(id, test.columns)
        if sample is None:
            id = id or _likely_id(train, test)
            template, answers = test[[id] if id else []], None
        else:
            key = (id and find(id, sample.columns)) or _key(sample, train, test, [*hidden, *targets])
            id = id or (key and find(key, test.columns))
            copied = _copied(sample.drop(columns=[key] if key else []), train, test, [*hidden, *targets])
            template = sample[[key, *copied] if key else copied]
            answers = sample.drop(columns=template.columns)
            if answers.columns.empty:
                raise AutoForestError(f"The sample has no column for the predictions, only {listing(sample.columns)}.")
        targets = targets or _targets(train, answers, hidden)
        header = None if sample is None else list(sample.columns)
        return cls(id, targets, [name for name in absent if name not in targets], template, answers, header)

    def answers_to(self, target: str) -> pd.DataFrame | None:
        """The sample's columns for one target."""
        if self.answers is None or len(self.targets) == 1:
            return self.answers
        if (column := find(target, self.answers.columns)) is None:
            raise AutoForestError(f"The sample has no column for the target {target!r}.")
        return self.answers[[column]]


def _key(sample: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame, targets: Sequence[str]) -> str | None:
    """The sample's ID column: a unique one that the test file has too, or else the first of several."""
    others = [name for name in sample.columns if find(name, train.columns) not in targets]
    for name in others:
        if sample[name].is_unique and find(name, test.columns):
            return name
    return sample.columns[0] if len(sample.columns) > 1 and sample.columns[0] in others else None


def _copied(sample: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame, targets: Sequence[str]) -> list[str]:
    """The sample's columns that are given and not asked for: those of the test file, and remarks beside a target."""
    asked = [name for name in sample.columns if find(name, train.columns) in targets]
    given = [name for name in sample.columns if name not in asked and find(name, test.columns)]
    if asked:
        others = [name for name in sample.columns if name not in asked]
        return [name for name in others if name in given or np.isnan(read_numerals(Cells(sample[name])).values).all()]
    return given if len(given) < len(sample.columns) else []


def _targets(train: pd.DataFrame, answers: pd.DataFrame | None, hidden: Sequence[str]) -> list[str]:
    if answers is not None and len(named := match(answers.columns.tolist(), train.columns)) == answers.shape[1]:
        return [named[name] for name in answers.columns]
    targets = [name for name in hidden if recognise(Cells(train[name]), may_be_id=True).is_used]
    if len(targets) != 1:
        seen = f"only the training file has {listing(targets)}" if targets else "the test file has every column"
        raise AutoForestError(f"Cannot tell which column is the target ({seen}); name it with --target.")
    return targets


def _likely_id(train: pd.DataFrame, test: pd.DataFrame) -> str | None:
    for name in test.columns:
        if not test[name].is_unique:
            continue
        if re.search(r"(?i:(^|[\W_])id$)|[a-z](Id|ID)$", name) or find(name, train.columns) is None:
            return name
        with suppress(AutoForestError):  # Dates in an unclear order, which the training file may yet settle
            if recognise(Cells(test[name]), may_be_id=True).note == IDENTIFIER:
                return name
    return None
