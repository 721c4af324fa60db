"""Columns of dates and time stamps."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from automl_forest.contract.cells import Cells
from automl_forest.contract.column import Column
from automl_forest.contract.errors import AutoForestError, how_to_declare
from automl_forest.data.kinds.numerals import read_plain
from automl_forest.data.kinds.parsed import Parsed, is_hopeless
from automl_forest.data.kinds.stamps import DAY_FIRST, MONTH_FIRST, Stamps, holds_moments, parse_stamp, read_stamps

PARTS = ("days", "month", "day", "weekday", "hour")
LATEST_SHORT_YEAR = 2045
"""A column of two-digit years ends by then. It is fixed, so that a fit does not depend on today's date."""
MIXED = "mixed"


@dataclass
class Date(Parsed):
    """Moments, as the days since the first and as those parts of the calendar that vary. Zoned ones are read in UTC."""

    origin: float = 0.0
    parts: list[str] = field(default_factory=lambda: list(PARTS))
    zone: str | None = None
    """In which a time with no zone of its own is taken; `MIXED` if the training cells had several offsets."""
    first_year: int = 1969
    """The start of the hundred years in which a two-digit year falls."""

    spellings: ClassVar = (DAY_FIRST, MONTH_FIRST)
    wanted: ClassVar = "a date"

    @classmethod
    def reading(cls, cells: Cells) -> Stamps:
        return cells.read_by(read_stamps)

    @classmethod
    def is_possible(cls, cells: Cells) -> bool:
        return holds_moments(cells.series) if cells.is_typed else cells.read_by(_shows_dates)

    @property
    def features(self) -> list[str]:
        return [f"{self.name} ({part})" for part in self.parts]

    def encode(self, cells: Cells) -> np.ndarray:
        days = self.values(cells)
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

    def values(self, cells: Cells) -> np.ndarray:
        """Days since 1970."""
        stamps = self.reading(cells)
        self._refuse_strays(cells)
        if stamps.unsure and not self.spelling:
            raise AutoForestError(
                f"In column {self.name!r}, dates such as {stamps.unsure!r} could be day first or month first; "
                f"write them as YYYY-MM-DD, or say which, as in {how_to_declare(self.name, DAY_FIRST)}."
            )
        wall = stamps.month_first if self.spelling == MONTH_FIRST else stamps.day_first
        if stamps.has_short_year.any():
            wall = np.where(stamps.has_short_year, _in_century(wall, self.first_year), wall)
        utc = wall - np.nan_to_num(stamps.offsets)
        if self.zone and (is_naive := np.isnan(stamps.offsets) & ~np.isnan(wall)).any():
            if self.zone == MIXED:
                raise self._refusal(cells, is_naive, "a UTC offset, since its training times had several")
            utc[is_naive] = _to_utc(wall[is_naive], self.zone)
        return utc / 86_400_000

    def import_state(self, state: dict[str, Any]) -> None:
        if "zone" not in state:  # Format 1 kept a layout for strptime, and did not count gaps.
            order = (
                {"%d": DAY_FIRST, "%m": MONTH_FIRST}.get(state["spelling"][:2]) if "%m" in state["spelling"] else None
            )
            state = state | {"spelling": order, "gap_words": [], "expected_unknown": 1.0}
        super().import_state(state)

    @classmethod
    def _recognises(cls, cells: Cells) -> bool:
        """Bare digits are dates only where the user says so, or where the fit saw dates."""
        return super()._recognises(cells) and (cells.is_typed or not any(map(str.isdigit, cells.keys)))

    def _fitted(self, cells: Cells) -> Column | None:
        stamps = self.reading(cells)
        is_known = ~np.isnan(stamps.day_first)
        if not is_known.any():
            return Column(self.name, note="empty")
        self.zone = stamps.zone or _zone(stamps.offsets[is_known])
        self.first_year = _first_year(_years(stamps.day_first[is_known]), stamps.has_short_year[is_known])
        self.origin = float(np.nanmin(self.values(cells)))
        varies = [np.nanmin(part) < np.nanmax(part) for part in self.encode(cells)]
        self.parts = [part for part, useful in zip(PARTS, varies) if useful or part == "days"]
        self.expected_unknown = 1 - float(is_known.mean())
        self.note = ", ".join(self.parts) + (f"; {self.spelling}" if stamps.unsure else "")
        return self


def _shows_dates(cells: Cells) -> bool:
    return not cells.read_by(read_plain) and not is_hopeless(cells, parse_stamp)


def _moments(milliseconds: np.ndarray) -> np.ndarray:
    return np.nan_to_num(milliseconds).astype(np.int64).astype("datetime64[ms]")


def _years(milliseconds: np.ndarray) -> np.ndarray:
    return _moments(milliseconds).astype("datetime64[Y]").astype(np.int64) + 1970


def _in_century(wall: np.ndarray, first_year: int) -> np.ndarray:
    moments = _moments(wall)
    months = moments.astype("datetime64[M]")
    centuries = (_years(wall) - first_year) // 100
    return (months - 1200 * centuries + (moments - months)).astype(np.int64).astype(float)


def _first_year(years: np.ndarray, is_short: np.ndarray) -> int:
    """The start of the hundred years around the column's own range."""
    if not is_short.all():
        return int(years[~is_short].min() + years[~is_short].max()) // 2 - 49
    # The range ends before the longest stretch of unused years.
    used = np.unique(LATEST_SHORT_YEAR - (LATEST_SHORT_YEAR - years) % 100)[::-1]
    unused = np.append(used[-1] + 100, used[:-1]) - used
    return int(used[unused.argmax()] + unused.max() // 2) - 99


def _zone(offsets: np.ndarray) -> str | None:
    """The UTC offset, if every cell has one."""
    if np.isnan(offsets).any():
        return None
    hours, minutes = divmod(abs(int(offsets[0])) // 60_000, 60)
    return MIXED if np.ptp(offsets) else f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"


def _to_utc(wall: np.ndarray, zone: str) -> np.ndarray:
    """An hour that the clocks repeat is taken as the first, and one that they skip as the next."""
    local = pd.DatetimeIndex(_moments(wall))
    zoned = local.tz_localize(zone, ambiguous=np.ones(len(wall), bool), nonexistent="shift_forward")
    return zoned.tz_convert(None).to_numpy("datetime64[ms]").astype(np.int64)
