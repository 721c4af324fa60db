"""Parses numbers as people and spreadsheets write them: 1.234,5  $(1,200)  12%  23.4 km/h  <15."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automl_forest.contract.cells import Cells
from automl_forest.data.kinds.parsed import Reading, is_gap, unparsed

POINT, COMMA = "decimal-point", "decimal-comma"
BOUND_STEP = 1e-3
"""``<15`` is read as 15 less this share of it."""

CURRENCY = re.compile(r"[A-Z]{0,2}[$€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?")
_WORD = r"[^\W\d_]{1,12}[23]?\.?"
_PARTS = re.compile(r"(\D*?)([.,]?\d+(?:[.,'\u2019 ]\d+)*)([eE][-+]?\d+)?(.{0,30})")
_AFFIXES = re.compile(
    rf"(?P<bound>[<>≤≥]=?)? ?(?P<open>[-+(]?) ?(?P<currency>{CURRENCY.pattern})? ?(?P<sign>[-+(]?) ?#"
    rf"(?P<more>\+)?(?P<close>[-)]?) ?(?P<unit>{CURRENCY.pattern}|[%°]|°?{_WORD}(?:[ /]{_WORD})?)? ?(?P<end>[-)]?)"
)
_SURELY_PLAIN = re.compile(r"-?[0-9]+(\.(?:[0-9]{1,2}|[0-9]{4,}))?")
_ACCOUNTING_ZERO = re.compile(rf"({CURRENCY.pattern}) ?-|- ?({CURRENCY.pattern})")
_WHOLE = r"(?:\d*|[1-9]\d{{0,2}}(?:[{0}'’ ]\d{{3}})+|[1-9]\d?(?:[{0}]\d\d)+[{0}]\d{{3}})"  # noqa: RUF001
_DIGITS = {POINT: _WHOLE.format(",") + r"(?:\.\d+)?", COMMA: _WHOLE.format(".") + r"(?:,\d+)?"}
_IS_VALID = {spelling: re.compile(pattern).fullmatch for spelling, pattern in _DIGITS.items()}
_TO_PLAIN = {POINT: str.maketrans("", "", ",'\u2019 "), COMMA: str.maketrans(",", ".", ".'\u2019 ")}
_NUMBER_OBJECTS = ("floating", "mixed-integer-float", "decimal")
_SAMPLE = 30
"""Rows that show which quick way to try. Each is checked on the whole column."""


class Numeral(NamedTuple):
    """One cell: its value under each decimal mark (NaN if it has none under that mark), and what stands beside it."""

    by_point: float
    by_comma: float
    unit: str = ""
    is_bound: bool = False


_NO_NUMERAL = Numeral(np.nan, np.nan)


@dataclass
class Numerals(Reading):
    """A whole column, row by row."""

    values: np.ndarray
    """Cells that could mean two things are read with a decimal point."""
    by_comma: np.ndarray | None = None
    """The values if those cells have a decimal comma instead."""
    units: dict[str, np.ndarray] = field(default_factory=dict)
    """The rows with each unit."""
    has_bounds: bool = False


def read_numerals(cells: Cells) -> Numerals:
    """The numbers in a column of any type."""
    series = cells.series
    if series.dtype.kind in "biuf":  # Not kept, since a second copy of a numeric table would be large.
        return Numerals(series.to_numpy(np.float64, na_value=np.nan))
    return cells.read_by(_read)


def parse_numeral(text: str) -> Numeral | None:
    """The number in one cell, if it holds one."""
    if not text:
        return None
    text = text.replace("\u2212", "-").replace("\u2013", "-")
    if (parts := _PARTS.fullmatch(text)) is None:
        if zero := _ACCOUNTING_ZERO.fullmatch(text):
            return Numeral(0.0, 0.0, zero[1] or zero[2])
        return _parse_float(text)
    before, digits, exponent, after = parts.groups("")
    if (affixes := _parse_affixes(before, after)) is None:
        return _parse_float(text)
    sign, side, unit = affixes
    by_point = by_comma = np.nan
    if _IS_VALID[POINT](digits):
        by_point = sign * float(digits.translate(_TO_PLAIN[POINT]) + exponent)
    if _IS_VALID[COMMA](digits):
        by_comma = sign * float(digits.translate(_TO_PLAIN[COMMA]) + exponent)
    if exponent and by_point == by_point and by_comma == by_comma:  # 1.234e5 has no thousands.
        by_point, by_comma = (np.nan, by_comma) if "," in digits else (by_point, np.nan if "." in digits else by_comma)
    if by_point != by_point and by_comma != by_comma:
        return None
    if side:
        by_point, by_comma = (value + side * BOUND_STEP * (abs(value) or BOUND_STEP) for value in (by_point, by_comma))
    return Numeral(by_point, by_comma, unit, bool(side))


def may_hold(texts: pa.ChunkedArray, character: bytes) -> bool:
    """A look at the raw bytes, many times quicker than one at each cell. A slice is judged by its whole array."""
    return any(character in bytes(chunk.buffers()[2] or b"") for chunk in texts.chunks)


def arrow_texts(series: pd.Series) -> pa.ChunkedArray | None:
    """The column in Arrow's form, if its cells are all text."""
    if not isinstance(series.dtype, pd.StringDtype) and pd.api.types.infer_dtype(series) != "string":
        return None
    texts = pa.array(series, pa.large_string(), from_pandas=True)
    return texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts])


