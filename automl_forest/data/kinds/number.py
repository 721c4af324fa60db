"""Columns of numbers."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from automl_forest.contract.cells import Cells
from automl_forest.contract.column import Column
from automl_forest.data.kinds.numerals import (
    COMMA,
    CURRENCY,
    POINT,
    Numerals,
    arrow_texts,
    parse_numeral,
    read_numerals,
    read_plain,
)
from automl_forest.data.kinds.parsed import MANY_VALUES, Parsed, is_hopeless

LARGEST = 1e30
"""Anything larger, infinity included, counts as a gap."""
FLOAT32_WHOLE, FLOAT64_WHOLE = 2**24, 2**53
"""Up to these, every whole number has a float of its own."""
MOST_UNITS = 3
MOST_BANDS = 10
MOST_CODES = 10_000


@dataclass
class Number(Parsed):
    """Quantities, perhaps with separators, a currency, a unit or a bound."""

    offset: float = 0.0
    """Taken off first, where float32 would otherwise lose the differences."""
    units: list[str] = field(default_factory=list)
    """With several, a second feature tells them apart."""

    spellings: ClassVar[tuple[str, ...]] = (POINT, COMMA)
    wanted: ClassVar = "a number"

    @classmethod
    def reading(cls, cells: Cells) -> Numerals:
        return read_numerals(cells)

    @classmethod
    def is_possible(cls, cells: Cells) -> bool:
        return cells.series.dtype.kind in "biuf" if cells.is_typed else not cells.read_by(_is_hopeless)

    @property
    def features(self) -> list[str]:
        return [self.name, f"{self.name} (unit)"] if len(self.units) > 1 else [self.name]

    def values(self, cells: Cells) -> np.ndarray:
        """The cells as float64, on their own scale."""
        numerals = self.reading(cells)
        if numerals.words:
            self._refuse_strays(cells)
        for unit, rows in numerals.units.items():
            is_first_currency = CURRENCY.fullmatch(unit) and not any(map(CURRENCY.fullmatch, self.units))
            if unit not in self.units and not is_first_currency and not self.lenient:
                known = [each for each in self.units if each not in ("", "%")]
                wanted = f"a number in {' or '.join(known)}" if known else "a plain number"
                raise self._refusal(cells, np.isin(np.arange(len(cells)), rows), wanted)
        return numerals.by_comma if self.spelling == COMMA and numerals.by_comma is not None else numerals.values

    def encode(self, cells: Cells) -> np.ndarray:
        shifted = bounded(self._shifted(cells))
        if len(self.units) < 2:
            return shifted[None]
        unit_codes = np.full(len(cells), self.units.index("") if "" in self.units else np.nan)
        for unit, rows in self.reading(cells).units.items():
            unit_codes[rows] = self.units.index(unit) if unit in self.units else np.nan
        return np.array([shifted, np.where(np.isnan(shifted), np.nan, unit_codes)])

    def encode_plain(self, cell: object) -> float | None:
        """The one feature of a cell that needs no parsing, or else None."""
        if not isinstance(cell, float | int) or len(self.units) > 1:
            return None
        return None if abs(cell) >= FLOAT64_WHOLE or abs(self.offset) >= FLOAT64_WHOLE else cell - self.offset

    def unknown(self, cells: Cells) -> Counter[str]:
        numerals = self.reading(cells)
        n_huge = int(np.count_nonzero(np.abs(numerals.values) > LARGEST))
        return numerals.words + Counter(inf=n_huge) if n_huge else numerals.words

    def import_state(self, state: dict[str, Any]) -> None:
        # Format 1 never saw a per cent sign, which its file reader took off, took units for words, and counted no gaps.
        if "units" not in state:
            had_units = any(map(parse_numeral, state["gap_words"]))
            state = state | {"units": ["%"], "expected_unknown": 1.0, "lenient": had_units}
        super().import_state(state)

    @classmethod
    def _recognises(cls, cells: Cells) -> bool:
        if cells.is_typed:
            return True
        numerals = cls.reading(cells)
        if _are_padded_codes(cells, numerals) or not _strays_are_gaps(cells, numerals):
            return False
        units = _units(numerals)
        if len(units) > 1:
            return len(units) <= MOST_UNITS and len(cells.keys) > MANY_VALUES
        # A few values that recur, such as 3G and 4G, or <=50K and >50K, name things or bands.
        may_be_names = numerals.has_bounds or any(len(unit) == 1 and unit.isalpha() for unit in units)
        return not (may_be_names and len(cells.keys) <= min(MOST_BANDS, len(cells) / 2))

    def _fitted(self, cells: Cells) -> Column | None:
        self.units = _units(self.reading(cells))
        values = self.values(cells)
        known = values[np.abs(values) <= LARGEST]
        if not len(known):
            return Column(self.name, note="empty")
        low, high = known.min(), known.max()
        if abs(low) > 100 * (high - low) or low > FLOAT32_WHOLE:
            self.offset = float(low)
        if low == high and len(known) == len(values) and len(self.units) < 2 and not np.ptp(self._shifted(cells)):
            return Column(self.name, note="constant")
        if high - low > FLOAT32_WHOLE and not self.lenient and self._would_merge_codes(cells, known):
            return None
        if high - low > FLOAT32_WHOLE:
            self.offset = _offset_that_keeps_most(known, self.offset)
        self.expected_unknown = 1 - len(known) / len(values)
        has_commas = self.spelling == COMMA and not cells.is_typed
        self.note = ", ".join(filter(None, ["decimal commas" * has_commas, *self.units]))
        return self

    def _shifted(self, cells: Cells) -> np.ndarray:
        shifted = self.values(cells) - self.offset
        if abs(self.offset) < FLOAT64_WHOLE:
            return shifted
        exact = [int(key) - int(self.offset) if re.fullmatch(r"-?\d{1,30}", key) else np.nan for key in cells.keys]
        by_row = np.array(exact, float)[cells.codes]
        return np.where(np.isnan(by_row), shifted, by_row)

    def _would_merge_codes(self, cells: Cells, known: np.ndarray) -> bool:
        """Whether these are recurring whole numbers of which float32 could not tell many apart."""
        if _has_fractions(known) or len(pd.unique(known)) > MOST_CODES:
            return False
        n_distinct = len(set(cells.keys) - {"", *self.reading(cells).words})
        n_kept = len(pd.unique((known - self.offset).astype(np.float32)))
        return n_kept < 0.98 * n_distinct and n_distinct <= max(MOST_BANDS, len(known) / 2)


def bounded(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) <= np.float64(LARGEST), values, np.nan)


def _offset_that_keeps_most(known: np.ndarray, offset: float) -> float:
    """The median, if a far value such as a 0 among Unix times would make float32 merge many of the others."""
    sample = known[:: len(known) // MOST_CODES + 1]
    median = float(np.median(sample))
    n_kept, n_kept_by_median = (len(pd.unique((sample - each).astype(np.float32))) for each in (offset, median))
    return median if n_kept < n_kept_by_median / 2 else offset


def _has_fractions(values: np.ndarray) -> bool:
    return bool((np.floor(values) < values).any())


def _is_hopeless(cells: Cells) -> bool:
    return not cells.read_by(read_plain) and is_hopeless(cells, parse_numeral)


def _units(numerals: Numerals) -> list[str]:
    """A bare number is taken to have the column's one symbol, but differs from one with letters: 2 is not 2b."""
    units = sorted(numerals.units)
    if not any(unit[0].isalpha() and not CURRENCY.fullmatch(unit) for unit in units):
        return units
    is_bare = np.abs(numerals.values) > 0
    for rows in numerals.units.values():
        is_bare[rows] = False
    return ["", *units] if is_bare.any() else units


def _are_padded_codes(cells: Cells, numerals: Numerals) -> bool:
    """Digits with leading zeros name things, as postcodes do. If they hardly recur, only their order can be used."""
    if _has_fractions(numerals.values):
        return False
    texts = arrow_texts(cells.series)
    if texts is None:
        is_padded = any(re.fullmatch(r"0\d+", key) for key in cells.keys)
    else:
        is_padded = pc.any(pc.match_substring_regex(texts, r"^\s*0\d+\s*$")).as_py()
    return bool(is_padded) and (len(cells.keys) <= MANY_VALUES or cells.counts.count(1) < len(cells) / 2)


def _strays_are_gaps(cells: Cells, numerals: Numerals) -> bool:
    """Among many numbers, a rare word is a slip and a common one is this table's way to mark a gap. A1 is a code."""
    strays = numerals.strays
    if not strays:
        return True
    if len(cells.keys) <= MANY_VALUES:
        return False
    if numerals.has_rare_strays(len(cells)):
        return True
    are_like_codes = any(re.search(r"\d", word) for word in strays) or (
        len(strays) > 1 and sum(strays.values()) > len(cells) / 2
    )
    return len(strays) <= 3 and (_has_fractions(numerals.values) or not are_like_codes)
