"""One column of the user's table, as every kind of column gets to see it."""

import unicodedata
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

T = TypeVar("T")

_TRUTH = {"true": "1", "false": "0"}


class Cells:
    """A column's cells, whatever their source: as pandas holds them, and as distinct texts that are read once each."""

    def __init__(self, series: pd.Series, name: str | None = None) -> None:
        self.series = series
        self.name = str(series.name) if name is None else name
        self._readings: dict[Callable[..., Any], Any] = {}

    def __len__(self) -> int:
        return len(self.series)

    @property
    def is_typed(self) -> bool:
        """Whether pandas holds the cells as numbers or times, so that they have no spelling."""
        return self.series.dtype.kind in "biufMm" or isinstance(self.series.dtype, pd.PeriodDtype)

    @property
    def keys(self) -> list[str]:
        """The distinct cells as trimmed text. The last is ``""``, for gaps; two cells may have the same key."""
        return self._distinct[1]

    @property
    def codes(self) -> np.ndarray:
        """Each row's position in `keys`, so that ``np.array([f(key) for key in keys])[codes]`` reads the column."""
        return self._distinct[0]

    @cached_property
    def counts(self) -> list[int]:
        """The number of rows with each key."""
        return np.bincount(self.codes, minlength=len(self.keys)).tolist()

    def read_by(self, reader: Callable[["Cells"], T]) -> T:
        """``reader(self)``, worked out only once."""
        if reader not in self._readings:
            self._readings[reader] = reader(self)
        return self._readings[reader]

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, list[str]]:
        if len(self) == 1 and type(cell := self.series.array[0]) is str:  # Spares a served row most of its time.
            return np.zeros(1, int), [key(cell), ""]
        try:
            codes, cells = pd.factorize(self.series)
        except (TypeError, NotImplementedError) as error:
            raise TypeError(
                f"Column {self.name!r} holds collections; each argument must be a string or a number."
            ) from error
        return np.where(codes < 0, len(cells), codes), [*map(key, cells.tolist()), ""]


def key(cell: object) -> str:
    """One text for equal cells: 1, 1.0, " 1", True and "TRUE" all give "1"."""
    if type(cell) is not str and isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    text = unicodedata.normalize("NFKC", str(cell)).strip()
    return _TRUTH.get(text.lower(), text)
