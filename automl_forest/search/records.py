"""The typed records that a search's state is made of: a member as proposed, under way, and settled."""

from dataclasses import dataclass, field
from typing import Any

from optuna.distributions import BaseDistribution

from automl_forest.contract.recipe import Member
from automl_forest.ensemble.outcome import Outcome
from automl_forest.ensemble.stack import Stack
from automl_forest.training.job import Job

HOPELESS = "hopeless after one fold"


@dataclass(frozen=True)
class RunSetup:
    """What a later call must share with an earlier one to reuse its work."""

    seed: int
    folds: tuple[int, int] | None
    """Into how many parts the rows are cut, and how many are held out."""


@dataclass(frozen=True)
class Choices:
    """A member in Optuna's terms."""

    params: dict[str, Any] = field(default_factory=dict)
    distributions: dict[str, BaseDistribution] = field(default_factory=dict)


@dataclass(frozen=True)
class Proposal:
    """A member that is worth trying, if it is new and can be afforded."""

    member: Member
    depth: int = 0
    parent: Member | None = None
    """The member that it varies, if it is a trial. A start has none."""
    choices: Choices | None = None
    """What the trial drew."""
    error: Exception | None = None
    """What its plugin's space raised, in which case it only goes on record."""
    may_sample: bool = True
    """Whether it is still worth trying if there is time for only a sample of the rows."""
    is_favourite: bool = False
    """Whether it is a start that no trial may overtake."""
    is_last_resort: bool = False
    """Whether it runs whatever it is expected to cost."""
    is_counted: bool = True
    """Whether it is one of ``n_trials``."""
    is_drawn: bool = False
    """Whether chance had a part in it, so that a gain may be luck."""

    @property
    def is_trial(self) -> bool:
        return self.parent is not None


@dataclass(frozen=True, eq=False)
class Attempt:
    """A member that is being trained."""

    proposal: Proposal
    job: Job
    expected_seconds: float
    """Of each fit."""
    best_at_start: Stack | None
    """A counted search prunes against this, since the best of a later moment would depend on timing."""

    @property
    def is_over(self) -> bool:
        return self.job.is_over

    @property
    def seconds_to_go(self) -> float:
        job = self.job
        per_fit = job.seconds_spent / len(job.outputs) if job.outputs else self.expected_seconds
        return per_fit * (job.n_fits - len(job.outputs) - 0.5)  # One is taken to be half done.


@dataclass(frozen=True)
class Record:
    """A member that is over."""

    outcome: Outcome
    gain: float | None
    """The percentage by which it lowered the blend's loss, if it finished."""
    choices: Choices
    parent_key: str | None = None
    worth: float | None = None
    """What the sampler hears: its gain over a blend that no longer changes, for its cost."""

    @property
    def is_final(self) -> bool:
        """Whether the member lost or won on its merits, and not for a limit or a fault that a later call may lack."""
        return self.outcome.status == "ok" or self.outcome.cause == HOPELESS
