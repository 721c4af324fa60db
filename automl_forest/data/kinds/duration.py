"""Columns of durations and times of day."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from automl_forest.contract.cells import Cells
from automl_forest.contract.column import Column
from automl_forest.data.kinds.number import Number
from automl_forest.data.kinds.numerals import Numerals, read_numerals
from automl_forest.data.kinds.parsed import is_hopeless, unparsed
from automl_forest.data.kinds.stamps import CLOCK, parse_clock

_DURATION = re.compile(rf"(?:(?P<days>-?\d+) days?,? ?\+?)?(?P<clock>\d{{0,3}}{CLOCK})?", re.IGNORECASE)
_TWO_PARTS = re.compile(r"(\d+):\d\d")


@dataclass
class Duration(Number):
    """Lengths of time in seconds: time deltas, ``1 days 02:00:00``, and times of day, which count from midnight."""

    omits_hours: bool = False
    """Whether 59:10 is minutes and seconds, as it is beside 1:02:10."""

    spellings: ClassVar = ()
    wanted: ClassVar = "a duration or a time of day"

    @classmethod
    def reading(cls, cells: Cells) -> Numerals:
        return read_numerals(cells) if cells.series.dtype.kind in "iufm" else cells.read_by(_read)

    @classmethod
    def is_possible(cls, cells: Cells) -> bool:
        return cells.series.dtype.kind == "m" if cells.is_typed else not is_hopeless(cells, _parse)

    def values(self, cells: Cells) -> np.ndarray:
        seconds = super().values(cells)
        if not self.omits_hours or cells.is_typed:
            return seconds
        is_short = np.array([bool(_TWO_PARTS.fullmatch(text)) for text in cells.keys])
        return np.where(is_short[cells.codes], seconds / 60, seconds)

    def _fitted(self, cells: Cells) -> Column | None:
        texts = [] if cells.is_typed else cells.keys
        first_parts = [int(found[1]) for text in texts if (found := _TWO_PARTS.fullmatch(text))]
        self.omits_hours = 24 < max(first_parts, default=0) < 60 and any(text.count(":") == 2 for text in texts)
        return super()._fitted(cells)


def _read(cells: Cells) -> Numerals:
    seconds = [_parse(text) for text in cells.keys]
    return Numerals(np.array(seconds, float)[cells.codes], words=unparsed(cells, seconds))


def _parse(text: str) -> float | None:
    if not text or (parts := _DURATION.fullmatch(text)) is None:
        return None
    seconds = parse_clock(parts["clock"]) if parts["clock"] else 0
    return None if seconds is None else 86_400 * int(parts["days"] or 0) + seconds
