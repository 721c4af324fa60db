"""The input gate: learns a table's columns at fit, and reads every later table the same way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from automl_forest.contract.cells import Cells
from automl_forest.contract.column import Column
from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.storable import Storable
from automl_forest.data.features import FeatureMaker
from automl_forest.data.frames import FrameReader
from automl_forest.data.kinds import Category, Number, Text
from automl_forest.data.kinds.number import FLOAT64_WHOLE, LARGEST, bounded
from automl_forest.data.kinds.text import N_GRAM_WIDTH
from automl_forest.data.names import match
from automl_forest.data.raw import Input, Raw, check_size, check_width
from automl_forest.data.recognition import IGNORE, PluginKinds, read_declarations, recognise_all
from automl_forest.data.survey import Survey
from automl_forest.data.table import Table

DENSE_CELLS = 200_000_000
DENSE_COLUMNS = 5_000
"""Sparse input within both limits is made dense."""
FULLEST_COLUMNS = 250
"""Past them only these are. A stage reads the rest, which would only make trees deep and slow."""


@dataclass
class Schema(Storable):
    """The columns of the training table, and how each becomes features."""

    columns: list[Column]
    positions: list[int]
    """Where each of `columns` stood in the input."""
    n_inputs: int
    named: bool
    keeps_sparse: bool
    is_settled: bool = False
    """Whether it has been adapted to the whole of one file, whose chunks then need no survey of their own."""
    maker: FeatureMaker | None = None
    """With ``features=``, what makes the table that `columns` describe from the user's."""
    frame_reader: FrameReader | None = None
    """What gives frame stages their input, if there are any."""

    @classmethod
    def learn(
        cls,
        X: Raw | Input,
        keep_all: bool = False,
        columns: Mapping[Any, str] | None = None,
        plugins: PluginKinds | None = None,
    ) -> "Schema":
        """``columns`` declares kinds. With ``keep_all``, a column that would be left out is kept as its numbers."""
        table = X if isinstance(X, Input) else Input(X)
        n_rows, n_inputs = table.raw.shape
        if not n_rows or not n_inputs:
            raise AutoForestError(f"The table has {n_rows} rows and {n_inputs} feature columns.")
        if isinstance(table.raw, sparse.csr_matrix):
            if columns:
                raise AutoForestError("Sparse input holds only numbers, so its columns cannot be declared.")
            n_dense = min(DENSE_COLUMNS, max(1, DENSE_CELLS // n_rows))
            n_dense = n_inputs if n_inputs <= n_dense else min(n_dense, FULLEST_COLUMNS)
            fullest = sorted(np.argsort(-table.raw.getnnz(axis=0), kind="stable")[:n_dense].tolist())
            return cls([Number(str(at)) for at in fullest], fullest, n_inputs, False, n_inputs > n_dense)
        check_size(n_rows, n_inputs)
        declared = read_declarations(columns, table.names, plugins or {})
        learned = recognise_all(table.columns, declared, plugins or {})
        if keep_all:
            learned = [
                each if each.is_used or declared.get(each.name) == IGNORE else Number(each.name) for each in learned
            ]
        return cls(learned, list(range(n_inputs)), n_inputs, isinstance(table.raw, pd.DataFrame), False)

    @cached_property
    def _used(self) -> list[Column]:
        return [column for column in self.columns if column.is_used]

    @property
    def categorical(self) -> np.ndarray:
        return self._categorical

    @cached_property
    def _categorical(self) -> np.ndarray:
        flags = [column.categorical for column in self.columns for _ in column.features]
        return np.array(flags or [False])

    @cached_property
    def _offsets(self) -> np.ndarray | None:
        """Where every feature is a plain number, arrays can be read in one step."""
        offsets = [each.offset for each in self._used if isinstance(each, Number) and abs(each.offset) < FLOAT64_WHOLE]
        return np.array(offsets) if len(offsets) == len(self._used) == len(self.categorical) else None

    @property
    def features(self) -> list[str]:
        return [feature for column in self.columns for feature in column.features]

    @property
    def input_names(self) -> list[str]:
        """Of the columns that the user gave."""
        return [column.name for column in (self.maker.reader if self.maker else self).columns]

    @property
    def spans(self) -> list[np.ndarray]:
        """The positions of each column's features."""
        ends = np.cumsum([len(column.features) for column in self.columns])
        return np.split(np.arange(ends[-1]), ends[:-1])

    @property
    def sparse_width(self) -> int:
        n_texts = sum(isinstance(column, Text) for column in self.columns)
        return self.n_inputs if self.keeps_sparse else n_texts * N_GRAM_WIDTH

    def survey(self, chunks: Iterable[Raw]) -> Survey:
        """Look over a table that comes in parts."""
        if self.maker:
            return self.maker.reader.survey(chunks)
        survey = Survey(self._used)
        for chunk in chunks:
            table = Input(chunk)
            survey.add([table.columns[at] for at in self.locate(table)])
        return survey

    def settled(self, used: Sequence[Column] | None = None) -> "Schema":
        """A schema that reads cells as these columns do, or its own, whatever else a chunk holds."""
        if self.maker:
            return replace(self, maker=replace(self.maker, reader=self.maker.reader.settled(used or ())))
        by_name = {column.name: column for column in used or ()}
        columns = [by_name.get(column.name, column) for column in self.columns]
        frame_reader = self.frame_reader and self.frame_reader.settled(used or ())
        return replace(self, columns=columns, is_settled=True, frame_reader=frame_reader)

    def encode(self, X: Raw | Input) -> Table:
        source = X if isinstance(X, Input) else Input(X)
        source = Input(self.maker.make(source)) if self.maker else source
        table = self._encode(source)
        return replace(table, frame=self.frame_reader.read(source)) if self.frame_reader else table

    def encode_with_gaps(self, frame: pd.DataFrame) -> np.ndarray:
        """The features of a frame that may lack columns, as a transformer's does if it has not seen a rare class."""
        return self.encode(frame.reindex(columns=self.input_names)).values

    def _encode(self, table: Input) -> Table:
        positions, kept = self.locate(table), None
        if isinstance(table.raw, sparse.csr_matrix) or self.keeps_sparse:
            matrix = sparse.csr_matrix(table.raw, dtype=np.float64)
            if self.keeps_sparse:
                kept = matrix.copy()
                kept.data = np.nan_to_num(bounded(kept.data))
            table, positions = Input(matrix[:, positions].toarray()), list(range(len(positions)))
        if isinstance(table.raw, np.ndarray) and table.raw.dtype.kind in "biuf" and self._offsets is not None:
            return Table(self._numbers(table.raw, positions, self._offsets), self.categorical, kept)
        if table.raw.shape[0] == 1 and (row := self._plain_row(table.raw, positions)) is not None:
            return Table(row, self.categorical, kept)
        values, n_grams = self._by_column([table.columns[at] for at in positions], table.raw.shape[0])
        return Table(values, self.categorical, sparse.hstack(n_grams, format="csr") if n_grams else kept)

    def _plain_row(self, X: pd.DataFrame | np.ndarray, positions: list[int]) -> np.ndarray | None:
        """One row of nothing but numbers and known categories, read without the cost of a series for each."""
        if not self._plain or (isinstance(X, np.ndarray) and X.dtype.kind in "mM"):
            return None
        cells = (X.to_numpy(object) if isinstance(X, pd.DataFrame) else X)[0].tolist()
        row = [column.encode_plain(cells[at]) for column, at in zip(self._plain, positions)]
        return None if None in row else np.array([row], np.float32)

    @cached_property
    def _plain(self) -> list[Number | Category]:
        """The used columns, if all are numbers or categories. A plugin's subclass may read cells in its own way."""
        plain = [each for each in self._used if type(each) is Number or type(each) is Category]
        return plain if len(plain) == len(self._used) else []

    def _by_column(self, table: Sequence[Cells], n_rows: int) -> tuple[np.ndarray, list[sparse.csr_matrix]]:
        columns = self._used
        if not self.is_settled:
            survey = Survey(columns)
            survey.add(table)
            columns = survey.respelled()
        # A table with no usable column keeps one of zeros, so that learners still have an input.
        by_feature = np.zeros((len(self.categorical), n_rows), np.float32)
        n_grams, filled = [], 0
        for column, cells in zip(columns, table):
            if isinstance(column, Text):
                n_grams.append(column.n_grams(cells))
            else:
                encoded = column.encode(cells)
                by_feature[filled : filled + len(encoded)] = encoded
                filled += len(encoded)
        if not self.is_settled:
            survey.check()
        return np.ascontiguousarray(by_feature.T), n_grams

    @staticmethod
    def _numbers(X: np.ndarray, positions: list[int], offsets: np.ndarray) -> np.ndarray:
        X = X if positions == list(range(X.shape[1])) else X.take(positions, axis=1)
        with np.errstate(over="ignore"):
            values = np.array(X - offsets if offsets.any() else X, np.float32, order="C")
        if X.dtype.kind == "f":
            values[np.abs(values) > LARGEST] = np.nan
        return values

    def locate(self, table: Input) -> list[int]:
        """Where the used columns are: by name if both tables have names, otherwise by position."""
        if not (self.named and isinstance(table.raw, pd.DataFrame)):
            check_width(table.raw, self.n_inputs)
            return self._used_positions
        found = match([column.name for column in self.columns], table.names)
        if missing := [column.name for column in self._used if column.name not in found]:
            raise AutoForestError(f"The table lacks columns that the model was fitted on: {listing(missing)}.")
        positions = {name: at for at, name in enumerate(table.names)}
        return [positions[found[column.name]] for column in self._used]

    @cached_property
    def _used_positions(self) -> list[int]:
        return [at for at, column in zip(self.positions, self.columns) if column.is_used]
