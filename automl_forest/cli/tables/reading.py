"""Reads CSV, Parquet and Excel files. Cells of a text file stay text, so the schema alone decides their types."""

import csv
import io
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import charset_normalizer
import duckdb
import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from automl_forest.cli.tables.numbers import NumberSpelling
from automl_forest.contract.errors import AutoForestError, cause, listing

HEAD_BYTES = 2**20
HEAD_ROWS = 200
BLOCK_BYTES = 2**24
CHUNK_ROWS = 100_000
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
TEXT = {pa.string(): pd.StringDtype("pyarrow")}


def read_table(path: str | PathLike[str]) -> pd.DataFrame:
    """A whole file as a frame."""
    chunks = list(read_chunks(path))
    return chunks[0] if len(chunks) == 1 else pd.concat(chunks, ignore_index=True)


def read_chunks(path: str | PathLike[str]) -> Iterator[pd.DataFrame]:
    """A file as frames of bounded size."""
    path = Path(path)
    if not path.is_file():
        raise AutoForestError(f"There is no file {path}.")
    reader = {".parquet": _parquet, ".pq": _parquet, ".xlsx": _excel, ".xlsm": _excel}.get(
        path.suffix.lower(), _delimited
    )
    n_rows = 0
    try:
        for chunk in reader(path):
            if len(chunk):
                n_rows += len(chunk)
                yield chunk
    except AutoForestError as error:
        raise AutoForestError(f"{path}: {error}") from error
    except Exception as error:
        raise AutoForestError(f"{path} cannot be read: {cause(error)}.") from error
    if not n_rows:
        raise AutoForestError(f"{path} has no rows.")


def _parquet(path: Path) -> Iterator[pd.DataFrame]:
    for batch in pyarrow.parquet.ParquetFile(path).iter_batches(CHUNK_ROWS):
        frame = pa.Table.from_batches([batch]).to_pandas()
        yield frame.reset_index(drop=frame.index.names == [None])


def _excel(path: Path) -> Iterator[pd.DataFrame]:
    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False)
    except ImportError:
        raise AutoForestError("reading Excel needs the extra automl-forest[excel].") from None
    cells = max(sheets.values(), key=lambda sheet: sheet.size).fillna("")
    at = _header_position(cells.head(HEAD_ROWS).to_numpy().tolist())
    body = pa.table(
        {str(name): pa.array(column.iloc[at + 1 :].tolist(), pa.string()) for name, column in cells.items()}
    )
    yield from _tidied([body], cells.iloc[at].tolist(), ",")


def _delimited(path: Path) -> Iterator[pd.DataFrame]:
    def opened() -> Any:
        compression = fsspec.utils.infer_compression(path.name.lower())
        return closing(fsspec.filesystem("file").open(str(path.resolve()), compression=compression))

    with opened() as file:
        head = file.read(HEAD_BYTES)
    if len(head) == HEAD_BYTES:  # Do not end inside a character.
        head = head[: (head.rfind(b"\n") // 4 * 4) if b"\0" in head else head.rfind(b"\n")]
    found = charset_normalizer.from_bytes(head, cp_isolation=ENCODINGS, threshold=1.0).best()
    if found is None or "\0" in str(found):
        raise AutoForestError("it is not a text, Parquet or .xlsx file.")
    lines = io.StringIO(str(found), newline=None).readlines()[:HEAD_ROWS]
    if not "".join(lines).strip():
        return
    delimiter, escape = _sniff(lines)
    reader = csv.reader(lines, delimiter=delimiter)
    rows = [(row, reader.line_num) for row in reader]
    header, n_skipped = rows[_header_position([row for row, _ in rows])]

    def skip_if_blank(row: Any) -> str:
        return "error" if row.text.strip(f" \t\x1a{delimiter}") and not row.text.startswith("#") else "skip"

    names = [str(at) for at in range(len(header))]
    with opened() as file:
        yield from _tidied(
            pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=n_skipped, encoding=found.encoding, block_size=BLOCK_BYTES
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter, escape_char=escape, newlines_in_values=True, invalid_row_handler=skip_if_blank
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ),
            header,
            delimiter,
        )


def _sniff(lines: list[str]) -> tuple[str, str | bool]:
    """The delimiter, and the escape character if quotes are not doubled."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        sample = Path(folder) / "sample.csv"
        sample.write_text(
            "".join(line for line in lines if line.strip() and not line.startswith("sep=")), encoding="utf-8"
        )
        query = """select Delimiter, Escape from sniff_csv(?, all_varchar = true, ignore_errors = true, quote = '"')"""
        [(delimiter, escape)] = database.execute(query, [str(sample)]).fetchall()
    return delimiter, escape == "\\" and escape


def _header_position(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is as wide as the data and mostly filled; titles and notes above it are not."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    width = Counter(len(row) for row, count in zip(rows[::-1], filled[::-1]) if count).most_common(1)[0][0]
    fullest = max(count for row, count in zip(rows, filled) if len(row) == width)
    return next(
        at
        for at, row in enumerate(rows)
        if len(row) >= width and filled[at] > 0.6 * fullest - (fullest == 2 and not row[0].strip())
    )


def _tidied(batches: Any, header: Sequence[str], delimiter: str) -> Iterator[pd.DataFrame]:
    """Trimmed cells with nulls for empty ones, plain numbers, and no empty rows, repeated headers or totals."""
    names = [name.strip() or f"Unnamed: {at}" for at, name in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise AutoForestError(f"column names must differ, but these appear twice: {listing(repeated)}.")
    spelling = None
    for batch in batches:
        columns = [pc.utf8_trim_whitespace(column) for column in batch.columns]
        is_empty = is_header = pa.scalar(True)
        for name, column in zip(header, columns):
            is_empty = pc.and_(is_empty, pc.equal(column, ""))
            is_header = pc.and_(is_header, pc.equal(column, name.strip()))
        table = pa.table([pc.if_else(pc.equal(column, ""), None, column) for column in columns], names)
        table = table.filter(pc.invert(pc.or_(is_empty, is_header)))
        spelling = spelling or NumberSpelling.of(table, delimiter)
        frame = spelling.plain(table).to_pandas(types_mapper=TEXT.get)
        yield frame[:-1] if _ends_in_totals(frame) else frame


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Whether the last row is labelled as a total, and has a number that is as large as its column's sum."""
    if len(frame) < 3 or not TOTAL.fullmatch(next(iter(frame.iloc[-1].dropna()))):
        return False
    numbers = frame.apply(pd.to_numeric, errors="coerce").astype(float)
    sums = numbers[:-1].sum()
    # In a file of several chunks, the total also covers rows that are not here.
    return bool((numbers.iloc[-1] / sums[sums != 0] > 0.999).any())
