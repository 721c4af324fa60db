"""How one member's training went: a row of the leaderboard."""

import traceback
from dataclasses import asdict, dataclass
from typing import Any, Literal

from automl_forest.contract.errors import cause
from automl_forest.contract.recipe import Member
from automl_forest.training.job import Job

Status = Literal["ok", "dropped", "unfinished", "failed"]


@dataclass(frozen=True)
class Outcome:
    """A member that was scored (``ok``), pruned (``dropped``), cut off by the end (``unfinished``), or that failed."""

    member: Member
    depth: int
    status: Status
    seconds: float
    score: float | None = None
    cause: str = ""
    traceback: str = ""
    ignored_weights: bool = False

    @classmethod
    def scored(cls, job: Job, score: float) -> "Outcome":
        ignored_weights = any(output.ignored_weights for output in job.outputs)
        return cls(job.member, job.depth, "ok", job.seconds_spent, score, ignored_weights=ignored_weights)

    @classmethod
    def failed(cls, member: Member, depth: int, seconds: float, error: BaseException) -> "Outcome":
        trace = "".join(traceback.format_exception(error))
        return cls(member, depth, "failed", seconds, cause=cause(error), traceback=trace)

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> "Outcome":
        member = Member(row["learner"], row["params"], row["stages"], row["max_rows"], row["seed"])
        return cls(
            member,
            row["layer"] - 1,
            row["status"],
            row["seconds"],
            row["score"],
            row["cause"],
            row.get("traceback", ""),
        )

    @property
    def key(self) -> str:
        return self.member.key_at(self.depth)

    def row(self) -> dict[str, Any]:
        """As plain JSON."""
        return {
            "key": self.key,
            "layer": self.depth + 1,
            **asdict(self.member),
            "status": self.status,
            "score": self.score,
            "seconds": self.seconds,
            "cause": self.cause,
            "traceback": self.traceback,
        }
