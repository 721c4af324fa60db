"""The kinds of column, how each is recognised, and how each becomes numbers."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import HashingVectorizer

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.storable import Storable
from automl_forest.data import cells

LARGEST = 1e30
"""Anything larger, infinity included, counts as a gap."""
N_GRAM_WIDTH = 2**18
DATE_PARTS = ("days", "month", "day", "weekday", "hour")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|uuid|row|rowid|no|unnamed: 0)$)|[a-z](Id|ID)$")
_PADDED = re.compile(r"0\d+$")


@dataclass
class Column(Storable):
    """A column that is left out. Its subclasses are the ones that become features."""

    name: str
    note: str = ""

    @property
    def features(self) -> list[str]:
        return []

    @property
    def is_used(self) -> bool:
        return type(self) is not Column

    def encode(self, column: pd.Series) -> np.ndarray:
        """One row per feature."""
        raise NotImplementedError

    def __str__(self) -> str:
        kind = type(self).__name__.lower() if self.is_used else "left out"
        return f"{kind}: {self.note}" if self.note else kind


@dataclass
class Number(Column):
    offset: float = 0.0
    """Taken off first, where float32 would otherwise lose the differences."""
    gap_words: list[str] = field(default_factory=list)

    @property
    def features(self) -> list[str]:
        return [self.name]

    def encode(self, column: pd.Series) -> np.ndarray:
        values = _plain_numbers(column)
        if values is None:
            codes, keys = cells.distinct(column)
            values = _read(column, codes, keys, self._number, "a number")
        return bounded(values - self.offset)[None]

    def _number(self, text: str) -> float | None:
        return np.nan if text in self.gap_words else cells.number(text)


@dataclass
class Category(Column):
    levels: list[str] = field(default_factory=list)

    @property
    def features(self) -> list[str]:
        return [self.name]

    def encode(self, column: pd.Series) -> np.ndarray:
        codes, keys = cells.distinct(column)
        return np.array([self._code(key) for key in keys])[codes][None]

    def _code(self, key: str) -> float:
        return self._codes.get(key, self._codes.get(key.casefold(), np.nan))

    @cached_property
    def _codes(self) -> dict[str, int]:
        """By exact spelling or, failing that, in any letter case."""
        exact = {level: code for code, level in enumerate(self.levels)}
        return {level.casefold(): code for level, code in reversed(exact.items())} | exact


@dataclass
class Date(Column):
    spelling: str = cells.ISO
    origin: float = 0.0
    parts: list[str] = field(default_factory=lambda: list(DATE_PARTS))

    @property
    def features(self) -> list[str]:
        return [f"{self.name} ({part})" for part in self.parts]

    def encode(self, column: pd.Series) -> np.ndarray:
        days = self.days(column)
        known = ~np.isnan(days)
        day = np.where(known, np.floor(days), 0).astype(np.int64).astype("datetime64[D]")
        month = day.astype("datetime64[M]")
        parts = {
            "days": days - self.origin,
            "month": month.astype(np.int64) % 12,
            "day": (day - month).astype(np.int64),
            "weekday": (day.astype(np.int64) + 3) % 7,
            "hour": np.round(days % 1 * 24, 4),
        }
        return np.where(known, [parts[part] for part in self.parts], np.nan)

    def days(self, column: pd.Series) -> np.ndarray:
        """Days since 1970."""
        if types.is_datetime64_any_dtype(column):
            moments = column.to_numpy("datetime64[ms]", na_value=np.datetime64("NaT", "ms"))
            return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D")
        codes, keys = cells.distinct(column)

        def read_as(spelling: str) -> np.ndarray:
            return _read(column, codes, keys, lambda key: cells.timestamp(key, spelling), "a date") / 86400

        try:
            return read_as(self.spelling)
        except AutoForestError:
            return read_as(cells.date_spelling(keys, self.name) or self.spelling)


@dataclass
class Text(Column):
    def n_grams(self, column: pd.Series) -> csr_matrix:
        codes, keys = cells.distinct(column)
        vectorizer = HashingVectorizer(
            token_pattern=r"\w+|[!?$%]", ngram_range=(1, 2), n_features=N_GRAM_WIDTH, alternate_sign=False, norm=None
        )
        return vectorizer.transform(keys).astype(np.float32)[codes]


def bounded(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) <= np.float64(LARGEST), values, np.nan)


def recognise(column: pd.Series, may_be_id: bool) -> Column:
    """Decide what a training column is."""
    name = str(column.name)
    if types.is_complex_dtype(column):
        raise AutoForestError(f"Complex data not supported, as in column {name!r}.")
    if types.is_datetime64_any_dtype(column):
        return _date(Date(name), column)
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if not declared and not _has_padded_codes(column) and (values := _plain_numbers(column)) is not None:
        return _number(Number(name), values, may_be_id)

    codes, keys = cells.distinct(column)
    if not declared and not _has_padded_codes(column):
        words = [key for key in keys if cells.number(key) is None]
        # A few stray words among many numbers are this table's own way to mark a gap.
        if not words or (len(words) <= 3 and len(keys) > 30):
            number = Number(name, f"{words} count as gaps" if words else "", gap_words=words)
            return _number(number, _read(column, codes, keys, number._number, "a number"), may_be_id)
        if spelling := cells.date_spelling(keys, name):
            return _date(Date(name, spelling=spelling), column)

    counts = pd.Series(np.bincount(codes % len(keys), minlength=len(keys))).groupby(keys).sum()
    counts = counts[counts > 0]
    if len(counts) < 2:
        return Column(name, "constant")
    levels = counts.drop("", errors="ignore").sort_values(ascending=False, kind="stable").index.tolist()
    if not declared and len(levels) >= 20:
        n_words = np.mean([len(level.split()) for level in levels[:: len(levels) // 1000 + 1]])
        if n_words >= 3 and len(levels) > min(0.3 * len(column), 1000):
            return Text(name)
        if may_be_id and len(levels) == len(column):
            return Column(name, "an identifier")
    return Category(name, f"{len(levels)} levels", levels)


def _plain_numbers(column: pd.Series) -> np.ndarray | None:
    """The column as floats, where that takes no look at single cells."""
    if types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    if types.is_timedelta64_dtype(column):
        return column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    if isinstance(column.dtype, pd.StringDtype):
        with suppress(pa.ArrowInvalid):
            return pa.array(column).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _has_padded_codes(column: pd.Series) -> bool:
    """Digits with leading zeros, such as postcodes, name things and do not count them."""
    return types.is_string_dtype(column.dtype) and any(_PADDED.match(str(cell)) for cell in column[:200])


def _read(
    column: pd.Series, codes: np.ndarray, keys: list[str], parse: Callable[[str], float | None], what: str
) -> np.ndarray:
    values = [parse(key) for key in keys]
    if None in values:
        bad = values.index(None)
        row = np.argmax(codes == bad) + 1
        raise AutoForestError(f"Column {column.name!r} needs {what}, but row {row} holds {keys[bad]!r}.")
    return np.array(values)[codes]


def _number(number: Number, values: np.ndarray, may_be_id: bool) -> Column:
    known = values[np.abs(values) <= LARGEST]
    if not len(known):
        return Column(number.name, "empty")
    low, high = known.min(), known.max()
    if len(known) == len(values):
        if low == high:
            return Column(number.name, "constant")
        if may_be_id and len(values) >= 20 and high - low >= len(values) - 1 and _is_id(number.name, values):
            return Column(number.name, "an identifier")
    if abs(low) > 100 * (high - low) or low > 2**24:
        number.offset = float(low)
    return number


def _is_id(name: str, values: np.ndarray) -> bool:
    """Distinct whole numbers that are named like an identifier or just count the rows."""
    counts_rows = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
    return bool(counts_rows or _ID_NAME.search(name)) and not (values % 1).any() and pd.Index(values).is_unique


def _date(date: Date, column: pd.Series) -> Column:
    days = date.days(column)
    if np.isnan(days).all():
        return Column(date.name, "empty")
    date.origin = float(np.nanmin(days))
    varies = [np.nanmin(part) < np.nanmax(part) for part in date.encode(column)]
    date.parts = [part for part, useful in zip(DATE_PARTS, varies) if useful or part == "days"]
    date.note = ", ".join(date.parts)
    return date
