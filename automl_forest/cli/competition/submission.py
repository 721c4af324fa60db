"""Decides what a submission wants, fills it in and checks it."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from automl_forest.cli.competition.layout import Layout
from automl_forest.cli.tables.roles import labels, numbers
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.specs import Metric
from automl_forest.data import cells

Kind = Literal["values", "labels", "one probability", "a probability per class", "ranked labels"]


@dataclass(frozen=True)
class Answer:
    """The submission's columns for one target."""

    kind: Kind
    columns: list[str]
    usual_metric: str

    @classmethod
    def wanted(cls, y: pd.Series, sample: pd.DataFrame | None, classifies: bool, metric: Metric | None) -> "Answer":
        columns = [str(y.name)] if sample is None else list(sample.columns)
        if not classifies:
            if len(columns) > 1:
                raise AutoForestError(f"The sample has the columns {listing(columns)} for the one target {y.name!r}.")
            return cls("values", columns, "rmse")
        classes = sorted(labels(y).dropna().unique())
        keys = {cells.key(each) for each in classes}
        if len(columns) > 1:
            _class_columns(classes, columns)
            return cls("a probability per class", columns, "log_loss")
        shown = set() if sample is None else set(cells.distinct(sample.iloc[:, 0])[1]) - {""}
        n_ranked = max((len(each.split()) for each in shown - keys if set(each.split()) <= keys), default=0)
        if n_ranked > 1 or (metric and metric.name.startswith("map@")):
            return cls("ranked labels", columns, f"map@{n_ranked}")
        shows_words = any(cells.number(each) is None for each in shown)
        if metric:
            wants_probability = metric.takes == "probabilities" and not shows_words
        elif sample is None:
            wants_probability = keys == {"0", "1"}
        else:
            wants_probability = len(classes) == 2 and not shows_words and not shown <= keys
        if wants_probability and len(classes) == 2:
            return cls("one probability", columns, "roc_auc")
        if wants_probability and sample is None:
            return cls("a probability per class", [str(each) for each in classes], "log_loss")
        return cls("labels", columns, "accuracy")

    def fill(self, model: Any, output: np.ndarray) -> dict[str, Any]:
        """``output`` is the model's probabilities or values."""
        if self.kind == "a probability per class":
            return dict(zip(_class_columns(model.classes_, self.columns), output.T))
        if self.kind == "ranked labels":
            ranked = np.argsort(-output, axis=1, kind="stable")[
                :, : int(re.findall(r"\d+", model.result_.metric + "@3")[0])
            ]
            return {self.columns[0]: [" ".join(row) for row in model.classes_.astype(str)[ranked]]}
        filled = model.result_.labels(output) if self.kind == "labels" else output
        return {self.columns[0]: output[:, 1] if self.kind == "one probability" else filled}


def _class_columns(classes: Any, columns: list[str]) -> list[str]:
    """Each class's column: named like it, perhaps after a prefix such as ``class_``."""
    matched = []
    for key in (str(each).casefold() for each in classes):
        ending = re.compile(rf"(.*[\W_]|\D*(?=\d))?{re.escape(key)}")
        matched += sorted((name for name in columns if ending.fullmatch(name.casefold())), key=len)[:1]
    if sorted(matched) != sorted(columns) or len(matched) != len(classes):
        raise AutoForestError(
            f"The sample's columns {listing(columns)} do not match the classes {listing(map(str, classes))}."
        )
    return matched


def test_rows(layout: Layout, test: pd.DataFrame) -> np.ndarray:
    """The test row behind each row of the submission."""
    if layout.id is None or layout.header is None:
        if len(layout.template) != len(test):
            raise AutoForestError(
                f"The sample has {len(layout.template)} rows and the test file {len(test)}, with no ID to join on."
            )
        return np.arange(len(test))
    wanted, offered = layout.template.iloc[:, 0], test[layout.id]
    if not offered.is_unique:
        raise AutoForestError(f"IDs repeat in the test file: {listing(offered[offered.duplicated()].astype(str))}.")
    rows = pd.Index(offered.astype(str)).get_indexer(wanted.astype(str))
    if (rows < 0).any() and (as_numbers := numbers(offered)) is not None and pd.Index(as_numbers).is_unique:
        rows = pd.Index(as_numbers).get_indexer(
            pd.to_numeric(wanted, errors="coerce")
        )  # 007 in one file, 7 in the other
    if (rows < 0).any():
        raise AutoForestError(f"The test file lacks IDs that the sample has: {listing(wanted[rows < 0].astype(str))}.")
    return rows


def assemble(layout: Layout, rows: np.ndarray, filled: dict[str, Any]) -> pd.DataFrame:
    """The submission in the sample's order, checked."""
    answers = pd.DataFrame(filled).iloc[rows].reset_index(drop=True)
    if not np.isfinite(answers.select_dtypes("number").to_numpy(float)).all() or answers.isna().to_numpy().any():
        raise AutoForestError("Some predictions are missing or infinite, so no submission was written.")
    submission = layout.template.reset_index(drop=True).join(answers)
    if layout.header and sorted(submission.columns) != sorted(layout.header):
        raise AutoForestError(
            f"The submission would have the columns {listing(submission.columns)}, not {listing(layout.header)}."
        )
    return submission[layout.header] if layout.header else submission
