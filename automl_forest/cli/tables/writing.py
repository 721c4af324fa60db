"""Writes tables of predictions."""

import io
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from automl_forest.cli.tables.compression import open_bytes, split_suffix
from automl_forest.cli.tables.reading import PARQUET
from automl_forest.contract.errors import AutoForestError
from automl_forest.model.files import File, replacing

SEPARATORS = {".csv": ",", ".txt": ",", ".dat": ",", ".out": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
FORMULA = re.compile(r"\s*(=.|[-+@].*([^\W\d]\w*\(|[|!])|[-+][\d.]+[+*/^]|\+[A-Z]{1,3}\d+$)", re.DOTALL)
"""What a spreadsheet would run: anything after =, and a call, a link or a sum after the other signs that it takes."""


def check_format(path: File) -> None:
    kind, compression = split_suffix(Path(path))
    is_text = kind in SEPARATORS or not kind[1].isalpha()  # As in predictions.2024-01
    if not is_text and (kind not in PARQUET or compression):
        raise AutoForestError(
            f"Cannot write {path}: name it .csv or .tsv, perhaps with .gz, .bz2, .xz, .zst or .zip, or .parquet."
        )


def write_table(chunks: Iterable[pd.DataFrame], path: File, verbatim: bool = False) -> int:
    """Parquet, TSV or CSV, by the file's name; nothing is replaced unless every chunk arrives.

    Unless ``verbatim``, text that a spreadsheet would run gets an apostrophe in front. Returns how many cells did.
    """
    check_format(path)
    kind, _ = split_suffix(Path(path))
    n_guarded = 0

    def guard(cell: object) -> object:
        nonlocal n_guarded
        if verbatim or not isinstance(cell, str) or not FORMULA.match(cell):
            return cell
        n_guarded += 1
        return f"'{cell}"

    with replacing(path) as partial:
        if kind in PARQUET:
            _write_parquet(chunks, partial)
            return 0
        with open_bytes(partial, "w", Path(path)) as raw, io.TextIOWrapper(raw, "utf-8", newline="") as file:
            for at, chunk in enumerate(chunks):
                texts = {name: cells.astype(object).map(guard) for name, cells in chunk.items() if _has_text(cells)}
                header = [guard(name) for name in chunk.columns] if at == 0 else False
                chunk.assign(**texts).to_csv(
                    file, sep=SEPARATORS.get(kind, ","), header=header, index=False, lineterminator="\n"
                )
    return n_guarded


def _has_text(cells: pd.Series) -> bool:
    return cells.dtype.kind in "OU" and any(isinstance(cell, str) for cell in cells.unique())


def _write_parquet(chunks: Iterable[pd.DataFrame], path: Path) -> None:
    tables = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    first = next(tables)
    # Each chunk has categories of its own, and a later one may have more than the first one's codes can count.
    fields = [
        each.with_type(each.type.value_type) if pa.types.is_dictionary(each.type) else each for each in first.schema
    ]
    schema = pa.schema(fields)
    with pyarrow.parquet.ParquetWriter(path, schema) as file:
        file.write_table(first.cast(schema))
        for table in tables:
            file.write_table(table.cast(schema))
