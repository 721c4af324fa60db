"""Decides what a submission wants, fills it in and checks it."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from automl_forest.cli.competition.layout import Layout
from automl_forest.cli.fitting.targets import labels
from automl_forest.contract.cells import Cells, key
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Metric
from automl_forest.data.kinds.category import bare_number
from automl_forest.data.kinds.numerals import parse_numeral
from automl_forest.data.names import find
from automl_forest.data.target import find_class

Kind = Literal["values", "labels", "one probability", "a probability per class", "ranked labels"]
_CHANCE = "probability|proba|prob|prediction|predicted|pred|score"
_AROUND_A_CLASS = (
    re.compile(rf"(?i)^(?:{_CHANCE}|class|label|target|is|p)[\W_]*(?:of[\W_])?(.+?)\)?$"),
    re.compile(rf"(?i)^(.+?)[\W_]*(?:{_CHANCE})$"),
)
_NEGATED = re.compile(r"(?i)(?:is[\W_]*)?(?:not|non|no)[\W_]*(.+)")


@dataclass(frozen=True)
class Answer:
    """The submission's columns for one target."""

    kind: Kind
    columns: list[str]
    usual_metric: str
    named_class: Any = None
    """The one of two classes that the sample's column is named after."""
    n_ranked: int | None = None
    """How many labels a row lists, if they are ranked."""

    @classmethod
    def wanted(
        cls, y: pd.Series, sample: pd.DataFrame | None, classifies: bool, metric: Metric | None, registry: Registry
    ) -> "Answer":
        columns = [str(y.name)] if sample is None else list(sample.columns)
        if len(columns) > 1 and (not classifies or find(str(y.name), columns)):
            raise AutoForestError(f"The sample has the columns {listing(columns)} for the one target {y.name!r}.")
        if not classifies:
            return cls("values", columns, "rmse")
        classes = _classes(y)
        keys = {key(each).casefold() for each in classes}
        if len(columns) > 1:
            _class_columns(classes, columns)
            return cls("a probability per class", columns, "log_loss")
        shown = set() if sample is None else {text.casefold() for text in Cells(sample.iloc[:, 0]).keys} - {""}
        n_ranked = max((len(each.split()) for each in shown - keys if set(each.split()) <= keys), default=0)
        if n_ranked > 1 or (metric and metric.n_ranked):
            ranking = metric if metric and metric.n_ranked else _ranking_metric(registry, n_ranked)
            return cls("ranked labels", columns, ranking.name, n_ranked=ranking.n_ranked)
        shows_words = any(re.search(r"[^-+\d.,e]", each) or parse_numeral(each) is None for each in shown)
        if metric:
            wants_probability = metric.takes == "probabilities" and not shows_words
        elif sample is None:
            wants_probability = keys == {"0", "1"}
        else:
            wants_probability = len(classes) == 2 and not shows_words and not shown <= keys
        at = named_class(columns[0], classes, bool(find(str(y.name), columns))) if len(classes) == 2 else None
        named = None if at is None else classes[at]
        if wants_probability and len(classes) == 2:
            return cls("one probability", columns, "roc_auc", named)
        if wants_probability and sample is None:
            return cls("a probability per class", [str(each) for each in classes], "log_loss")
        return cls("labels", columns, "accuracy", named)

    @staticmethod
    def names_classes(y: pd.Series, sample: pd.DataFrame | None) -> bool:
        """Whether the sample has several columns for this target, which can then only be its classes."""
        return sample is not None and sample.shape[1] > 1 and not find(str(y.name), sample.columns)

    def submitted_class(self, model: Any) -> int:
        """The position of the class whose probability is the one that is asked for."""
        classes = model.classes_.tolist()
        return classes.index(model.pos_label_ if self.named_class is None else self.named_class)

    def fill(self, model: Any, output: np.ndarray) -> dict[str, Any]:
        """``output`` is the model's probabilities or values."""
        if self.kind == "a probability per class":
            return dict(zip(_class_columns(model.classes_, self.columns), output.T))
        if self.kind == "ranked labels":
            ranked = np.argsort(-output, axis=1, kind="stable")[:, : self.n_ranked]
            return {self.columns[0]: [" ".join(row) for row in model.classes_.astype(str)[ranked]]}
        if self.kind == "one probability":
            return {self.columns[0]: output[:, self.submitted_class(model)]}
        return {self.columns[0]: model.result_.labels(output, model.threshold) if self.kind == "labels" else output}


def named_class(column: str, classes: list[Any], words_only: bool) -> int | None:
    """The position of the class that a column such as ``fraud``, ``is_fraud`` or ``P(fraud)`` is named after.

    ``words_only`` is for a name whose digits may number something else, as in the target ``label_0``.
    """
    for name in (column, *(pattern.sub(r"\1", column) for pattern in _AROUND_A_CLASS)):
        if (at := find_class(name, classes)) is not None or (at := _spaced_like(name, classes)) is not None:
            return None if words_only and key(classes[at]).isdigit() else at
    if (negated := _NEGATED.fullmatch(column)) and (at := named_class(negated[1], classes, words_only)) is not None:
        return 1 - at
    # A column named churn asks for Churned.
    stem = column.casefold()
    inflected = [
        at for at, each in enumerate(classes) if re.fullmatch(f"{re.escape(stem)}(e?d|e?s|ing)", str(each).casefold())
    ]
    return inflected[0] if len(inflected) == 1 else None


def _ranking_metric(registry: Registry, n_ranked: int) -> Metric:
    """The first that can score this many labels in order."""
    for metric in map(registry.metric, registry.names("metric")):
        if metric.n_ranked and metric.with_parameter:
            return metric.at(str(n_ranked))
    raise AutoForestError(f"The sample ranks {n_ranked} labels, but no plugin has a metric for that.")


def _spaced_like(name: str, classes: list[Any]) -> int | None:
    texts = [str(each) for each in classes]
    return texts.index(found) if (found := find(name, texts)) else None


def _classes(y: pd.Series) -> list[Any]:
    return sorted(labels(y).dropna().unique().tolist())


def _class_columns(classes: Any, columns: list[str]) -> list[str]:
    """Each class's column: named like it, perhaps after a prefix such as ``class_``."""
    matched = []
    for label in (str(each).casefold() for each in classes):
        ending = re.compile(rf"(.*[\W_]|\D*(?=\d))?{re.escape(label)}")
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
                f"The sample has {len(layout.template)} rows and the test file {len(test)}, with no ID to join on "
                f"among the sample's columns {listing(layout.header or ())}."
            )
        return np.arange(len(test))
    wanted, offered = layout.template.iloc[:, 0], test[layout.id]
    if wanted.isna().any():
        raise AutoForestError(f"The sample has no {wanted.name!r} in row {wanted.isna().argmax() + 1}.")
    if not offered.is_unique:
        raise AutoForestError(f"IDs repeat in the test file: {listing(offered[offered.duplicated()].astype(str))}.")
    rows = pd.Index(offered.astype(str)).get_indexer(wanted.astype(str))
    if (rows < 0).any():  # 007 in one file, 7 in the other
        ours, theirs = (pd.Index([bare_number(key(cell)) for cell in ids]) for ids in (offered, wanted))
        rows = ours.get_indexer(theirs) if ours.is_unique else rows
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
