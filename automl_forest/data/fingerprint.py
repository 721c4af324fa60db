"""A digest of the user's table that does not depend on how its columns are read."""

import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from automl_forest.data.kinds.numerals import arrow_texts
from automl_forest.data.raw import Input, Raw


def fingerprint(X: Raw) -> str:
    """The same for the same names and cells, whatever the index, the memory layout or the version of pandas."""
    hashed = hashlib.sha256(repr(X.shape).encode())
    if isinstance(X, sparse.csr_matrix):
        for part in (X.indptr.astype(np.int64), X.indices.astype(np.int64), X.data.astype(np.float64)):
            hashed.update(part.data)
    elif isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        hashed.update(np.ascontiguousarray(X).data)
    else:
        for cells in Input(X).columns:
            hashed.update(f"{cells.name}\0".encode())
            for content in _contents(cells.series):
                hashed.update(content)
    return hashed.hexdigest()


def _contents(series: pd.Series) -> list[memoryview]:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return [np.ascontiguousarray(series).data]
    if series.dtype.kind in "Mm":
        return [_ticks(series)]
    if (texts := arrow_texts(series)) is None:
        codes, cells = pd.factorize(series)
        return [codes.astype(np.int64).data, memoryview(repr([str(cell) for cell in cells]).encode())]
    whole = pa.LargeListArray.from_arrays([0, len(texts)], texts.fill_null("\0").combine_chunks())
    return [memoryview(pc.binary_join(whole, pa.scalar("\x1f", pa.large_string()))[0].as_buffer())]


def _ticks(series: pd.Series) -> memoryview:
    """Microseconds, since the versions of pandas differ in their default unit."""
    times = pa.array(series)
    unit = pa.duration("us") if series.dtype.kind == "m" else pa.timestamp("us", getattr(times.type, "tz", None))
    return np.asarray(times.cast(unit, safe=False).cast(pa.int64()).fill_null(-(2**63))).data