def _parse_float(text: str) -> Numeral | None:
    """What only Python's own grammar allows, such as ``inf`` and ``5.``."""
    with suppress(ValueError):
        if "_" not in text and not is_gap(text):
            return Numeral(float(text), float(text))
    return None


@lru_cache(1024)
def _parse_affixes(before: str, after: str) -> tuple[int, int, str] | None:
    """The sign, the side of a bound (or 0) and the unit."""
    if (found := _AFFIXES.fullmatch(re.sub(" +", " ", f"{before}#{after}"))) is None:
        return None
    signs = "".join(found.group("open", "sign", "close", "end"))
    if signs not in ("", "+", "-", "()"):
        return None
    bound = found["bound"] or found["more"] or ""
    side = -1 if bound.startswith(("<", "≤")) else 1 if bound else 0
    unit = (found["currency"] or "") + re.sub(r"(?<=\w{3})s$", "", found["unit"] or "").casefold()
    return -1 if signs in ("-", "()") else 1, side, found["unit"] if CURRENCY.fullmatch(found["unit"] or "") else unit


def _read(cells: Cells) -> Numerals:
    series = cells.series
    if series.dtype.kind == "m":
        return Numerals(pd.to_timedelta(series.to_numpy()).total_seconds().to_numpy())
    is_arrow_decimal = isinstance(series.dtype, pd.ArrowDtype) and pa.types.is_decimal(series.dtype.pyarrow_dtype)
    if is_arrow_decimal or (series.dtype == object and pd.api.types.infer_dtype(series) in _NUMBER_OBJECTS):
        return Numerals(series.to_numpy(np.float64, na_value=np.nan))
    if len(cells) == 1 and (plain := _SURELY_PLAIN.fullmatch(cells.keys[0])):  # A served row, in half the time
        return Numerals(np.array([float(plain[0])]), proves={POINT} if plain[1] else set())
    return cells.read_by(read_plain) or _read_in_bulk(cells) or _read_each(cells)


def _read_each(cells: Cells) -> Numerals:
    parsed = [parse_numeral(text) for text in cells.keys]
    by_point, by_comma, units, bounds = zip(*(each or _NO_NUMERAL for each in parsed))
    point, comma = np.array(by_point), np.array(by_comma)
    no_point, no_comma = np.isnan(point), np.isnan(comma)
    is_unsure = (point != comma) & ~no_point & ~no_comma
    numerals = Numerals(np.where(no_point, comma, point)[cells.codes], has_bounds=any(bounds))
    numerals.words = unparsed(cells, parsed)
    numerals.proves = {
        each for each, proof in ((POINT, no_comma > no_point), (COMMA, no_point > no_comma)) if proof.any()
    }
    if is_unsure.any():
        numerals.unsure = cells.keys[is_unsure.argmax()]
        numerals.by_comma = np.where(no_comma, point, comma)[cells.codes]
    if any(units):
        unit_codes, names = pd.factorize(np.array(units, object))
        rows = pd.RangeIndex(len(cells)).groupby(unit_codes[cells.codes])
        numerals.units = {names[code]: np.asarray(rows[code]) for code in rows if names[code]}
    return numerals


