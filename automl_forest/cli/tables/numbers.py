"""Rewrites numbers as spreadsheets show them (1.234,5  $1,200  12%  (30)) in plain digits."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from automl_forest.contract.errors import AutoForestError
from automl_forest.data import cells

SAMPLE_ROWS = 2_000
_DECORATION = "[$€£¥₹%+'’ \u00a0\u202f]"  # noqa: RUF001
_DIGITS = r"(\d{1,3}([.,'\u2019 \u00a0\u202f]\d{3})+|\d*)([.,]\d+)?([eE][-+]?\d+)?"
_SHOWN = re.compile(rf"(?=.*\d)[-+\u2212(]?[$€£¥₹]?\s?[-\u2212]?{_DIGITS}\s?[$€£¥₹%]?[-)]?")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class NumberSpelling:
    """Decided once per file, from its first rows, so that every chunk is read alike."""

    columns: list[str]
    decimal: str

    @classmethod
    def of(cls, table: pa.Table, delimiter: str) -> "NumberSpelling":
        numeric: dict[str, list[str]] = {}
        for name, column in zip(table.column_names, table.slice(0, SAMPLE_ROWS).columns):
            texts = [text for text in pc.unique(column.drop_null()).to_pylist() if not cells.is_gap(text)]
            if all(_SHOWN.fullmatch(text) for text in texts):
                numeric[name] = texts
        digits = [(name, re.sub(r"[^\d.,]", "", text)) for name, texts in numeric.items() for text in texts]
        marks = {_decimal_mark(text) for _, text in digits} - {None}
        unsure = next(((name, text) for name, text in digits if "," in text), None)
        if not marks and unsure and delimiter != ",":
            raise AutoForestError(
                f"in column {unsure[0]!r}, the comma of {unsure[1]} could mark decimals or thousands; "
                "save the file with decimal points and no thousands separators."
            )
        if len(marks) == 2:  # With decimal points elsewhere, cells such as 1,2 are lists and stay text.
            lists = {name for name, text in digits if _decimal_mark(text) == ","}
            return cls([name for name in numeric if name not in lists], ".")
        return cls(list(numeric), "," if marks == {","} else ".")

    def plain(self, table: pa.Table) -> pa.Table:
        thousands = "," if self.decimal == "." else r"\."
        for name in self.columns:
            column = table[name]
            if self.decimal == "," or not _is_plain(column):
                text = pc.replace_substring_regex(column, f"{_DECORATION}|{thousands}", "")
                text = pc.replace_substring(pc.replace_substring(text, "\u2212", "-"), self.decimal, ".")
                text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
                is_number = pc.match_substring_regex(text, r"^-?[\d.]+([eE]-?\d+)?$")
                table = table.set_column(table.column_names.index(name), name, pc.if_else(is_number, text, column))
        return table


def _is_plain(column: pa.ChunkedArray) -> bool:
    try:
        column.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _decimal_mark(digits: str) -> str | None:
    """The decimal mark that this number proves, if it proves one."""
    marks = re.findall("[.,]", digits)
    if not marks or _EITHER.fullmatch(digits):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]
