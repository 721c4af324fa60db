"""Works out a competition's files, its ID column and its targets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from automl_forest.cli.tables.roles import Roles, find, require
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.columns import recognise

TABLE_NAME = re.compile(r"[^.~].*\.((csv|tsv|txt)(\.(gz|bz2|xz|zip|zst))?|parquet|pq|xlsx)$", re.IGNORECASE)
NAMES = {
    "train": [r"^train\.", "train"],
    "test": [r"^test\.", "test"],
    "sample": ["sample.*sub|sub.*sample", ".submission", "^submission", r"^sample\."],
}
"""What each file may be called, the likeliest first."""


def find_file(folder: Path, role: str, given: str | PathLike[str] | None) -> Path | None:
    if given is not None:
        return folder / given if (folder / given).exists() else Path(given)
    if not folder.is_dir():
        raise AutoForestError(f"There is no folder {folder}.")
    tables = [path for path in sorted(folder.iterdir()) if TABLE_NAME.match(path.name)]
    matches = ([path for path in tables if re.search(pattern, path.name.lower())] for pattern in NAMES[role])
    best = next(filter(None, matches), [])
    if len(best) > 1 or (not best and role != "sample"):
        seen = listing(path.name for path in best or tables) or "no table"
        raise AutoForestError(f"Cannot tell which is the {role} file in {folder} ({seen}); name it with --{role}.")
    return best[0] if best else None


@dataclass(frozen=True)
class Layout:
    id: str | None
    """The test file's ID column."""
    targets: list[str]
    template: pd.DataFrame
    """The submission with only its ID column filled, if it has one."""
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
        named = [
            find(name, train) for name in (roles.group, roles.time, roles.fold, roles.weight, *roles.ignore) if name
        ]
        # Some test files carry the target column, left empty.
        hidden = [
            name
            for name in train.columns
            if name not in named
            and ((found := find(name, test)) is None or test[found].isna().all())
            and train[name].notna().any()
        ]
        if sample is None:
            id = require(id, test) if id else _likely_id(train, test)
            template, answers = test[[id]] if id else test[[]], None
        else:
            key = (id and find(id, sample)) or next(
                (
                    name
                    for name in sample.columns
                    if sample[name].is_unique and find(name, test) and find(name, train) not in hidden
                ),
                None,
            )
            key = key or (
                sample.columns[0] if len(sample.columns) > 1 and find(sample.columns[0], train) not in hidden else None
            )
            id = require(id, test) if id else key and find(key, test)
            template, answers = sample[[key] if key else []], sample.drop(columns=[key] if key else [])
        if targets:
            targets = [require(name, train) for name in targets]
        elif answers is not None and all(find(name, train) for name in answers.columns):
            targets = [require(name, train) for name in answers.columns]
        elif len(targets := [name for name in hidden if recognise(train[name], may_be_id=True).is_used]) != 1:
            seen = f"only the training file has {listing(targets)}" if targets else "the test file has every column"
            raise AutoForestError(f"Cannot tell which column is the target ({seen}); name it with --target.")
        return cls(id, list(targets), template, answers, None if sample is None else list(sample.columns))


def _likely_id(train: pd.DataFrame, test: pd.DataFrame) -> str | None:
    for name in test.columns:
        is_named_so = re.search(r"(?i:(^|[\W_])id$)|[a-z](Id|ID)$", name) or find(name, train) is None
        if test[name].is_unique and (is_named_so or recognise(test[name], may_be_id=True).note == "an identifier"):
            return name
    return None
