"""Keeps the leaderboard and the score history of a fit, and tells the observers."""

import time
import warnings
from dataclasses import asdict, dataclass, field
from typing import Any

from automl_forest.contract.errors import AutoForestWarning
from automl_forest.contract.events import Event
from automl_forest.contract.recipe import Member
from automl_forest.contract.registry import Registry
from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.stack import Stack


@dataclass
class Log:
    registry: Registry
    data: Dataset
    scorer: Scorer
    started: float
    progress: float | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def say(self, kind: Any, message: str, score: float | None = None) -> None:
        self.registry.notify(Event(kind, message, time.monotonic() - self.started, score, self.progress))

    def note(self, message: str, warn: bool = False) -> None:
        """Something that stays on record with the model."""
        self.notes.append(message)
        self.say("note", message)
        if warn:
            warnings.warn(message, AutoForestWarning, stacklevel=2)

    def finished(self, candidate: Candidate) -> dict[str, Any]:
        score = self.scorer.score(self.data, candidate.oof)
        return self.record(candidate.member, candidate.depth, "ok", candidate.seconds, score)

    def record(
        self, member: Member, depth: int, status: str, seconds: float, score: float | None = None, cause: str = ""
    ) -> dict[str, Any]:
        row = {"key": member.key_at(depth), "layer": depth + 1, **asdict(member)}
        row |= {"status": status, "score": score, "seconds": seconds, "cause": cause}
        self.rows.append(row)
        self.say("member", f"{member} in layer {depth + 1}" + (f" {status}: {cause}" if cause else ""), score)
        return row

    def best(self, stack: Stack) -> None:
        score = self.scorer.score(self.data, stack.oof)
        self.history.append({"seconds": time.monotonic() - self.started, "score": score})
        n_members = sum(len(level.candidates) for level in stack.pruned().levels)
        self.say("best", f"{n_members} member(s) in {len(stack.levels)} layer(s)", score)
