"""What numbers and dates share: a spelling, and cells that cannot be parsed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from automl_forest.contract.cells import Cells, key
from automl_forest.contract.column import Column
from automl_forest.contract.errors import AutoForestError

_SPREADSHEET_ERRORS = {"#div/0!", "#n/a", "#name?", "#null!", "#num!", "#ref!", "#value!"}
_WORDS = {"<na>", "missing", "n/a", "na", "nan", "nat", "none", "null"}
GAP_MARKERS = {"", "-", "--", "\u2013", "\u2014", ".", "?", *_WORDS, *_SPREADSHEET_ERRORS}
"""Gaps among numbers and dates. Among categories they are ordinary values."""
MANY_VALUES = 30
"""With fewer distinct values, a column that also holds words is better read as categories."""
PROBED_ROWS = 40


def is_gap(text: str) -> bool:
    return text.lower() in GAP_MARKERS


def is_hopeless(cells: Cells, parse: Callable[[str], object]) -> bool:
    """Whether cells from all over the column show so many words that parsing the rest would be a waste."""
    texts = set(map(key, cells.series.iloc[:: len(cells) // PROBED_ROWS + 1].dropna().tolist()))
    n_words = sum(not is_gap(text) and parse(text) is None for text in texts)
    return n_words > max(10, len(texts) / 2)


@dataclass(kw_only=True)
class Reading:
    """What a parser found in a column."""

    words: Counter[str] = field(default_factory=Counter)
    """The cells that it could not parse, gap markers among them."""
    proves: set[str] = field(default_factory=set)
    """The spellings without which some cell would make no sense."""
    unsure: str | None = None
    """A cell whose value depends on the spelling, such as 1.234 or 01/02/2024."""

    @property
    def strays(self) -> dict[str, int]:
        """The words that are no usual gap marker."""
        return {word: count for word, count in self.words.items() if not is_gap(word)}

    def has_rare_strays(self, n_rows: int) -> bool:
        """Whether the strays are few enough to be slips of the pen."""
        return len(self.strays) <= 10 and sum(self.strays.values()) <= max(3, n_rows / 50)


@dataclass
class Parsed(Column):
    """A column whose cells are parsed into values."""

    spelling: str | None = None
    """How to read a cell that could mean two things, if the training table showed that."""
    gap_words: list[str] = field(default_factory=list)
    """This column's own gap markers."""
    lenient: bool = False
    """Whether any word is a gap, because the user declared the column's kind."""

    spellings: ClassVar[tuple[str, ...]] = ()
    wanted: ClassVar[str]

    @classmethod
    def reading(cls, cells: Cells) -> Reading:
        raise NotImplementedError

    @classmethod
    def is_possible(cls, cells: Cells) -> bool:
        """False if a glance shows that the cells are of another kind."""
        raise NotImplementedError

    @classmethod
    def learn(cls, cells: Cells, declared: bool = False, spelling: str | None = None) -> Column | None:
        """``spelling`` is the table's, for a column that does not prove its own."""
        if not declared and not (cls.is_possible(cells) and cls._recognises(cells)):
            return None
        reading = cls.reading(cells)
        column = cls(cells.name, only(reading.proves) or spelling, [] if declared else list(reading.strays), declared)
        learned = column._fitted(cells)
        if learned and learned.note == "empty" and reading.strays:
            return None
        return learned

    def unknown(self, cells: Cells) -> Counter[str]:
        return self.reading(cells).words

    @classmethod
    def _recognises(cls, cells: Cells) -> bool:
        reading = cls.reading(cells)
        return not reading.strays or (reading.has_rare_strays(len(cells)) and len(cells.keys) > MANY_VALUES)

    def _fitted(self, cells: Cells) -> Column | None:
        """This column with the rest of its fields filled, or one that is left out, or None for another kind."""
        raise NotImplementedError

    def _refuse_strays(self, cells: Cells) -> None:
        for word in () if self.lenient else self.reading(cells).strays:
            if word not in self.gap_words:
                raise self._refusal(cells, cells.codes == cells.keys.index(word), self.wanted)

    def _refusal(self, cells: Cells, is_bad: np.ndarray, wanted: str) -> AutoForestError:
        row = int(np.argmax(is_bad))
        held = cells.keys[cells.codes[row]]
        return AutoForestError(f"Column {self.name!r} needs {wanted}, but row {row + 1} holds {held[:80]!r}.")


def unparsed(cells: Cells, parsed: list) -> Counter[str]:
    """The count of each key for which a parser gave None."""
    words: Counter[str] = Counter()
    for text, count, value in zip(cells.keys, cells.counts, parsed):
        if value is None and text:
            words[text] += count
    return words


def only(spellings: set[str]) -> str | None:
    """The spelling, if there is exactly one."""
    return next(iter(spellings)) if len(spellings) == 1 else None
