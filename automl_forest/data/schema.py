"""The input gate: learns a table's columns at fit, and reads every later table the same way."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.storable import Storable
from automl_forest.data.columns import LARGEST, N_GRAM_WIDTH, Category, Column, Number, Text, bounded, recognise
from automl_forest.data.table import Table

MAX_ROWS = 100_000_000
MAX_COLUMNS = 100_000
DENSE_CELLS = 200_000_000
DENSE_COLUMNS = 5_000
"""Sparse input within both limits is made dense."""
FULLEST_COLUMNS = 250
"""Past them only these are. A stage reads the rest, which would only make trees deep and slow."""

Raw: TypeAlias = pd.DataFrame | np.ndarray | sparse.csr_matrix


def as_raw(X: Any) -> Raw:
    """A pandas frame, a 2-D array or a CSR matrix."""
    if hasattr(X, "to_pandas"):  # polars and Arrow
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, list | tuple):
        # numpy would turn the numbers of a mixed list into strings, and its gaps into "nan".
        X = np.array(X, dtype=object if np.asarray(X).dtype.kind == "U" else None)
    if type(X) is not np.ndarray or X.ndim != 2 or not X.size or X.dtype.kind == "c":
        X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    return sparse.csr_matrix(X) if sparse.issparse(X) else X


@dataclass
class Schema(Storable):
    columns: list[Column]
    positions: list[int]
    """Where each of `columns` stood in the input."""
    n_inputs: int
    named: bool
    keeps_sparse: bool

    @classmethod
    def learn(cls, X: Raw, keep_all: bool = False) -> "Schema":
        """With ``keep_all``, a column that would be left out is kept as the numbers that it holds."""
        n_rows, n_inputs = X.shape
        if not n_rows or not n_inputs:
            raise AutoForestError(f"The table has {n_rows} rows and {n_inputs} feature columns.")
        if n_rows > MAX_ROWS or (n_inputs > MAX_COLUMNS and not sparse.issparse(X)):
            raise AutoForestError(f"A table may have {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, not {X.shape}.")
        if isinstance(X, sparse.csr_matrix):
            n_dense = min(DENSE_COLUMNS, max(1, DENSE_CELLS // n_rows))
            n_dense = n_inputs if n_inputs <= n_dense else min(n_dense, FULLEST_COLUMNS)
            fullest = sorted(np.argsort(-X.getnnz(axis=0), kind="stable")[:n_dense].tolist())
            return cls([Number(str(at)) for at in fullest], fullest, n_inputs, False, n_inputs > n_dense)
        frame = pd.DataFrame(X, copy=False)
        _positions(frame)
        columns = [recognise(column, may_be_id=n_inputs > 1) for _, column in frame.items()]
        if keep_all:
            columns = [column if column.is_used else Number(column.name) for column in columns]
        return cls(columns, list(range(n_inputs)), n_inputs, isinstance(X, pd.DataFrame), False)

    @cached_property
    def _used(self) -> list[tuple[int, Column]]:
        return [(at, column) for at, column in zip(self.positions, self.columns) if column.is_used]

    @property
    def categorical(self) -> np.ndarray:
        return self._categorical

    @cached_property
    def _categorical(self) -> np.ndarray:
        flags = [isinstance(column, Category) for column in self.columns for _ in column.features]
        return np.array(flags or [False])

    @cached_property
    def _offsets(self) -> np.ndarray | None:
        """Where every feature is a number, arrays can be read in one step."""
        offsets = [column.offset for _, column in self._used if isinstance(column, Number)]
        return np.array(offsets) if offsets and len(offsets) == len(self._used) else None

    @property
    def features(self) -> list[str]:
        return [feature for column in self.columns for feature in column.features]

    @property
    def spans(self) -> list[np.ndarray]:
        """The positions of each column's features."""
        ends = np.cumsum([len(column.features) for column in self.columns])
        return np.split(np.arange(ends[-1]), ends[:-1])

    @property
    def sparse_width(self) -> int:
        n_texts = sum(isinstance(column, Text) for column in self.columns)
        return self.n_inputs if self.keeps_sparse else n_texts * N_GRAM_WIDTH

    def encode(self, X: Raw) -> Table:
        positions = self._locate(X)
        kept = None
        if isinstance(X, sparse.csr_matrix) or self.keeps_sparse:
            X = sparse.csr_matrix(X, dtype=np.float64)
            if self.keeps_sparse:
                kept = X.copy()
                kept.data = np.nan_to_num(bounded(kept.data))
            X, positions = X[:, positions].toarray(), list(range(len(positions)))
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and self._offsets is not None:
            return Table(self._numbers(X, positions, self._offsets), self.categorical, kept)

        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, copy=False)
        series = [column for _, column in frame.items()]
        # A table with no usable column keeps one of zeros, so that learners still have an input.
        by_feature = np.zeros((len(self.categorical), len(frame)), np.float32)
        n_grams, filled = [], 0
        for at, (_, column) in zip(positions, self._used):
            if isinstance(column, Text):
                n_grams.append(column.n_grams(series[at]))
            else:
                encoded = column.encode(series[at])
                by_feature[filled : filled + len(encoded)] = encoded
                filled += len(encoded)
        kept = sparse.hstack(n_grams, format="csr") if n_grams else kept
        return Table(np.ascontiguousarray(by_feature.T), self.categorical, kept)

    @staticmethod
    def _numbers(X: np.ndarray, positions: list[int], offsets: np.ndarray) -> np.ndarray:
        X = X if positions == list(range(X.shape[1])) else X.take(positions, axis=1)
        with np.errstate(over="ignore"):
            values = np.array(X - offsets if offsets.any() else X, np.float32, order="C")
        if X.dtype.kind == "f":
            values[np.abs(values) > LARGEST] = np.nan
        return values

    def _locate(self, X: Raw) -> list[int]:
        """Where the used columns are in X: by name if both tables have names, otherwise by position."""
        if not (self.named and isinstance(X, pd.DataFrame)):
            if X.shape[1] != self.n_inputs:
                raise AutoForestError(
                    f"X has {X.shape[1]} features, but it is expecting {self.n_inputs} features as input."
                )
            return [at for at, _ in self._used]
        found = _positions(X)
        names = [column.name for _, column in self._used]
        if not all(name in found for name in names):
            found = {_loose(name): at for name, at in found.items()} | found
            known = Counter(_loose(column.name) for column in self.columns)
            names = [name if name in found or known[_loose(name)] > 1 else _loose(name) for name in names]
        if missing := [column.name for name, (_, column) in zip(names, self._used) if name not in found]:
            raise AutoForestError(f"The table lacks columns that the model was fitted on: {listing(missing)}.")
        return [found[name] for name in names]


def _loose(name: str) -> str:
    return f"~{name.strip().casefold()}"


def _positions(frame: pd.DataFrame) -> dict[str, int]:
    names = [str(name) for name in frame.columns.tolist()]
    positions = {name: at for at, name in enumerate(names)}
    if len(positions) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise AutoForestError(f"Column names must differ, but these appear twice: {listing(repeated)}.")
    return positions
