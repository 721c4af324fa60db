"""Keeps the leaderboard, the notes and the score history of a fit, and tells the observers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from automl_forest.contract.errors import AutoForestWarning
from automl_forest.contract.events import Event, EventKind
from automl_forest.contract.registry import Registry
from automl_forest.ensemble.outcome import Outcome
from automl_forest.ensemble.stack import Stack


@dataclass
class Log:
    """What the user gets to read about a fit. No decision depends on it, but an observer's wish to stop."""

    registry: Registry
    elapsed: Callable[[], float]
    """The seconds since the fit began."""
    progress: Callable[[], float | None] = lambda: None
    """The share of the budget that is used, where there is a budget."""
    rows: list[dict[str, Any]] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_told_to_stop: bool = False

    def say(
        self, kind: EventKind, message: str, score: float | None = None, member: dict[str, Any] | None = None
    ) -> None:
        self.registry.notify(Event(kind, message, self.elapsed(), score, self.progress(), member, self._hear_stop))

    def note(self, message: str, warn: bool = False) -> None:
        """Something that stays on record with the model. It is said once."""
        if message in self.notes:
            return
        self.notes.append(message)
        self.say("note", message)
        if warn:
            warnings.warn(message, AutoForestWarning, stacklevel=2)

    def member(self, outcome: Outcome) -> None:
        self.rows.append(outcome.row())
        message = f"{outcome.member} in layer {outcome.depth + 1}"
        if outcome.member.max_rows:
            message += f", on at most {outcome.member.max_rows:,} rows"
        if outcome.cause:
            message += f" {outcome.status}: {outcome.cause}"
        self.say("member", message, outcome.score, outcome.row())
        if outcome.ignored_weights:
            learner = outcome.member.learner
            self.note(f"{learner} takes no sample weights, so they count only in its score and the blend.", warn=True)

    def best(self, stack: Stack) -> None:
        self.history.append({"seconds": self.elapsed(), "score": stack.score})
        n_members = sum(len(level.candidates) for level in stack.without_unused().levels)
        self.say("best", f"{n_members} member(s) in {len(stack.levels)} layer(s)", stack.score)

    def _hear_stop(self) -> None:
        self.is_told_to_stop = True
