"""Finds the row with the column names among the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Sequence

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.kinds.numerals import parse_numeral

HEAD_ROWS = 200
FILLED_SHARE = 0.6
"""A title fills less than this share of the cells that the fullest row does."""

Row = Sequence[str]


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if any(row) and not row[0].startswith("#"))
    return max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))


def find_header(rows: Sequence[Row]) -> int:
    """The position of the first row that is as wide as the data and mostly filled, which titles and notes are not."""
    width, _ = usual_width(rows)
    full = [row for row in rows if len(row) == width]
    if all(not row[-1] for row in full):  # The header may lack a separator that ends every other line.
        width -= 1
    least = FILLED_SHARE * max(map(_n_names, full), default=0)
    at = next((at for at, row in enumerate(rows) if len(row) >= width and _n_names(row) > least), 0)
    # Names of groups of columns may stand above the columns' own.
    is_next_fuller = len(rows) > at + 2 and _n_names(rows[at + 1]) > _n_names(rows[at])
    if is_next_fuller and not any(map(_has_digits_first, rows[at + 1])) and any(map(_is_number, rows[at + 2])):
        at += 1
    if _is_data(rows[at], rows[at + 1 :]):
        raise AutoForestError(
            f"its first row ({listing(rows[at], 4)}) looks like data, not like column names; "
            f"--header 0 numbers the columns from 1, and --header {at + 1} takes that row as their names."
        )
    return at


def _n_names(row: Row) -> int:
    """pandas leaves the first name empty, above its index."""
    n_filled = sum(map(bool, row))
    return len(row) if n_filled == len(row) - 1 > 0 and not row[0] else n_filled


def _is_number(cell: str) -> bool:
    return parse_numeral(cell) is not None and not any(letter not in "eE" for letter in cell if letter.isalpha())


def _has_digits_first(cell: str) -> bool:
    return cell[:1].isdigit() or _is_number(cell)


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether it holds numbers, beside nothing but values that recur in their columns. 0, 1, 2... are names."""
    numbers = [cell for cell in row if _is_number(cell)]
    counts_columns = numbers == [str(at) for at in range(len(numbers))] and len(numbers) >= min(2, len(row))
    if not numbers or counts_columns:
        return False
    others = [each for each in below if len(each) == len(row) and list(each) != list(row)]
    words = [(at, cell) for at, cell in enumerate(row) if cell and not _is_number(cell)]
    return all(any(each[at] == cell for each in others) for at, cell in words)
