"""Exchanges predictions with other tools: exports each member's, and lets theirs join the blend."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from automl_forest.cli.competition.submission import Answer, named_class
from automl_forest.cli.fitting.roles import Arranged
from automl_forest.cli.fitting.targets import numbers
from automl_forest.cli.predicting import columns_of
from automl_forest.cli.tables.reading import read_table
from automl_forest.cli.tables.writing import write_table
from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.registry import Registry
from automl_forest.data.names import find
from automl_forest.data.preparation import prepare
from automl_forest.data.scoring import covered
from automl_forest.ensemble.blending import blend_weights
from automl_forest.model.diagnostics import summarise
from automl_forest.model.evaluation import score_by
from automl_forest.model.files import File, check_writable
from automl_forest.model.report.page import OutsideBlend

Pair = tuple[File, File]


@dataclass
class Outside:
    """A fitted model and its tables, as files of predictions refer to them."""

    model: Any
    arranged: Arranged
    train: pd.DataFrame
    test: pd.DataFrame
    id: str | None

    def export(self, folder: Path, inputs: Sequence[File | None]) -> None:
        """``KEY.oof.csv`` and ``KEY.test.csv`` for each member of the first layer, and for the whole ensemble."""
        model, test = self.model, self.test
        folder.mkdir(parents=True, exist_ok=True)
        classes = getattr(model, "classes_", None)
        tested = model.predict_members(test)
        tested["ensemble"] = model.predict(test) if classes is None else model.predict_proba(test)
        for key, oof in (model.member_oof_ | {"ensemble": model.oof_prediction_}).items():
            by_file_row = np.full((len(self.train), *oof.shape[1:]), np.nan)
            by_file_row[self.arranged.used_rows] = oof[self.arranged.own_rows]
            for part, table, output in (("oof", self.train, by_file_row), ("test", test, tested[key])):
                ids = table[[found] if (found := self.id and find(self.id, table.columns)) else []]
                path = check_writable(folder / f"{key}.{part}.csv", inputs)
                write_table([ids.join(columns_of(output, "prediction", classes))], path, verbatim=True)

    def blend(self, pairs: Sequence[Pair], output: np.ndarray, answer: Answer) -> tuple[np.ndarray, OutsideBlend]:
        """The test output with the outside predictions blended in, and what there is to say about that blend."""
        model, arranged = self.model, self.arranged
        prepared = prepare(
            np.arange(len(arranged.y))[:, None],
            arranged.y,
            **arranged.fit_arguments,
            classifies=is_classifier(model),
            metric=model.metric,
            pos_label=model.pos_label,
            cv=None,
            seed=0,
            registry=Registry(model.plugins),
            choose_folds=lambda *_: (2, 2),
        )
        result, oofs = model.result_, [model.result_.oof]

        def in_engine_terms(values: np.ndarray) -> np.ndarray:
            return np.log1p(values.clip(0)) if result.target.log else values

        outputs = [in_engine_terms(output.reshape(len(self.test), -1))]
        for oof_path, test_path in pairs:
            oofs.append(np.full_like(result.oof, np.nan))
            oofs[-1][arranged.own_rows] = in_engine_terms(self._read(oof_path, self.train, arranged.used_rows, answer))
            outputs.append(in_engine_terms(self._read(test_path, self.test, np.arange(len(self.test)), answer)))
        rows = covered(sum(oofs[1:], oofs[0]))
        weights, blended = blend_weights(oofs, rows, prepared.data, prepared.scorer)
        oof = np.full_like(result.oof, np.nan)
        oof[rows] = blended
        # The submission's labels follow the model's own rule, so the blend is judged by that.
        diagnostics = summarise(prepared.data, oof, prepared.scorer, result.decision, model.threshold)
        sources = ["ours", *(str(oof_path) for oof_path, _ in pairs)]
        score = score_by(result.decision, prepared.data, oof, prepared.scorer)
        described = OutsideBlend(list(zip(sources, weights.tolist())), score, diagnostics)
        return result.output(np.tensordot(weights, outputs, 1)), described

    def _read(self, path: File, table: pd.DataFrame, rows: np.ndarray, answer: Answer) -> np.ndarray:
        """Predictions for these rows of the table: by ID if both have one, and otherwise by position."""
        frame, target = read_table(path), self.model.result_.target
        theirs, ours = (self.id and find(self.id, each.columns) for each in (frame, table))
        if theirs:
            frame = frame.set_index(frame.pop(theirs).astype(str))
        if theirs and ours:
            ids = table[ours].iloc[rows].astype(str)
            if not frame.index.is_unique or not ids.isin(frame.index).all():
                raise AutoForestError(f"{path} needs each {self.id} exactly once.")
            frame = frame.loc[ids]
        elif len(frame) == len(table):
            frame = frame.iloc[rows]
        columns: list[Any] = [numbers(column) for _, column in frame.items()]
        if target.task == "binary" and len(columns) == 1 and columns[0] is not None:
            named = named_class(frame.columns[0], target.classes.tolist(), words_only=True)
            is_second = answer.submitted_class(self.model) if named is None else named
            columns = [1 - columns[0], columns[0]] if is_second else [columns[0], 1 - columns[0]]
        if len(frame) != len(rows) or len(columns) != target.n_outputs or any(column is None for column in columns):
            raise AutoForestError(
                f"{path} needs {len(table)} rows and {target.n_outputs} column(s) of numbers beside the ID."
            )
        values = np.column_stack(columns)
        if is_classifier(self.model) and ((values < 0) | (values > 1)).any():
            raise AutoForestError(f"{path} must hold probabilities, from 0 to 1.")
        return values
