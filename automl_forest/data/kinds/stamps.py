"""Parses dates and clock times in their usual spellings. Each cell is parsed on its own."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from automl_forest.contract.cells import Cells
from automl_forest.data.kinds.parsed import Reading, unparsed

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
SERIALS = (30_000, 70_000)
"""The years 1982 to 2091 as spreadsheets count days. Other programs' counts are lower."""
CLOCK = r"\d{1,2}(?::\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?| ?[ap]\.?m\.?)"

_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)
_ZONE = r" ?(?P<zone>Z|UTC|GMT)? ?(?P<offset>[-+]\d\d(?::?\d\d)?)?"
_STAMP = re.compile(rf"(?P<day>.{{4,32}}?)(?:(?: at |[ T,:]+)(?P<clock>{CLOCK}){_ZONE})?", re.IGNORECASE)
_NOISE = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=\d)(st|nd|rd|th)\b|日$", re.IGNORECASE)
_DIGITS = re.compile(r"(\d{5}|(19|20)\d{6}|\d{10})(\.\d+)?")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
_NUMERIC_DAY = re.compile(r"\d+([-/. ]|\. )\d+\1\d+\.?|(19|20)\d\d[-/]\d\d|\d\d[-/](19|20)\d\d")
_NAMED_DAY = re.compile(r"(\d+[-/. ]*)?[A-Za-z]+[-/., ]*\d+|[A-Za-z]+[-/. ]+\d+[-/., ]+\d+")
_SHORT_MONTH = re.compile(r"[A-Za-z]{3}-\d\d")
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: str(number) for number, name in enumerate(_NAMES.split(), 1) for length in (3, 4, 9)}


class Stamp(NamedTuple):
    """One cell, in milliseconds: its wall clock since 1970 under each order (or NaN), and its UTC offset."""

    day_first: float
    month_first: float
    offset: float = np.nan
    has_short_year: bool = False


_NO_STAMP = Stamp(np.nan, np.nan)


@dataclass
class Stamps(Reading):
    """A whole column, with the fields of `Stamp` row by row. A cell that fits one order has its value under both."""

    day_first: np.ndarray
    month_first: np.ndarray
    offsets: np.ndarray
    has_short_year: np.ndarray
    zone: str | None = None
    """The zone that the column's type names."""


def holds_moments(series: pd.Series) -> bool:
    return series.dtype.kind == "M" or isinstance(series.dtype, pd.PeriodDtype)


def read_stamps(cells: Cells) -> Stamps:
    """The moments in a column of any type."""
    if holds_moments(cells.series):
        return _read_typed(cells.series)
    parsed = [parse_stamp(text) for text in cells.keys]
    day_first, month_first, offsets, is_short = map(np.array, zip(*(each or _NO_STAMP for each in parsed)))
    no_day, no_month = np.isnan(day_first), np.isnan(month_first)
    is_unsure = (day_first != month_first) & ~no_day & ~no_month
    proofs = {DAY_FIRST: no_month > no_day, MONTH_FIRST: no_day > no_month}
    return Stamps(
        np.where(no_day, month_first, day_first)[cells.codes],
        np.where(no_month, day_first, month_first)[cells.codes],
        offsets[cells.codes],
        is_short[cells.codes],
        words=unparsed(cells, parsed),
        proves={spelling for spelling, proof in proofs.items() if proof.any()},
        unsure=cells.keys[is_unsure.argmax()] if is_unsure.any() else None,
    )


def parse_stamp(text: str) -> Stamp | None:
    """The moment in one cell, if it holds one."""
    if text[4:5] == "-":
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            if (offset := moment.utcoffset()) is None:
                return Stamp(wall := (moment - _EPOCH) / _MILLISECOND, wall)
            return Stamp(wall := (moment.replace(tzinfo=None) - _EPOCH) / _MILLISECOND, wall, offset / _MILLISECOND)
    if _DIGITS.fullmatch(text):
        return _parse_digits(text)
    if (parts := _STAMP.fullmatch(text)) is None or (day := _parse_day(parts["day"])) is None:
        return None
    seconds = parse_clock(parts["clock"]) if parts["clock"] else 0
    if seconds is None or seconds > 86_400:
        return None
    shift = 0.0 if parts["zone"] else np.nan
    if parts["offset"]:
        digits = parts["offset"].replace(":", "")
        shift = int(f"{digits[0]}1") * (60 * int(digits[1:3]) + int(digits[3:] or 0)) * 60_000
    return Stamp(day.day_first + 1000 * seconds, day.month_first + 1000 * seconds, shift, day.has_short_year)


