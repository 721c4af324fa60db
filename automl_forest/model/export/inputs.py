"""The file's inputs: one for each column that the model reads, and how each becomes features."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from automl_forest.contract.cells import Cells
from automl_forest.contract.column import Column
from automl_forest.contract.errors import AutoForestError, how_to_declare
from automl_forest.contract.graph import INNER, Graph
from automl_forest.contract.tensor import Array, Tensor
from automl_forest.data.kinds import Category, Date, Duration, Number
from automl_forest.data.kinds.number import bounded
from automl_forest.data.kinds.parsed import GAP_MARKERS
from automl_forest.data.raw import Input, as_raw
from automl_forest.data.schema import Schema

KINDS: dict[type, str] = {Number: "number", Duration: "duration", Date: "date", Category: "category"}
OUTPUTS = ("probabilities", "label", "value")
SECONDS_PER_DAY = 86_400
FURTHEST_SECOND = 1e15
"""A date beyond this is a gap, as NaT is once numpy has made a float of it."""


class Inputs:
    """The columns that the file reads, under the names of their inputs. ``X`` holds rows to check it on."""

    def __init__(self, schema: Schema, X: Any = None) -> None:
        self.schema = schema
        used = [column for column in schema.columns if column.is_used]
        _refuse_unreadable(schema, used)
        taken = {column.name for column in used}
        self.columns = {_input_name(column.name, taken): column for column in used}
        self.given: Input | None = None
        self.cells: dict[str, Cells] = {}
        if X is not None:
            raw = as_raw(X)
            self.given = Input(raw.toarray() if hasattr(raw, "toarray") else raw)
            self.cells = dict(zip(self.columns, (self.given.columns[at] for at in schema.locate(self.given))))
        categories = [column for column in used if isinstance(column, Category)]
        graph = Graph(n_codes=max((len(column.levels) + 1 for column in categories), default=0))
        self.tensors = {
            name: Tensor(graph, name, np.zeros(1, object if isinstance(column, Category) else float))
            for name, column in self.columns.items()
        }

    def table(self) -> Array:
        """What `Schema.encode` gives."""
        features = []
        for name, column in self.columns.items():
            if isinstance(column, Category):
                features.append(_codes(column, self.tensors[name], self.spellings(name)))
            elif isinstance(column, Date):
                features += _date_parts(column, self.tensors[name])
            elif isinstance(column, Number):
                features.append(self.tensors[name] - column.offset if column.offset else self.tensors[name])
        return bounded(np.column_stack(features)).astype(np.float32)

    def spellings(self, name: str) -> list[str]:
        """Of a category's levels and gaps. The model folds case and more as it reads, but a file needs a list."""
        column = self.columns[name]
        assert isinstance(column, Category)
        known = [*column.levels, *sorted(GAP_MARKERS), "NaN", "NaT", "true", "false"]
        cased = [case(text) for text in known for case in (str, str.lower, str.upper, str.title)]
        whole = [f"{level}.0" for level in column.levels if level.lstrip("-").isdigit()]
        given = [text.strip(" ") for text in self._given_column(name)] if self.given else []
        return list(dict.fromkeys([*cased, *whole, *given]))

    def given_feed(self) -> dict[str, np.ndarray]:
        """The given rows, as the file takes them."""
        return {name: self._given_column(name) for name in self.columns}

    def description(self) -> dict[str, dict[str, str]]:
        return {name: {"column": each.name, "kind": KINDS[type(each)]} for name, each in self.columns.items()}

    def _given_column(self, name: str) -> np.ndarray:
        column, cells = self.columns[name], self.cells[name]
        if isinstance(column, Date):
            return np.round(column.values(cells) * SECONDS_PER_DAY, 3)
        if isinstance(column, Number):
            return column.values(cells).astype(float)
        return np.array(["" if pd.isna(cell) else str(cell) for cell in cells.series.tolist()], object)


def _refuse_unreadable(schema: Schema, used: list[Column]) -> None:
    if schema.maker:
        raise AutoForestError(
            "An ONNX file cannot run the Python code of features=. Make those columns before the fit instead."
        )
    if schema.keeps_sparse or not used:
        what = "wide sparse input" if used else "none of its columns"
        raise AutoForestError(f"The model cannot be exported, since it reads {what}.")
    for column in used:
        has_units = isinstance(column, Number) and len(column.units) > 1
        if has_units or type(column) not in KINDS:
            held = "numbers in several units" if has_units else type(column).__name__.lower()
            raise AutoForestError(
                f"An ONNX file cannot read column {column.name!r}, which holds {held}. "
                f"To export a model, fit it with {how_to_declare(column.name, 'ignore')}."
            )


def _input_name(column: str, taken: set[str]) -> str:
    """The column's own, unless something else in the file has it."""
    if column and column not in OUTPUTS and not column.startswith(INNER):
        return column
    name = f"{column}_input"
    while name in taken:
        name += "_input"
    return name


def _codes(column: Category, texts: Array, spellings: Iterable[str]) -> Array:
    """The column itself says what each spelling means."""
    keys = np.array(spellings, object)
    [codes] = column.encode(Cells(pd.Series(keys, dtype=object)))
    other = len(column.levels) if column.pools_rare else np.nan
    is_known = ~np.isclose(codes, other, rtol=0, equal_nan=True)
    table = np.append(codes[is_known], other).astype(np.float32)
    return _trimmed(texts).find(keys[is_known], default=len(table) - 1).pick(table)


def _trimmed(texts: Array) -> Array:
    """Without spaces at the ends. A batch of blanks splits into no column at all, so a blank one follows."""
    pieces, _ = texts.graph.add("StringSplit", [texts.name], n_outputs=2, maxsplit=0)
    shape = texts[:, None].apply("Shape", like=np.zeros(2, np.int64))
    blanks = Tensor.constant(texts.graph, np.array([""])).apply("Expand", shape, like=texts.like[:, None])
    return np.concatenate([replace(blanks, name=pieces), blanks], axis=1)[:, 0]


def _date_parts(column: Date, seconds: Array) -> list[Array]:
    days = np.where(np.abs(seconds) < FURTHEST_SECOND, np.round(seconds * 1000) / (1000 * SECONDS_PER_DAY), np.nan)
    # Howard Hinnant's civil_from_days: years start in March, so that a leap day comes last.
    of_era = (np.floor(days) + 719_468) % 146_097
    year = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
    of_year = of_era - (365 * year + year // 4 - year // 100)
    from_march = (5 * of_year + 2) // 153
    parts = {
        "days": days - column.origin,
        "month": (from_march + 2) % 12,
        "day": of_year - (153 * from_march + 2) // 5,
        "weekday": (np.floor(days) + 3) % 7,
        "hour": np.round(days % 1 * 24, 4),
    }
    return [parts[part] for part in column.parts]