def read_plain(cells: Cells) -> Numerals | None:
    """A column of text that is nothing but plain numbers, in one cast."""
    if len(cells) < _SAMPLE or (texts := arrow_texts(cells.series)) is None:
        return None
    with suppress(pa.ArrowInvalid):
        texts[:_SAMPLE].cast(pa.float64())  # A cast that fails is slow.
        values = texts.cast(pa.float64()).to_numpy()
        proves = _proof(texts, POINT)
        if proves is not None and np.count_nonzero(np.isnan(values)) == texts.null_count:
            return Numerals(values, proves=proves)
    return None


def _read_in_bulk(cells: Cells) -> Numerals | None:
    """The same as `_read_each` in a twentieth of the time. Only cells outside the usual form are read one by one."""
    if len(cells) < 10 * _SAMPLE or (texts := arrow_texts(cells.series)) is None:
        return None
    sample = [parts for text in texts.drop_null()[:_SAMPLE].to_pylist() if (parts := _PARTS.fullmatch(text))]
    forms = Counter((parts[1].replace("-", ""), parts[4]) for parts in sample)
    before, after = max(forms, key=forms.__getitem__, default=("", ""))
    affixes = _parse_affixes(*(unicodedata.normalize("NFKC", each) for each in (before, after)))
    if not sample or affixes is None or affixes[:2] != (1, 0) or "." in before + after:
        return None
    spelling = max(_DIGITS, key=lambda each: sum(bool(_IS_VALID[each](parts[2])) for parts in sample))
    digits = _DIGITS[spelling].replace(r"\d*", r"\d+")
    fits = pc.match_substring_regex(texts, rf"^(-\Q{before}\E|\Q{before}\E-?){digits}\Q{after}\E$").fill_null(False)
    usual = _without(pc.if_else(fits, texts, None), before, after)
    proves = _proof(usual, spelling)
    others = np.flatnonzero(pc.and_not(texts.is_valid(), fits))
    rest = _read_each(Cells(cells.series.iloc[others]))
    if proves is None or not rest.proves <= proves or (rest.unsure and not proves):
        return None
    plain = _without(usual, "," if spelling == POINT else ".", "'", "\u2019", " ")
    plain = plain if spelling == POINT else pc.replace_substring(plain, ",", ".")
    values = plain.cast(pa.float64()).to_numpy().copy()
    values[others] = rest.by_comma if spelling == COMMA and rest.by_comma is not None else rest.values
    units = {unit: others[rows] for unit, rows in rest.units.items()}
    if unit := affixes[2]:
        units[unit] = np.append(np.flatnonzero(fits), units.get(unit, others[:0]))
    return Numerals(values, units=units, has_bounds=rest.has_bounds, words=rest.words, proves=proves)


def _without(texts: pa.ChunkedArray, *parts: str) -> pa.ChunkedArray:
    for part in parts:
        if part and may_hold(texts, part.encode()):
            texts = pc.replace_substring(texts, part, "")
    return texts


def _proof(digits: pa.ChunkedArray, spelling: str) -> set[str] | None:
    """For digits that are valid in a spelling: that spelling if they prove it, or None if they may have the other."""
    for part in (digits[:_SAMPLE], digits):
        is_unsure = pc.match_substring_regex(part, r"^[-+]?([1-9]\d{0,2}[.,]\d{3}|\d+\.)$")
        if pc.any(pc.and_not(pc.match_substring_regex(part, "[.,]"), is_unsure)).as_py():
            return {spelling}
        if not may_hold(digits, b".") and not may_hold(digits, b","):
            return set()
    return None if pc.any(is_unsure).as_py() else set()
