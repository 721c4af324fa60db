"""The user's table before any of it is interpreted."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_array

from automl_forest.contract.cells import Cells
from automl_forest.contract.errors import AutoForestError
from automl_forest.data.kinds.number import FLOAT64_WHOLE
from automl_forest.data.names import refuse_repeats

MAX_ROWS = 100_000_000
MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 100_000_000
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
"""Beside a null, pandas would make floats of long whole numbers, and round them."""

Raw: TypeAlias = pd.DataFrame | np.ndarray | sparse.csr_matrix


def as_raw(X: Any) -> Raw:
    """A pandas frame, a 2-D array or a CSR matrix."""
    if hasattr(X, "to_pandas"):
        is_arrow = hasattr(X, "__arrow_c_stream__")  # polars too
        X = X.to_pandas(types_mapper=_NULLABLE.get) if is_arrow else X.to_pandas()
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, Mapping) and not sparse.issparse(X):  # One sparse format is a dict.
        return _frame_of(X if any(map(pd.api.types.is_list_like, X.values())) else [X])
    if isinstance(X, list | tuple):
        if X and all(isinstance(row, Mapping) for row in X):
            return _frame_of(list(X))
        # numpy would turn the numbers of a mixed list into strings, and its gaps into "nan".
        X = np.array(X, dtype=object if np.asarray(X).dtype.kind == "U" else None)
    if sparse.issparse(X) and X.ndim == 2:
        check_size(X.shape[0], X.shape[1], MAX_SPARSE_COLUMNS)
    if type(X) is not np.ndarray or X.ndim != 2 or not X.size or X.dtype.kind == "c":
        X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    return sparse.csr_matrix(X) if sparse.issparse(X) else X


def _frame_of(cells: Any) -> pd.DataFrame:
    """From rows or columns of Python objects. If a gap has made floats of long whole numbers, they stay objects."""
    frame = pd.DataFrame(cells)
    may_be_rounded = len(frame) > 1 and (frame.select_dtypes(float).abs() >= FLOAT64_WHOLE).to_numpy().any()
    return pd.DataFrame(cells, dtype=object) if may_be_rounded else frame


def check_size(n_rows: int, n_columns: int, most_columns: int = MAX_COLUMNS) -> None:
    if n_rows > MAX_ROWS:
        raise AutoForestError(f"A table may have {MAX_ROWS:,} rows, not {n_rows:,}.")
    if n_columns > most_columns:
        raise AutoForestError(f"A table may have {most_columns:,} columns, not {n_columns:,}.")


def check_width(X: Raw, n_inputs: int) -> None:
    if X.shape[1] != n_inputs:
        raise AutoForestError(f"X has {X.shape[1]} features, but it is expecting {n_inputs} features as input.")


class Input:
    """A raw table by column. It remembers what has been parsed, so that learning and encoding share that work."""

    def __init__(self, raw: Raw) -> None:
        self.raw = raw

    @cached_property
    def names(self) -> list[str]:
        is_frame = isinstance(self.raw, pd.DataFrame)
        names = [str(name) for name in (self.raw.columns.tolist() if is_frame else range(self.raw.shape[1]))]  # type: ignore[union-attr]
        refuse_repeats(names)
        return names

    @cached_property
    def columns(self) -> list[Cells]:
        frame = self.raw if isinstance(self.raw, pd.DataFrame) else pd.DataFrame(self.raw, copy=False)
        return [Cells(series, name) for name, (_, series) in zip(self.names, frame.items())]