@lru_cache(2**17)
def parse_clock(text: str) -> float | None:
    """The seconds since midnight of a text such as 14:34, 2:34:00 PM or 125:10:00."""
    digits, half = text.lower().rstrip("apm. "), text.lower().lstrip("0123456789:., ")[:1]
    hours, minutes, seconds = [*map(float, digits.replace(",", ".").split(":")), 0, 0][:3]
    if minutes >= 60 or seconds > 60 or (half and hours > 12):
        return None
    if half:
        hours = hours % 12 + (12 if half == "p" else 0)
    return 3600 * hours + 60 * minutes + seconds


def _parse_digits(text: str) -> Stamp | None:
    """A spreadsheet's serial number, YYYYMMDD, or seconds since 1970."""
    value = float(text)
    if SERIALS[0] <= value < SERIALS[1]:
        wall = 1000.0 * round((value - 25_569) * 86_400)
    elif value >= 1e9:
        return Stamp(1000 * value, 1000 * value, 0.0)
    else:
        wall = _milliseconds(text[:4], text[4:6], text[6:8]) if value > 1e7 else np.nan
    return None if np.isnan(wall) else Stamp(wall, wall)


@lru_cache(2**16)
def _parse_day(text: str) -> Stamp | None:
    if quarter := _QUARTER.fullmatch(text):
        text = f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}"
    text = re.sub("[年月]", "-", _NOISE.sub("", text)).rstrip("-")
    fields = re.findall(r"\d+|[a-z]+", text.lower())
    names = [field for field in fields if field in _MONTHS]
    if names and _NAMED_DAY.fullmatch(text):
        numbers = sorted((field for field in fields if field.isdigit()), key=lambda field: len(field) == 4)
        # Mar 21 could be a day or a year, but Mar-21 is how spreadsheets show a month.
        if len(numbers) == 1 and len(numbers[0]) != 4 and not _SHORT_MONTH.fullmatch(text):
            return None
        day, year = ["1", *numbers][-2:]
        orders = [(day, _MONTHS[names[0]])] * 2
    elif not _NUMERIC_DAY.fullmatch(text):
        return None
    elif len(fields[0]) == 4:
        year, month, day = [*fields, "1"][:3]
        orders = [(day, month)] * 2
    elif len(fields) == 2:
        year, orders = fields[1], [("1", fields[0])] * 2
    else:
        year, orders = fields[2], [(fields[0], fields[1]), (fields[1], fields[0])]
    day_first, month_first = (_milliseconds(year, month, day) for day, month in orders)
    if len(year) not in (2, 4) or (np.isnan(day_first) and np.isnan(month_first)):
        return None
    return Stamp(day_first, month_first, has_short_year=len(year) == 2)


def _milliseconds(year: str, month: str, day: str) -> float:
    """A short year counts from 2000, until the column says which century it means."""
    try:
        return (datetime(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day)) - _EPOCH) / _MILLISECOND
    except (ValueError, OverflowError):
        return np.nan


def _read_typed(series: pd.Series) -> Stamps:
    moments = pa.array(series.dt.to_timestamp() if isinstance(series.dtype, pd.PeriodDtype) else series)
    zone = getattr(moments.type, "tz", None)
    utc = np.asarray(moments.cast(pa.timestamp("ms", zone), safe=False).cast(pa.int64()), float)
    return Stamps(utc, utc, np.full(len(utc), 0 if zone else np.nan), np.zeros(len(utc), bool), zone)
