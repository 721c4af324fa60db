"""Predicts every row of a file, and lays the predictions out as columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from automl_forest.cli.fitting.decimals import refuse_doubt
from automl_forest.cli.reasons import reasons
from automl_forest.cli.tables.reading import TableFile
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.kinds import Number
from automl_forest.data.names import require
from automl_forest.data.recognition import SPELLINGS
from automl_forest.data.schema import Schema
from automl_forest.estimators.labels import is_multi_label, models_of
from automl_forest.model.model_file import results_of


@dataclass(frozen=True)
class Outputs:
    """What to write beside each prediction."""

    probabilities: bool = True
    coverage: float | None = None
    n_reasons: int | None = None

    def check(self, model: Any) -> None:
        if self.coverage is not None and not hasattr(model, "predict_interval"):
            raise AutoForestError("--interval needs a regression model; for classes there are the probabilities.")
        if self.n_reasons and not hasattr(model, "explain"):
            raise AutoForestError(f"--explain needs a search or a cascade, not a {type(model).__name__}.")

    def of(self, model: Any, X: pd.DataFrame) -> pd.DataFrame:
        frame = prediction_frame(model, X, self.probabilities)
        if self.coverage is not None:
            ends = model.predict_interval(X, self.coverage)
            frame = frame.join([columns_of(ends[..., 0], "low", None), columns_of(ends[..., 1], "high", None)])
        return frame.join(reasons(model, X, frame, self.n_reasons)) if self.n_reasons else frame


def predict_file(
    model: Any,
    file: TableFile,
    keep: Sequence[str],
    outputs: Outputs,
    declared: Mapping[str, str],
    by_position: bool,
    say: Callable[[str], object],
) -> Iterator[pd.DataFrame]:
    """The kept columns and the predictions, chunk by chunk. A first pass settles how the whole file is read."""
    results = list(results_of(model))

    def features(chunk: pd.DataFrame) -> pd.DataFrame:
        return named_by_position(chunk, results[0].schema) if by_position and results else chunk

    if results:  # The cascades of one model were all fitted on one table.
        schema = settle(results[0].schema, map(features, file.chunks()), file, declared, say)
        for result in results:
            result.schema = schema
    n_done = 0
    for chunk in file.chunks():
        kept = chunk[[require(name, chunk.columns) for name in keep]]
        try:
            predictions = outputs.of(model, features(chunk))
        except AutoForestError as error:
            counted_from = f" Rows are counted from row {n_done + 1:,}." if n_done else ""
            raise AutoForestError(f"{error}{counted_from}") from error
        yield kept.rename(columns={name: f"{name}_input" for name in predictions}).join(predictions)
        n_done += len(chunk)


def named_by_position(rows: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """The rows of a file with no header, under the names of the fit if it has as many columns."""
    names = schema.input_names
    return rows.set_axis(names, axis=1) if rows.shape[1] == len(names) else rows


def settle(
    schema: Schema,
    chunks: Iterator[pd.DataFrame],
    file: TableFile,
    declared: Mapping[str, str],
    say: Callable[[str], object],
) -> Schema:
    """The schema for all chunks of this file. The user is told what was skipped, and what the model does not know."""
    if kinds := [kind for kind in declared.values() if kind not in SPELLINGS]:
        raise AutoForestError(f"Kinds are fixed at fit, so --column takes {listing(SPELLINGS[:-1])}, not {kinds[0]!r}.")
    names = schema.input_names
    survey = schema.survey(chunks)
    columns = survey.respelled({require(name, names): spelling for name, spelling in declared.items()})
    for at, found in survey.findings.items():
        if isinstance(column := columns[at], Number) and not column.spelling:
            refuse_doubt(column.name, found.unsure, file.separator)
    for note in file.notes:
        say(note)
    survey.check(say)
    return schema.settled(columns)


def prediction_frame(model: Any, X: pd.DataFrame, probabilities: bool = True) -> pd.DataFrame:
    """``prediction`` and, for a classifier, ``probability_CLASS`` for each class, or both for each label."""
    if not hasattr(model, "classes_"):
        return columns_of(model.predict(X), "prediction", None)
    if is_multi_label(model):
        return _label_frame(model, X, probabilities)
    output = model.predict_proba(X)
    predicted = model.result_.labels(output, model.threshold) if hasattr(model, "result_") else model.predict(X)
    labels = pd.DataFrame({"prediction": predicted})
    return labels.join(columns_of(output, "probability", model.classes_)) if probabilities else labels


def _label_frame(model: Any, X: pd.DataFrame, probabilities: bool) -> pd.DataFrame:
    predicted, chances = {}, {}
    for name, each in zip(model.label_names_, models_of(model)):
        output = each.predict_proba(X)
        predicted[f"prediction_{name}"] = each.result_.labels(output, each.threshold)
        chances[f"probability_{name}"] = output[:, each.result_.target.positive]
    return pd.DataFrame(predicted | chances if probabilities else predicted)


def columns_of(output: np.ndarray, name: str, classes: np.ndarray | None) -> pd.DataFrame:
    if output.ndim == 1:
        return pd.DataFrame({name: output})
    return pd.DataFrame(
        output, columns=[f"{name}_{each}" for each in (range(output.shape[1]) if classes is None else classes)]
    )
