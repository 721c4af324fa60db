"""Writes tables of predictions."""

from collections.abc import Iterable
from contextlib import ExitStack
from os import PathLike

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from automl_forest.data import cells
from automl_forest.model.files import replacing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(chunks: Iterable[pd.DataFrame], path: str | PathLike[str], verbatim: bool = False) -> None:
    """Parquet, TSV or CSV, by the file's name; nothing is replaced unless every chunk arrives.

    Unless ``verbatim``, text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    with replacing(path) as partial, ExitStack() as opened:
        suffixes = [suffix.lower() for suffix in partial.suffixes[-2:]]
        file = None
        for chunk in chunks:
            if ".parquet" in suffixes:
                table = pa.Table.from_pandas(chunk, preserve_index=False)
                file = file or opened.enter_context(pyarrow.parquet.ParquetWriter(partial, table.schema))
                file.write_table(table)
                continue
            is_first = file is None
            compression = fsspec.utils.infer_compression(partial.name.lower())
            file = file or opened.enter_context(
                fsspec.filesystem("file").open(
                    str(partial.resolve()), "wt", compression=compression, encoding="utf-8", newline=""
                )
            )
            (chunk if verbatim else _as_text(chunk)).to_csv(
                file, sep="\t" if ".tsv" in suffixes else ",", header=is_first, index=False, lineterminator="\n"
            )


def _as_text(chunk: pd.DataFrame) -> pd.DataFrame:
    def guard(cell: object) -> object:
        is_formula = (
            isinstance(cell, str) and len(cell) > 1 and cell.startswith(FORMULA_STARTS) and cells.number(cell) is None
        )
        return f"'{cell}" if is_formula else cell

    guarded = {
        name: column if pd.api.types.is_numeric_dtype(column) else column.map(guard) for name, column in chunk.items()
    }
    return pd.DataFrame(guarded).rename(columns=guard)
