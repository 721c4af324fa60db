"""The search loop: starts what the policies choose, and writes what comes of it into the state."""

import math
from collections import deque
from dataclasses import dataclass, field
from functools import partial

from automl_forest.contract.errors import MetricError, cause
from automl_forest.ensemble.depth import Audit
from automl_forest.ensemble.log import Log
from automl_forest.ensemble.outcome import Outcome
from automl_forest.ensemble.stack import Stack
from automl_forest.runtime.scheduler import Task
from automl_forest.runtime.signals import calling_on_ctrl_c
from automl_forest.search import layers
from automl_forest.search.blending import Blender
from automl_forest.search.budget import Budget
from automl_forest.search.failures import Failures, culprit
from automl_forest.search.judging import Dropped, Judge, Unfinished
from automl_forest.search.planning import Planner
from automl_forest.search.proposers import Proposer
from automl_forest.search.records import HOPELESS, Attempt, Record
from automl_forest.search.state import State
from automl_forest.training.trainer import Trainer

Work = Attempt | Task | Audit
"""A member, a blend or an audit that is under way."""


@dataclass
class Search:
    """The one writer of a search's state.

    A timed search takes in each piece of work as it ends. A counted one takes them in the order of its agenda and
    decides only then, so that its result does not depend on what ends first.
    """

    state: State
    budget: Budget
    trainer: Trainer
    proposer: Proposer
    planner: Planner
    judge: Judge
    blender: Blender
    log: Log
    _agenda: deque[Work] = field(default_factory=deque)
    _blending: Task | None = None
    _next_blend_at: float = 0.0
    _audit: Audit | None = None
    _failures: Failures = field(default_factory=Failures)
    _is_out_of_proposals: bool = False
    """Until something is learned, asking for more would be in vain."""
    _is_interrupted: bool = False

    def run(self) -> Stack:
        """The best cascade that the budget allows. After Ctrl-C, or if the user's metric fails, the best so far."""
        try:
            with calling_on_ctrl_c(self._interrupt):
                while self._seconds_left() > 0 and not self._is_interrupted and not self._obeys_stop() and self._step():
                    pass
            if self._is_interrupted:
                raise KeyboardInterrupt
        except (KeyboardInterrupt, MetricError) as error:
            if not self.state.pools[0].candidates:
                raise
            self.log.note(f"The search stopped early ({_reason(error)}); this is the best model so far.", warn=True)
        self._stop_members()
        for member in self.proposer.required_but_not_started():
            self.log.note(f"Your start {member} is not in the model: the search ended first.", warn=True)
        if not self.state.pools[0].candidates:
            raise self._failures.reason_for_no_model(self.budget.seconds)
        for name, failure in self._failures.of_those_that_never_worked(self.state).items():
            is_fault = not isinstance(failure, TimeoutError)  # A timeout may only mean that the limit was short.
            self.log.note(f"{name} failed ({_reason(failure)}); the leaderboard has the traceback.", warn=is_fault)
        return self._last_blend().without_unused()

    def _step(self) -> bool:
        """Start what there is room for, take in what has ended, and say whether anything was under way."""
        self._start_members()
        if self._is_blend_due():
            self._start_blend()
        if not self._agenda:
            return False
        scheduler = self.trainer.scheduler
        has_more_to_do = self._finished_work() or self._wants_member()
        scheduler.wait(scheduler.executor.now() + (0 if has_more_to_do else self._seconds_left()))
        self.trainer.advance()
        if self._audit and self._audit in self._agenda:
            self._audit.advance()
        for attempt in self.state.running:
            if attempt.job.on_probation and attempt.job.outputs and not attempt.job.error:
                self._review_first_fold(attempt)
        for work in self._finished_work():
            self._take_in(work)
        return True

    def _finished_work(self) -> list[Work]:
        eligible = self._agenda if self.budget.is_timed else [self._agenda[0]]
        return [work for work in eligible if work.is_over]

    def _take_in(self, work: Work) -> None:
        self._agenda.remove(work)
        self._is_out_of_proposals = False
        if isinstance(work, Attempt):
            self._settle(work)
        elif isinstance(work, Audit):
            self._end_audit(work)
        else:
            self._end_blend(work)

    # Members

    def _start_members(self) -> None:
        """A timed search starts only a few at a time, since drawing many would hold up all else."""
        most = self.budget.settings.members_per_step if self.budget.is_timed else math.inf
        n_started = 0
        while n_started < most and self._wants_member():
            if layers.is_time_for_another(self.state, self.budget):
                self._open_layer()
            if not self._start_member():
                # Where the layers that there are have nothing left to try, another need not wait for its time.
                self._is_out_of_proposals = bool(self._agenda) or not self._open_layer()
            n_started += 1
        self._run_ahead()

    def _wants_member(self) -> bool:
        return not self._is_out_of_proposals and not self._awaits_blend() and self.planner.has_room(self.state)

    def _awaits_blend(self) -> bool:
        """A counted search's next member waits for it, while the rest of its window is at work.

        So does the first member of a resumed search, which needs to know what has been useful.
        """
        if self.budget.is_timed and self.state.n_started:
            return False
        return self._blending is not None or self._is_blend_due()

    def _start_member(self) -> bool:
        for proposal in self.proposer.proposals(self.state):
            if attempt := self.planner.attempt(proposal, self.state):
                if not attempt.job.error:
                    self.trainer.start(attempt.job)
                self.state.start(attempt)
                self._agenda.append(attempt)
                return True
        return False

    def _run_ahead(self) -> None:
        """Give idle workers the later folds of members that may yet be dropped."""
        n_slots = self.planner.slots
        for attempt in self.state.running:
            if self.trainer.scheduler.n_unfinished >= n_slots:
                return
            job = attempt.job
            may_hang = self.budget.is_timed and not self.state.n_settled[job.member.learner]
            if job.on_probation and not job.is_over and not may_hang:
                self.trainer.submit_fits(job, job.n_scoring_fits)

    def _review_first_fold(self, attempt: Attempt) -> None:
        job = attempt.job
        if self.budget.is_timed:
            self._is_out_of_proposals = False
            if job.has_run_ahead:  # Dropping it now would save nothing.
                return self.trainer.end_probation(job)
        if self.judge.is_hopeless(attempt, self.state):
            return self.trainer.drop(job, Dropped(HOPELESS))
        if self.budget.is_timed:
            job.fit_seconds = self.planner.seconds_for_other_folds(attempt, self.state)
            if job.fit_seconds is None:
                return self.trainer.drop(job, Dropped("too slow for the time left"))
        self.trainer.end_probation(job)

    def _settle(self, attempt: Attempt) -> None:
        job, proposal, state = attempt.job, attempt.proposal, self.state
        verdict = self.judge.verdict(attempt, state)
        self.judge.costs.observe(job)
        self._failures.hear(verdict)
        most_failures = self.budget.settings.most_failures
        if verdict.error is None:
            state.credit(job.member, most_failures)
        elif verdict.outcome.status == "failed":
            name, error = culprit(job.member, verdict.error)
            state.strike(name, most_failures if isinstance(error, TimeoutError) else 1)
        if proposal.is_required and verdict.error:
            self.log.note(f"Your start {job.member} is not in the model ({_reason(verdict.error)}).", warn=True)
        parent_key = proposal.parent.key_at(0) if proposal.parent else None
        worth = self.judge.worth(job, verdict, state)
        record = Record(verdict.outcome, verdict.gain, self.proposer.choices_of(proposal), parent_key, worth)
        state.settle(attempt, record, verdict.candidate)

    # Blends

    def _is_blend_due(self) -> bool:
        if self._blending or not self.state.n_unblended:
            return False
        if not self.state.running:
            return True
        if self.budget.is_timed:
            return self.budget.elapsed() >= self._next_blend_at
        return self.state.n_settled_since_blend >= self.budget.window(self.state.n_started) // 2

    def _start_blend(self) -> None:
        judges_top = self.state.has_unproven_layer and self._audit not in self._agenda
        blend = partial(self.blender.blend, self.state.begin_blend(), judges_top)
        self._blending = self.trainer.scheduler.submit_locally(blend)
        self._agenda.appendleft(self._blending)

    def _end_blend(self, task: Task) -> None:
        state, budget = self.state, self.budget
        self._blending = None
        state.adopt(task.outcome(), task.seconds)
        self._next_blend_at = budget.elapsed() + budget.settings.blend_interval * task.seconds
        if self._audit not in self._agenda and layers.is_ready_for_audit(state, budget):
            self._begin_audit()

    # Upper layers

    def _open_layer(self) -> bool:
        state = self.state
        layer_input = layers.input_of_next_layer(state, self.budget, self.proposer.space, self.trainer.data)
        if layer_input and state.best:
            self.proposer.add_starts_above(state.best, layer_input.is_residual)
            state.open_layer(layer_input)
        return layer_input is not None

    def _begin_audit(self) -> None:
        assert self.state.blend is not None
        self._audit = self._audit or Audit(self.trainer, self.judge.scorer)
        self._audit.begin(self.state.blend.levels[-1], *self.planner.audit_limits())
        self._agenda.append(self._audit)

    def _end_audit(self, audit: Audit) -> None:
        if audit.is_confirmed:
            return self.state.prove_layer()
        layer = self.state.n_proven + 1
        if audit.error:
            self.log.member(Outcome.failed(audit.leader, self.state.n_proven, 0.0, audit.error))
            self.log.note(f"Layer {layer} was left out, since its audit could not be run: {audit.error}", warn=True)
        else:
            self.log.say("note", f"Layer {layer} was not confirmed on unseen rows.")
        self.state.close_layer()
        for attempt in self.state.running:
            if self.budget.is_timed and attempt.job.depth >= self.state.n_proven and not attempt.is_over:
                self.trainer.drop(attempt.job, Dropped("its layer was closed"))

    # The end

    def _seconds_left(self) -> float:
        return self.budget.seconds_to_train(self.state.blend_seconds)

    def _obeys_stop(self) -> bool:
        """An observer may stop the search as soon as there is a member to return."""
        if self.log.is_told_to_stop and self.state.pools[0].candidates:
            self.log.note("An observer stopped the search; this is the best model so far.")
            return True
        return False

    def _interrupt(self) -> None:
        self._is_interrupted = True

    def _stop_members(self) -> None:
        """Stop the workers, and put every member on record."""
        self.trainer.advance()
        self.trainer.scheduler.cancel_all()
        for attempt in list(self.state.running):
            if not attempt.is_over:
                self.trainer.drop(attempt.job, Unfinished("the search ended first"))
            self._settle(attempt)

    def _last_blend(self) -> Stack:
        """Of all the candidates if the time allows, and otherwise the latest blend or the best member alone."""
        state, scheduler = self.state, self.trainer.scheduler
        if state.n_unblended:
            self._blending = scheduler.submit_locally(
                partial(self.blender.blend, state.begin_blend(), judges_top=False)
            )
        elif self._blending is None and state.best:
            return state.best
        try:
            if self._blending and scheduler.wait_for(self._blending, self.budget.seconds_to_blend()):
                state.adopt(self._blending.outcome(), self._blending.seconds)
                assert state.best is not None
                return state.best
            self.log.note("The last blend was not finished; the model is an earlier one, or the best member alone.")
        except (KeyboardInterrupt, MetricError) as error:
            self.log.note(f"The last blend failed ({_reason(error)}); the model is an earlier one.", warn=True)
        return self.blender.best_without_blending(state.best, state.pools[0])


def _reason(error: BaseException) -> str:
    return cause(error).rstrip(": .")
