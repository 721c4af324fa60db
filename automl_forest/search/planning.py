"""Policy: fits a proposal to the time and the memory that are left."""

import math
from dataclasses import replace

from automl_forest.contract.recipe import Member
from automl_forest.search.budget import Budget
from automl_forest.search.costs import Costs
from automl_forest.search.records import Attempt, Proposal
from automl_forest.search.state import State
from automl_forest.training.job import Job
from automl_forest.training.needs import fit_bytes, rows_within
from automl_forest.training.trainer import Trainer


class Planner:
    """Decides whether there is room for a member, on how many rows it trains, and how long its fits may take."""

    def __init__(self, trainer: Trainer, budget: Budget, costs: Costs) -> None:
        self._trainer, self._budget, self._costs = trainer, budget, costs
        self._scheduler, self._settings = trainer.scheduler, budget.settings

    @property
    def slots(self) -> int:
        """How many fits can run at once, by cores and by memory."""
        problem = self._costs.problem
        return self._scheduler.slots_for(fit_bytes(problem, problem.n_rows))

    def has_room(self, state: State) -> bool:
        if not self._budget.allows_another(state.n_started):
            return False
        if not self._budget.is_timed:
            return len(state.running) < self._budget.window(state.n_started)
        slots = self.slots
        wanted_tasks = slots + self._settings.queued_tasks + int(self._settings.queued_per_slot * slots)
        return (
            self._scheduler.n_unfinished < wanted_tasks and len(state.running) < self._settings.members_per_slot * slots
        )

    def attempt(self, proposal: Proposal, state: State) -> Attempt | None:
        """None if the member has been tried, has been given up, or cannot be afforded."""
        member, depth, settings = proposal.member, proposal.depth, self._settings
        if depth >= len(state.pools) or state.strikes[member.learner] >= settings.most_failures:
            return None
        if proposal.error:
            job = Job(member, depth)
            job.error = proposal.error
            return Attempt(proposal, job, 0.0, state.best)
        working = {name: each for name, each in member.stages.items() if state.strikes[name] < settings.most_failures}
        member = replace(member, stages=working)
        if member.key_at(depth) in state.tried:
            return None
        pool, spare = state.pools[depth], self._spare_seconds(state)
        if pool.is_residual and self._trainer.registry.learner(member.learner).regressor is None:
            return None
        effort = settings.residual_cost if pool.is_residual else 1.0
        sized = member if proposal.is_last_resort else self._sized(member, effort, spare, proposal.may_sample)
        if sized is None or sized.key_at(depth) in state.tried:
            return None
        expected = effort * self._costs.of(sized)
        job = Job(sized, depth, pool.input.meta_features if pool.input else None, on_probation=True)
        if self._budget.is_timed:
            job.fit_seconds = self._fit_seconds(expected, spare)
            job.timeout = self._timeout(job.fit_seconds)
            expected = min(expected, job.fit_seconds)
        return Attempt(replace(proposal, member=member), job, expected, state.best)

    def seconds_for_other_folds(self, attempt: Attempt, state: State) -> float | None:
        """After a member's first fold, what each of its other fits may take, or None if that is too little."""
        job, settings = attempt.job, self._settings
        assert job.fit_seconds is not None
        if job.n_fits == 1:
            return job.fit_seconds
        ahead = [other for other in state.running if not (other.job.on_probation or other.is_over)]
        spare = self._seconds_after(ahead, state) / self._n_waves_after_first()
        first_fold = job.outputs[0]
        # A learner that trains in steps can be cut short; any other needs all of its time.
        least = first_fold.seconds * (settings.shortest_cut if first_fold.steps else settings.usable_time)
        is_only_hope = not state.pools[0].candidates and all(
            each is attempt or each.job.error for each in state.running
        )
        if spare < least and not is_only_hope:
            return None
        return max(settings.shortest_fit, min(job.fit_seconds, spare))

    def audit_limits(self) -> tuple[float | None, float]:
        """What each of an audit's fits should take, and when it is killed."""
        if not self._budget.is_timed:
            return None, math.inf
        return self._costs.fit_share, self._timeout(self._costs.fit_share)

    def _fit_seconds(self, expected: float, spare: float) -> float:
        """Its share of the time or, for a costly member, somewhat more; never more than can be spared."""
        share = self._costs.fit_share
        wanted = max(share, self._settings.most_overrun * min(expected, share))
        return max(self._settings.shortest_fit, min(wanted, spare))

    def _timeout(self, fit_seconds: float) -> float:
        settings = self._settings
        return settings.timeout_grace + max(settings.timeout_share * (self._budget.seconds or 0), 2 * fit_seconds)

    def _sized(self, member: Member, effort: float, spare_seconds: float, may_sample: bool) -> Member | None:
        """The member on as many rows as the time allows and one machine's whole memory holds, if that is enough."""
        costs, settings, n_rows = self._costs, self._settings, self._costs.problem.n_rows
        by_time = math.inf
        if self._budget.is_timed:
            seconds = min(settings.sampled_beyond * costs.fit_share, spare_seconds)
            by_time = n_rows * (seconds - costs.of_stages(member)) / (effort * costs.of_learner(member))
        if by_time < n_rows:
            # A small sample of a modest table would only repeat, badly, what other members know.
            enough = max(settings.fewest_sampled_rows, min(n_rows / 2, settings.ample_sampled_rows))
            if not may_sample or by_time < enough:
                return None
        by_memory = max(settings.fewest_sampled_rows, rows_within(costs.problem, self._scheduler.largest_memory))
        max_rows = min(by_time, by_memory)
        return member if max_rows >= n_rows else replace(member, max_rows=int(max_rows))

    def _spare_seconds(self, state: State) -> float:
        """What each fit of one more member may take, after those under way have had their time."""
        if not self._budget.is_timed:
            return math.inf
        ahead = [attempt for attempt in state.running if not attempt.is_over]
        return self._seconds_after(ahead, state) / (1 + self._n_waves_after_first())

    def _seconds_after(self, attempts: list[Attempt], state: State) -> float:
        owed = sum(attempt.seconds_to_go for attempt in attempts) / self.slots
        return self._settings.usable_time * (self._budget.seconds_to_train(state.blend_seconds) - owed)

    def _n_waves_after_first(self) -> int:
        """A member's first fold runs alone, then its other folds side by side, and then its refits."""
        n_other_folds = len(self._trainer.data.plan.folds) - 1
        return math.ceil(n_other_folds / self.slots) + math.ceil(self._trainer.refits / self.slots)
