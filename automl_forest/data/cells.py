"""Reads single cells as category keys, numbers and dates."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from automl_forest.contract.errors import AutoForestError

_SPREADSHEET_ERRORS = {"#div/0!", "#n/a", "#name?", "#null!", "#num!", "#ref!", "#value!"}
GAP_MARKERS = {
    "",
    "-",
    "--",
    ".",
    "?",
    "<na>",
    "missing",
    "n/a",
    "na",
    "nan",
    "nat",
    "none",
    "null",
    *_SPREADSHEET_ERRORS,
}
"""Gaps among numbers and dates. Among categories they are ordinary values."""
_TRUTH = {"true": "1", "false": "0"}
ISO = "iso"
_DATE_LIKE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ,]+\d{1,4}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}")
_SHORT_YEARS = [f"%{a}{mark}%{b}{mark}%y" for a, b in ("md", "dm", "db") for mark in "/.-"]


def key(cell: object) -> str:
    """One spelling for equal cells: 1, 1.0, " 1", True and "TRUE" are all the same category."""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    text = unicodedata.normalize("NFKC", str(cell)).strip()
    return _TRUTH.get(text.lower(), text)


def distinct(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the keys of the column's distinct cells, and those keys. A gap's key is ""."""
    try:
        codes, cells = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r} holds collections; each argument must be a string or a number."
        ) from error
    return codes, [*map(key, cells.tolist()), ""]  # A gap's code is -1, which picks the last key.


def is_gap(text: str) -> bool:
    return text.lower() in GAP_MARKERS


def number(text: str) -> float | None:
    """The number that a key spells, NaN for a gap, or None for anything else."""
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return np.nan if is_gap(text) else None


def timestamp(text: str, spelling: str) -> float | None:
    """Seconds since 1970, NaN for a gap, or None for anything else. Times with no zone count as UTC."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text) if spelling == ISO else datetime.strptime(text, spelling)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return np.nan if is_gap(text) else None


def date_spelling(texts: Sequence[str], column: object) -> str | None:
    """The one format that reads all these keys as dates, if there is one."""
    texts = [text for text in texts if not is_gap(text)]
    if not texts or not _DATE_LIKE.match(texts[0]):
        return None
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(texts[0], dayfirst=first) for first in (False, True)]
    readings: dict[str, list[float | None]] = {}
    for spelling in filter(None, [ISO, *guesses, *_SHORT_YEARS]):
        is_year_day_month = spelling.startswith("%Y") and spelling.find("%m") > spelling.find("%d")
        if not is_year_day_month and all(timestamp(text, spelling) is not None for text in texts):
            if spelling == ISO:
                return ISO
            readings[spelling] = [timestamp(text, spelling) for text in texts[:100]]
    if len(set(map(tuple, readings.values()))) > 1:
        raise AutoForestError(
            f"In column {column!r}, dates such as {texts[0]!r} could be day first or month first; "
            "write them as YYYY-MM-DD."
        )
    return next(iter(readings), None)
