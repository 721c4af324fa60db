"""Reads Parquet files a chunk at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from automl_forest.data.raw import check_size

CHUNK_ROWS = 100_000


def parquet_tables(path: Path) -> Iterator[pa.Table]:
    """A named pandas index becomes ordinary columns."""
    with pyarrow.parquet.ParquetFile(path) as file:
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        nameless = [name for name in index if isinstance(name, str) and name.startswith("__index_level_")]
        # pandas stores an index that counts evenly as its start and step, and not as a column.
        ranges = [each for each in index if isinstance(each, dict) and each["name"] is not None]
        n_done = 0
        for batch in file.iter_batches(CHUNK_ROWS):
            table = pa.Table.from_batches([batch]).drop_columns(nameless)
            for each in ranges:
                if str(each["name"]) not in table.column_names:
                    values = each["start"] + each["step"] * np.arange(n_done, n_done + len(table))
                    table = table.add_column(0, str(each["name"]), pa.array(values))
            n_done += len(table)
            yield table
