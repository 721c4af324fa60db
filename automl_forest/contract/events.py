"""What observers hear about a fit."""

from dataclasses import dataclass
from typing import Literal

EventKind = Literal["start", "member", "best", "note", "end"]


@dataclass(frozen=True)
class Event:
    """One step of a fit, as the ``observe`` hook hears it."""

    kind: EventKind
    message: str
    seconds: float
    score: float | None = None
    progress: float | None = None
    """The share of the budget that is used, where there is a budget."""
