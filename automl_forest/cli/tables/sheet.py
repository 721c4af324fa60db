"""Reads the table in an Excel workbook."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from automl_forest.cli.tables.dialect import Dialect
from automl_forest.cli.tables.grid import Grid
from automl_forest.cli.tables.header import HEAD_ROWS, find_header
from automl_forest.contract.errors import AutoForestError


class Sheet(Grid):
    """The largest sheet of a workbook."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        try:
            sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False)
        except ImportError:
            raise AutoForestError("reading Excel needs the extra automl-forest[excel].") from None
        chosen = max(sheets, key=lambda name: sheets[name].size)
        self._other_sheets = [name for name, sheet in sheets.items() if name != chosen and sheet.size]
        cells = sheets[chosen].where(sheets[chosen].notna(), "")
        cells = cells.loc[:, (cells != "").any()]
        head = [[str(cell).strip() for cell in row] for row in cells.head(HEAD_ROWS + (dialect.header or 0)).to_numpy()]
        if len(head) < (dialect.header or 1):
            raise AutoForestError("it has no rows.")
        at = find_header(head) if dialect.header is None else dialect.header - 1
        super().__init__(
            head[at] if at >= 0 else [str(number + 1) for number in range(cells.shape[1])], head[: max(at, 0)]
        )
        self._cells = cells.iloc[at + 1 :].set_axis(self.names, axis=1)

    def blocks(self) -> Iterator[pa.Table]:
        self.skipped["other sheet(s)"] = self._other_sheets
        yield pa.table({name: pa.array(map(str, cells), pa.large_string()) for name, cells in self._cells.items()})

    def tables(self, keeps_empty_rows: bool) -> Iterator[pa.Table]:
        """An empty row is a sheet's blank line. Columns of numbers stay numbers, which have no spelling."""
        for table in super().tables(keeps_empty_rows=False):
            yield pa.table({name: self._typed(table[name], self._cells[name]) for name in self.names})

    def _typed(self, texts: pa.ChunkedArray, cells: pd.Series) -> pa.ChunkedArray:
        numbers = {str(cell): cell for cell in cells if type(cell) in (int, float) and abs(cell) < 2**63}
        if not numbers or not set(texts.drop_null().to_pylist()) <= set(numbers):
            return texts
        return texts.cast(pa.int64() if all(type(cell) is int for cell in numbers.values()) else pa.float64())
