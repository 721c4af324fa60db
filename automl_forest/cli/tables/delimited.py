"""Reads CSV and TSV files a block at a time. Cells stay text, so that the schema alone decides what they mean."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.csv

from automl_forest.cli.tables.compression import open_bytes
from automl_forest.cli.tables.dialect import Dialect
from automl_forest.cli.tables.grid import PADDING, WORDS, Grid
from automl_forest.cli.tables.header import HEAD_ROWS, find_header, usual_width
from automl_forest.cli.tables.quoting import LONGEST_LINE, Quoting
from automl_forest.contract.errors import AutoForestError
from automl_forest.data.raw import check_size

HEAD_CHARACTERS = 2**18
BLOCK_CHARACTERS = 2**24
PARSED_BYTES = 2**20
"""Arrow parses nearly twice as fast in steps that fit the processor's cache."""
MOST_NOTES = 50
"""More short lines than this in one block are broken rows."""
SEPARATORS = "\t;|,"
"""Where several fit, the first is taken: a comma is the likeliest to stand inside cells."""


class Delimited(Grid):
    """A text file with a separator between its cells."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        self._path, self._encoding = path, dialect.encoding
        with self._opened() as file:
            head = _head(file, HEAD_ROWS + (dialect.header or 0))
        if "\0" in head.partition("\n")[0].rstrip("\0"):
            raise AutoForestError("it is not a text, Parquet or .xlsx file, or it needs --encoding.")
        self.separator = _separator(head, dialect.separator)
        ends, rows = zip(*Quoting(self.separator).rows(head or "\n"))
        check_size(0, usual_width(rows)[0])
        if dialect.header is None:
            at = find_header(rows)
        else:
            at = sum(end < dialect.header for end in ends) if dialect.header else -1
        if at >= len(rows):
            raise AutoForestError(f"it has no line {dialect.header}.")
        width, n_alike = usual_width(rows[at + 1 :])
        header = list(rows[at]) if at >= 0 else [str(number + 1) for number in range(width)]
        # Either the header or the other lines may end in a separator.
        if n_alike and not any(any(row[min(width, len(header)) :]) for row in rows[max(at, 0) :]):
            header = [*header, *[""] * width][:width]
        super().__init__(header, rows[: max(at, 0)])
        self._n_head_lines = ends[at] if at >= 0 else 0

    def blocks(self) -> Iterator[pa.Table]:
        quoting, n_lines = Quoting(self.separator, len(self.names)), self._n_head_lines
        with self._opened() as file:
            for _ in range(n_lines):
                file.readline()
            while lines := _lines(file, BLOCK_CHARACTERS):
                text = quoting.standard(lines, partial(_lines, file, HEAD_CHARACTERS))
                yield self._parse(text, n_lines, PARSED_BYTES)
                n_lines += text.count("\n")

    def _parse(self, text: str, n_lines_before: int, step: int) -> pa.Table:
        notes: list[str] = []
        broken = []

        def on_misfit(row: Any) -> str:
            """For a line with the wrong number of cells."""
            if not row.text.strip(PADDING + self.separator):
                return "skip"
            if row.text.startswith(("#", "```")) or (len(notes) < MOST_NOTES and self._is_remark(row)):
                notes.append(row.text)
                return "skip"
            broken.append(row)
            return "error"

        data, names = text.encode(), [str(at) for at in range(len(self.names))]
        # With one column, a blank line is a row with a gap.
        grammar = {"delimiter": self.separator, "newlines_in_values": True, "ignore_empty_lines": len(names) > 1}
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=names, block_size=step, use_threads=False),
                pyarrow.csv.ParseOptions(**grammar, invalid_row_handler=on_misfit),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
            )
        except pa.ArrowInvalid as error:
            if not broken and step < len(data):  # A row is longer than a step.
                return self._parse(text, n_lines_before, len(data) + 1)
            if not broken:
                raise
            row = broken[0]
            line = n_lines_before + text.count("\n", 0, f"\n{text}".find(f"\n{row.text}\n")) + 1
            raise AutoForestError(
                f"line {line:,} has {row.actual_columns} cell(s), but the header has {row.expected_columns} "
                f"(separated by {self.separator!r}): {row.text[:80]!r}."
            ) from error
        self.skipped["line(s) of notes"] += notes
        return table

    def _is_remark(self, row: Any) -> bool:
        """Whether a short line is a few words, such as a footnote, and not a broken row."""
        is_short = row.actual_columns <= min(3, max(1, row.expected_columns / 3))
        has_other_separator = any(row.text.count(each) >= max(2, row.expected_columns - 1) for each in SEPARATORS)
        starts_with_words = re.search(WORDS, row.text[:200].partition(self.separator)[0]) is not None
        return is_short and starts_with_words and not has_other_separator

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        with open_bytes(self._path, "r") as file:
            says_utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        encoding = self._encoding or ("utf-16" if says_utf16 else "utf-8-sig")
        try:
            with open_bytes(self._path, "r") as file:
                yield io.TextIOWrapper(file, encoding)
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 10].decode("ascii", "replace")
            raise AutoForestError(
                f"it is not {error.encoding.upper()} text (near {near!r}); name its encoding, "
                "as in --encoding cp1252 for a file from Excel in Western Europe or America."
            ) from error


def _lines(file: TextIO, size: int) -> str:
    """About so many characters, up to the end of a line."""
    text = file.read(size)
    text += file.readline(LONGEST_LINE)
    _refuse_long_line(text[text.rfind("\n", 0, -1) + 1 :])
    return text if not text or text.endswith("\n") else f"{text}\n"


def _head(file: TextIO, n_lines: int) -> str:
    """The first lines: fewer if they are long, but enough to tell a header from data."""
    lines: list[str] = []
    size = 0
    while len(lines) < n_lines and (size < HEAD_CHARACTERS or len(lines) < 5):
        if not (line := file.readline(LONGEST_LINE + 1)):
            break
        _refuse_long_line(line)
        lines.append(line if line.endswith("\n") else f"{line}\n")
        size += min(len(line), HEAD_CHARACTERS // 20)
    return "".join(lines)


def _refuse_long_line(line: str) -> None:
    if len(line) >= LONGEST_LINE:
        raise AutoForestError(f"a line may have {LONGEST_LINE:,} characters, and one has more: {line[:40]!r}...")


def _separator(head: str, given: str | None) -> str:
    """The one that gives the most rows the same number of cells."""
    if given is not None:
        given = "\t" if given in ("tab", r"\t") else given
        if len(given) != 1 or not given.isascii() or given in '"\n\r':
            raise AutoForestError(f"--separator takes one character or 'tab', not {given!r}.")
        return given
    if stated := re.match(r'"?sep=(.)', head):
        return stated[1]

    scores, has_bare_commas = {}, False
    for separator in (each for each in SEPARATORS if each in head):
        check_size(0, head.partition("\n")[0].count(separator) + 1)
        rows = [row for _, row in Quoting(separator).rows(head)]
        width, n_alike = usual_width(rows)
        if width > 1:
            scores[separator] = n_alike
        has_bare_commas = separator == "," and any(len(row) > 1 for row in rows)
    # With one column, any commas are part of its cells.
    return max(scores, key=scores.__getitem__, default="\t" if has_bare_commas else ",")
