"""All that a search knows. While it runs, its loop alone writes this; policies read, and listeners hear."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from automl_forest.contract.recipe import Member
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.stack import Stack
from automl_forest.ensemble.stacking import LayerInput
from automl_forest.search.records import Attempt, Record


@dataclass(frozen=True)
class Pool:
    """The candidates of one layer, and what they read. An upper layer's input stays, while the pool below may grow."""

    candidates: tuple[Candidate, ...] = ()
    input: LayerInput | None = None

    @property
    def is_residual(self) -> bool:
        return self.input is not None and self.input.is_residual


@dataclass(frozen=True)
class Blend:
    """The pools of one moment, blended."""

    levels: Sequence[Stack]
    forgotten: Sequence[Candidate] = ()
    """The weakest of those that no longer matter."""
    top_stands_out: bool = False
    """Whether an unproven layer gains more than chance would."""
    top_is_modest: bool = False
    """Whether it gains, but so little that it counts without an audit."""


class Listener(Protocol):
    """Hears a search's progress. Nothing that it keeps is read back."""

    def member_settled(self, state: "State", record: Record, candidate: Candidate | None) -> None:
        """``candidate`` is given if the member joined a pool."""

    def ensemble_changed(self, state: "State") -> None:
        """There is a new blend, or a layer has been proven or closed."""


@dataclass
class State:
    """What has been tried, what is under way, and the candidates that came of it."""

    max_layers: int
    listeners: Sequence[Listener] = ()
    records: list[Record] = field(default_factory=list)
    running: list[Attempt] = field(default_factory=list)
    n_started: int = 0
    """Of those that count towards ``n_trials``."""
    tried: set[str] = field(default_factory=set)
    """The keys of the members that need not be started again."""
    tried_names: set[str] = field(default_factory=set)
    """The learners and stages of those members."""
    n_settled: Counter[str] = field(default_factory=Counter)
    """By learner."""
    n_settled_at: Counter[int] = field(default_factory=Counter)
    """By depth."""
    n_scored_trials: int = 0
    strikes: Counter[str] = field(default_factory=Counter)
    """Failures since the last success, by learner or stage."""
    pools: list[Pool] = field(default_factory=lambda: [Pool()])
    n_proven: int = 1
    """The layers that have earned their place. One more may be open."""
    n_unblended: int = 0
    n_settled_since_blend: int = 0
    blend: Blend | None = None
    blend_seconds: float = 0.0
    """What the latest blend took."""
    reference: Stack | None = None
    """The best blend when the trials began. A trial's worth is measured against it, so that all are comparable."""

    @property
    def best(self) -> Stack | None:
        if self.blend is None:
            return None
        n_layers = len(self.pools) if self.blend.top_is_modest else self.n_proven
        return self.blend.levels[:n_layers][-1]

    @property
    def has_unproven_layer(self) -> bool:
        return len(self.pools) > self.n_proven

    def start(self, attempt: Attempt) -> None:
        self.running.append(attempt)
        if attempt.proposal.is_counted:
            self.n_started += 1
        if attempt.proposal.is_trial and self.reference is None:
            self.reference = self.best
        for member in (attempt.proposal.member, attempt.job.member):  # They differ if it got a sample of the rows.
            self._mark_tried(member, attempt.job.depth)

    def settle(self, attempt: Attempt, record: Record, candidate: Candidate | None) -> None:
        self.running.remove(attempt)
        self.n_settled_since_blend += 1
        self.remember(record, candidate)
        for listener in self.listeners:
            listener.member_settled(self, record, candidate)

    def remember(self, record: Record, candidate: Candidate | None) -> None:
        """Enter a member, of this call or of an earlier one."""
        outcome = record.outcome
        self.records.append(record)
        self.n_settled[outcome.member.learner] += 1
        self.n_settled_at[outcome.depth] += 1
        if record.parent_key is not None and record.gain is not None:
            self.n_scored_trials += 1
        if record.is_final:
            self._mark_tried(outcome.member, outcome.depth)
        if candidate:
            pool = self.pools[candidate.depth]
            self.pools[candidate.depth] = Pool((*pool.candidates, candidate), pool.input)
            self.n_unblended += 1

    def strike(self, name: str, n_strikes: int) -> None:
        self.strikes[name] += n_strikes

    def credit(self, member: Member, n_strikes: int) -> None:
        for name in (member.learner, *member.stages):
            self.strikes[name] = -n_strikes

    def begin_blend(self) -> list[Pool]:
        """The pools as they are now."""
        self.n_unblended = self.n_settled_since_blend = 0
        return list(self.pools)

    def adopt(self, blend: Blend, seconds: float) -> None:
        self.blend, self.blend_seconds = blend, seconds
        self.pools = [
            Pool(tuple(each for each in pool.candidates if each not in blend.forgotten), pool.input)
            for pool in self.pools
        ]
        self._tell_listeners()

    def open_layer(self, layer_input: LayerInput) -> None:
        self.pools.append(Pool(input=layer_input))

    def restore_depth(self, n_proven: int) -> None:
        self.n_proven = max(1, n_proven)

    def prove_layer(self) -> None:
        self.n_proven += 1
        self._tell_listeners()

    def close_layer(self) -> None:
        """Give up the unproven layer, and open no other."""
        del self.pools[self.n_proven :]
        self.max_layers = self.n_proven
        self._tell_listeners()

    def _mark_tried(self, member: Member, depth: int) -> None:
        self.tried.add(member.key_at(depth))
        self.tried_names |= {member.learner, *member.stages}

    def _tell_listeners(self) -> None:
        for listener in self.listeners:
            listener.ensemble_changed(self)
