"""Exchanges predictions with other tools: exports each member's, and lets theirs join the blend."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from automl_forest.cli.tables.predictions import columns_of
from automl_forest.cli.tables.reading import read_table
from automl_forest.cli.tables.roles import Arranged, find, numbers
from automl_forest.cli.tables.writing import write_table
from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.registry import Registry
from automl_forest.data.preparation import prepare
from automl_forest.data.scoring import covered
from automl_forest.ensemble.blending import blend_weights

Pair = tuple[str | PathLike[str], str | PathLike[str]]


def export_members(
    model: Any, arranged: Arranged, train: pd.DataFrame, test: pd.DataFrame, id: str | None, folder: Path
) -> None:
    """``KEY.oof.csv`` and ``KEY.test.csv`` for each member of the first layer, and for the whole ensemble."""
    folder.mkdir(parents=True, exist_ok=True)
    classes = getattr(model, "classes_", None)
    oof = model.member_oof_ | {"ensemble": model.oof_prediction_}
    tested = model.predict_members(test) | {
        "ensemble": model.predict(test) if classes is None else model.predict_proba(test)
    }
    for key in oof:
        for part, table, output in (("oof", train, oof[key][arranged.own_rows]), ("test", test, tested[key])):
            ids = table[[found] if (found := id and find(id, table)) else []]
            write_table(
                [ids.join(columns_of(output, "prediction", classes))], folder / f"{key}.{part}.csv", verbatim=True
            )


def blend_with(
    pairs: Sequence[Pair],
    model: Any,
    arranged: Arranged,
    train: pd.DataFrame,
    test: pd.DataFrame,
    id: str | None,
    output: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The test output with the outside predictions blended in, the weights (ours first) and the new score."""
    prepared = prepare(
        np.zeros((len(arranged.y), 1)),
        arranged.y,
        **arranged.fit_arguments,
        classifies=is_classifier(model),
        metric=model.metric,
        cv=None,
        seed=0,
        registry=Registry(model.plugins),
        choose_folds=lambda *_: (2, 2),
    )
    result, oofs = model.result_, [model.result_.oof]

    def in_engine_terms(values: np.ndarray) -> np.ndarray:
        return np.log1p(values.clip(0)) if result.target.log else values

    outputs = [in_engine_terms(output.reshape(len(test), -1))]
    for oof_path, test_path in pairs:
        oofs.append(np.full_like(result.oof, np.nan))
        oofs[-1][arranged.own_rows] = in_engine_terms(_read(oof_path, train, id, model))
        outputs.append(in_engine_terms(_read(test_path, test, id, model)))
    rows = covered(sum(oofs[1:], oofs[0]))
    weights, blended = blend_weights(oofs, rows, prepared.data, prepared.scorer)
    oof = np.full_like(result.oof, np.nan)
    oof[rows] = blended
    return (result.output(np.tensordot(weights, outputs, 1)), weights, prepared.scorer.score(prepared.data, oof))


def _read(path: str | PathLike[str], table: pd.DataFrame, id: str | None, model: Any) -> np.ndarray:
    """Predictions for the table's rows: by ID if both have one, and otherwise by position."""
    frame, width = read_table(path), model.result_.target.n_outputs
    if id and (theirs := find(id, frame)):
        frame = frame.set_index(frame.pop(theirs).astype(str))
        if ours := find(id, table):
            if not frame.index.is_unique or not table[ours].astype(str).isin(frame.index).all():
                raise AutoForestError(f"{path} needs each {id} exactly once.")
            frame = frame.loc[table[ours].astype(str)]
    columns: list[Any] = [numbers(column) for _, column in frame.items()]
    if is_classifier(model) and width == 2 and len(columns) == 1 and columns[0] is not None:
        columns = [1 - columns[0], columns[0]]
    if len(frame) != len(table) or len(columns) != width or any(column is None for column in columns):
        raise AutoForestError(f"{path} needs {len(table)} rows and {width} column(s) of numbers beside the ID.")
    values = np.column_stack(columns)
    if is_classifier(model) and ((values < 0) | (values > 1)).any():
        raise AutoForestError(f"{path} must hold probabilities, from 0 to 1.")
    return values
