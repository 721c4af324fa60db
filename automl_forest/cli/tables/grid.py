"""What text files and sheets share: rows of text, among which people put more than data."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl_forest.contract.cells import Cells
from automl_forest.contract.errors import listing
from automl_forest.data.kinds import Number
from automl_forest.data.names import refuse_repeats
from automl_forest.data.raw import check_size

PADDING = " \t\n\r\x00\x1a\u00a0\u2007\u202f\u3000\u200b\ufeff"
TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totale|totaal|合计|合計|итого):?")
WORDS = r"^[#*`]|:$|[^ -@]{2}.* \S|\S .*[^ -@]{2}"
"""The look of a title or a footnote: a mark, or letters and a space."""
CLOSING_ROWS = 10
"""A row of totals is looked for among this many at the end."""
ABOVE = "line(s) above the header"
UNNAMED = "Unnamed: "


class Grid:
    """The rows of data below a header, with trimmed cells and nulls for empty ones. All other lines are on record."""

    def __init__(self, header: Sequence[str], above: Sequence[Sequence[str]]) -> None:
        check_size(0, len(header))
        self._header = [name.strip(PADDING) for name in header]
        self.names = [name or f"{UNNAMED}{at}" for at, name in enumerate(self._header)]
        refuse_repeats(self.names)
        self.skipped: dict[str, list[str]] = defaultdict(list)
        """The lines that are no data, by what they are."""
        self.skipped[ABOVE] = [" ".join(row).strip() for row in above if any(row)]

    def blocks(self) -> Iterator[pa.Table]:
        """Everything below the header, as text, from the start."""
        raise NotImplementedError

    def tables(self, keeps_empty_rows: bool) -> Iterator[pa.Table]:
        """With ``keeps_empty_rows``, a row of empty cells counts as data if other data follows it."""
        held = None
        for table in self._tidy_blocks(keeps_empty_rows):
            if held is not None:
                cut = max(0, _end_of_data(held) - CLOSING_ROWS)
                yield held[:cut]
                table = pa.concat_tables([held[cut:], table])
            held = table
        if held is not None:
            yield self._without_closing_rows(held, keeps_empty_rows)

    def notes(self) -> list[str]:
        return [
            f"Skipped {len(lines):,} {what}"
            + (f": {listing((line[:60] for line in lines), 3)}." if any(lines) else ".")
            for what, lines in self.skipped.items()
            if lines
        ]

    def _tidy_blocks(self, keeps_empty_rows: bool) -> Iterator[pa.Table]:
        for what in set(self.skipped) - {ABOVE}:
            del self.skipped[what]
        for block in self.blocks():
            table = pa.table([_trimmed(column) for column in block.columns], self.names)
            dropped = {"repeated header(s)": self._repeats_header(table), "line(s) of notes": _notes(table)}
            if not keeps_empty_rows:
                dropped["empty row(s)"] = _all_empty(table.columns)
            for what, rows in dropped.items():
                self.skipped[what] += [text or "" for text in table[0].filter(rows).to_pylist()]
            is_dropped = np.logical_or.reduce(list(dropped.values()))
            yield table.filter(~is_dropped) if is_dropped.any() else table

    def _repeats_header(self, table: pa.Table) -> np.ndarray:
        rows = np.full(len(table), table.num_columns > 1)
        for name, column in zip(self._header, table.columns):
            if not rows.any():
                break
            rows &= pc.equal(column.fill_null(""), name).to_numpy()
        return rows

    def _without_closing_rows(self, table: pa.Table, keeps_empty_rows: bool) -> pa.Table:
        end = _end_of_data(table)
        for at in range(max(0, end - CLOSING_ROWS), end):
            row = [column[at].as_py() for column in table.columns]
            label = next(filter(None, row), "")
            if TOTAL.fullmatch(label) and self._adds_up(row, table[at:], keeps_empty_rows):
                self.skipped["row of totals"].append(label)
                before, after = table[:at], table[at + 1 : end]
                table = pa.concat_tables([before[: _end_of_data(before)], after])
                end = len(table)
                break
        self.skipped["empty row(s)"] += [""] * (len(table) - end)
        return table[:end]

    def _adds_up(self, row: list[str | None], closing: pa.Table, keeps_empty_rows: bool) -> bool:
        """Whether most of the row's numbers are the sums of their columns. That takes a second pass over the file."""
        filled = [at for at, cell in enumerate(row) if cell][1:]
        skipped, parts = self.skipped.copy(), [table.select(filled) for table in self._tidy_blocks(keeps_empty_rows)]
        self.skipped = skipped
        verdicts = []
        for column in pa.concat_tables(parts).columns:
            cells = Cells(column.to_pandas(), "")
            number = Number.learn(cells, declared=True)
            values = number.values(cells) if isinstance(number, Number) else np.full(len(cells), np.nan)
            above, total = np.nan_to_num(values[: -len(closing)]), values[-len(closing)]
            if np.isnan(total) and cells.counts[cells.codes[-len(closing)]] > 1:
                return False  # It has an ordinary category.
            if np.count_nonzero(above) > 1:
                verdicts.append(np.isclose(above.sum(), total, rtol=2e-3))
        return bool(verdicts) and np.mean(verdicts) >= 0.5


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_trim(column, PADDING)
    is_empty = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(is_empty, None, column) if pc.any(is_empty).as_py() else column


def _all_empty(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    if not all(column.null_count for column in columns):
        return np.zeros(len(columns[0]), bool)
    return np.logical_and.reduce([column.is_null().to_numpy() for column in columns])


def _end_of_data(table: pa.Table) -> int:
    return int(np.flatnonzero(~_all_empty(table.columns)).max(initial=-1)) + 1


def _notes(table: pa.Table) -> np.ndarray:
    """Rows that hold nothing but some words, in a first column of numbers, dates or IDs."""
    if table.num_columns < 2 or not (is_alone := _all_empty(table.columns[1:])).any():
        return np.zeros(len(table), bool)
    is_wordy = pc.match_substring_regex(table[0], WORDS).fill_null(False).to_numpy()
    has_digit = pc.match_substring_regex(table[0], r"\d").fill_null(True).to_numpy()
    return is_alone & is_wordy & bool((has_digit & ~is_wordy)[~is_alone].all() and not is_alone.all())
