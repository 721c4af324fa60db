"""One way in for CSV, Parquet and Excel files."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from automl_forest.cli.tables.delimited import Delimited
from automl_forest.cli.tables.dialect import Dialect
from automl_forest.cli.tables.grid import UNNAMED, Grid
from automl_forest.cli.tables.parquet import parquet_tables
from automl_forest.cli.tables.sheet import Sheet
from automl_forest.contract.errors import AutoForestError, cause

PARQUET = (".parquet", ".pq")
EXCEL = (".xlsx", ".xlsm")


class TableFile:
    """A table in a file, which can be read whole or in chunks, and as often as needed."""

    def __init__(
        self, path: str | PathLike[str], dialect: Dialect | None = None, keeps_empty_rows: bool = False
    ) -> None:
        self.path, self._dialect, self._keeps_empty_rows = Path(path), dialect or Dialect(), keeps_empty_rows
        self._grid: Grid | None = None
        if not self.path.is_file():
            raise AutoForestError(f"There is no file {path}.")

    @property
    def separator(self) -> str | None:
        """That of a text file, once it has been read."""
        return self._grid.separator if isinstance(self._grid, Delimited) else None

    @property
    def notes(self) -> list[str]:
        """What the last reading skipped."""
        return [f"{self.path.name}: {note}" for note in self._grid.notes()] if self._grid else []

    def read(self) -> pd.DataFrame:
        """The whole table, without the nameless, empty columns that a separator at the end of each line makes."""
        table = pa.concat_tables(self._tables())
        blank = [
            name for name in table.column_names if name.startswith(UNNAMED) and table[name].null_count == len(table)
        ]
        return _frame(table.drop_columns(blank))

    def chunks(self) -> Iterator[pd.DataFrame]:
        return map(_frame, self._tables())

    def _tables(self) -> Iterator[pa.Table]:
        n_rows = 0
        try:
            for table in filter(len, self._source()):
                n_rows += len(table)
                yield table
        except AutoForestError as error:
            raise AutoForestError(f"{self.path}: {error}") from error
        except Exception as error:
            raise AutoForestError(f"{self.path} cannot be read: {cause(error)}.") from error
        if not n_rows:
            raise AutoForestError(f"{self.path} has no rows.")

    def _source(self) -> Iterator[pa.Table]:
        suffix = self.path.suffix.lower()
        if suffix in PARQUET:
            return parquet_tables(self.path)
        self._grid = self._grid or (Sheet if suffix in EXCEL else Delimited)(self.path, self._dialect)
        return self._grid.tables(self._keeps_empty_rows)


def read_table(path: str | PathLike[str], dialect: Dialect | None = None) -> pd.DataFrame:
    return TableFile(path, dialect).read()


def _frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(ignore_metadata=True, types_mapper=_pandas_type)


def _pandas_type(kind: pa.DataType) -> Any:
    """Types that do not change when a chunk has a null, and that keep every digit of a long ID."""
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return pd.StringDtype("pyarrow")
    keeps = (pa.types.is_integer, pa.types.is_boolean, pa.types.is_date, pa.types.is_time, pa.types.is_decimal)
    return pd.ArrowDtype(kind) if any(test(kind) for test in keeps) else None
