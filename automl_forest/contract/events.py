"""What observers hear about a fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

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
    member: Mapping[str, Any] | None = None
    """In a ``member`` event, its row of the leaderboard: key, learner, params, stages, score, seconds, cause."""
    stop: Callable[[], None] = field(default=lambda: None, repr=False, compare=False)
    """Call it to end the fit early, with the best model so far."""

    def __reduce__(self) -> tuple[Any, ...]:
        # An observer may keep or send events, and must not take the whole fit along.
        return Event, (self.kind, self.message, self.seconds, self.score, self.progress, self.member)
