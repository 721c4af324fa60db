"""Columns of categories."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from automl_forest.contract.cells import Cells, key
from automl_forest.contract.column import Column
from automl_forest.data.kinds.parsed import is_gap

CASE_SENSITIVE = "case-sensitive"
FEWEST_ROWS = 20
"""In a smaller table most values are seen once, so all are kept."""
FEWEST_POOLED = 5
_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")
_DIGITS = re.compile(r"(?:\+|(-))?0*(\d+?)(?:\.0*|(\.\d*[1-9])0*)?")
_NEEDS_TIDYING = re.compile(r"[^!-~ ]|  |\.0+$")


@dataclass
class Category(Column):
    """Values without an order, numbered from the most frequent. A value that is seen once is not kept."""

    levels: list[str] = field(default_factory=list)
    pools_rare: bool = False
    """Whether values that are rare or new share one more code. If training had too few, they are gaps."""
    case_sensitive: bool = False

    categorical: ClassVar = True

    @classmethod
    def learn(cls, cells: Cells, declared: bool = False, spelling: str | None = None) -> Column:
        case_sensitive = spelling == CASE_SENSITIVE or case_has_meaning(cells.keys)
        usual = usual_spellings(cells, case_sensitive)
        counts: Counter[str] = Counter()
        for text, count in zip(cells.keys, cells.counts):
            counts[usual[text]] += count
        n_gaps = counts.pop("")
        if len(counts) + bool(n_gaps) < 2:
            return Column(cells.name, note="constant" if counts else "empty")
        fewest = 2 if len(cells) >= FEWEST_ROWS else 1
        levels = sorted(
            (level for level in counts if counts[level] >= fewest), key=lambda level: (-counts[level], level)
        )
        n_rare = len(counts) - len(levels)
        if not levels and n_rare < FEWEST_POOLED:
            return Column(cells.name, note="nearly empty")
        note = f"{len(levels)} levels" + (f", and {n_rare:,} seen once" if n_rare else "")
        # The rows whose value would be unknown had they been left out foretell the new rows (Good and Turing).
        expected = sum(count for count in counts.values() if count <= fewest) / len(cells)
        return cls(cells.name, levels, n_rare >= FEWEST_POOLED, case_sensitive, note=note, expected_unknown=expected)

    def encode(self, cells: Cells) -> np.ndarray:
        other = len(self.levels) if self.pools_rare else np.nan
        return np.array([other if code is None else code for code in self._codes(cells)], float)[cells.codes][None]

    def encode_plain(self, cell: object) -> float | None:
        """The code of a cell that is a gap or a level as it was spelled at fit, or else None."""
        if isinstance(cell, float) and cell != cell:
            return np.nan
        return self._exact.get(key(cell)) if isinstance(cell, str | int) else None

    def unknown(self, cells: Cells) -> Counter[str]:
        found: Counter[str] = Counter()
        for at, code in enumerate(self._codes(cells)):
            if code is None:
                found[cells.keys[at]] += cells.counts[at]
        return found

    def import_state(self, state: dict[str, Any]) -> None:
        # Format 1 did not count the values seen once. A short list of levels is likely to be nearly whole.
        super().import_state({"expected_unknown": 0.1 if len(state["levels"]) <= 50 else 1.0} | state)

    def _codes(self, cells: Cells) -> list[float | None]:
        return [self._exact[text] if text in self._exact else self._code(text) for text in cells.keys]

    def _code(self, text: str) -> float | None:
        """The code of a level that is spelled in another way, NaN for a gap, or None for an unknown value."""
        for alike, codes in self._loose:
            if (code := codes.get(alike(text))) is not None:
                return code
        return np.nan if is_gap(text) else None

    @cached_property
    def _exact(self) -> dict[str, float]:
        return {level: code for code, level in enumerate(self.levels)} | {"": np.nan}

    @cached_property
    def _loose(self) -> list[tuple[Any, dict[str, int]]]:
        """Ever looser ways to compare, each with the most frequent level that answers to a text."""
        ways = [tidy, bare_number] if self.case_sensitive else [_folded, bare_number]
        return [(way, {way(level): code for code, level in reversed(list(enumerate(self.levels)))}) for way in ways]


def tidy(text: str) -> str:
    """Without what word processors and spreadsheets add: curly quotes, double spaces, and the .0 of a whole number."""
    if not _NEEDS_TIDYING.search(text):
        return text
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(text.translate(_PUNCTUATION).split()))


def bare_number(text: str) -> str:
    """One spelling for a code that a program has taken for a number on its way: 01234, 1234 and 1234.0."""
    found = _DIGITS.fullmatch(text.replace(" ", ""))
    return "".join(found.groups("")) if found else text


def usual_spellings(cells: Cells, case_sensitive: bool) -> dict[str, str]:
    """For each key, the commonest of the keys that differ from it only in how they were typed."""
    alike = tidy if case_sensitive else _folded
    forms = {text: alike(text) for text in cells.keys}
    if len(set(forms.values())) == len(forms):
        return dict(zip(forms, forms))
    counts: Counter[str] = Counter()
    for text, count in zip(cells.keys, cells.counts):
        counts[text] += count
    usual = {forms[text]: text for text in sorted(counts, key=lambda text: (counts[text], text))}
    return {text: usual[form] for text, form in forms.items()}


def case_has_meaning(texts: Iterable[str]) -> bool:
    """Whether the texts that differ only in case are mostly codes, such as a and A, Aa and AA, or mW and MW."""
    texts = set(texts)
    n_spellings = Counter(map(str.casefold, texts))
    rivals = [text for text in texts if n_spellings[text.casefold()] > 1]
    codes = {text.casefold() for text in rivals if _is_code(text)}
    return len(codes) > len(set(map(str.casefold, rivals))) / 2


def _is_code(text: str) -> bool:
    letters = set(filter(str.isalpha, text.lower()))
    return len(letters) == 1 or (text[0].islower() and not text.islower())


def _folded(text: str) -> str:
    return tidy(text).casefold()
