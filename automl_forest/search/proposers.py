"""Policy: what to try next. Starts go first; once every plugin has had a try, Optuna's trials take over."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from operator import attrgetter, itemgetter

from automl_forest.contract.recipe import Member
from automl_forest.contract.specs import Params, Start
from automl_forest.ensemble.depth import leaders
from automl_forest.ensemble.stack import Stack
from automl_forest.search.budget import Budget
from automl_forest.search.costs import Costs
from automl_forest.search.layers import n_layers_for_trials
from automl_forest.search.pruning import has_enough_members
from automl_forest.search.records import Choices, Proposal
from automl_forest.search.sizing import sized_to_time
from automl_forest.search.space import SearchSpace
from automl_forest.search.state import State
from automl_forest.search.trials import Parent, Trials


class Proposer:
    """Offers members in order of preference. Each start is offered once."""

    def __init__(
        self, space: SearchSpace, costs: Costs, budget: Budget, trials: Trials, first: Iterable[Proposal] = ()
    ) -> None:
        self.space, self._costs, self._budget, self._trials = space, costs, budget, trials
        self._settings = budget.settings
        self._offered = space.registry.starts(space.learners, costs.problem)
        portfolio = self._portfolio()
        self._cheapest = min((start.member for start in portfolio), key=costs.of, default=Member(space.learners[0]))
        self._starts = deque([*first, *portfolio])
        self._learners_to_try = deque(space.learners)
        self._stages_to_try = deque(self._stage_starts())

    def add_starts_above(self, stack: Stack, is_residual: bool) -> None:
        """For a new layer: the plugins' starts for one, or else the leaders below, without their own stages."""
        starts = [start for start in self._offered if start.residual and is_residual]
        members = [self._member_of(start) for start in starts] or [
            self.space.member(leader.learner, leader.params, {}) for leader in leaders(stack)
        ]
        self._starts.extendleft(Proposal(member, len(stack.levels), is_favourite=True) for member in reversed(members))

    def choices_of(self, proposal: Proposal) -> Choices:
        return proposal.choices or self._trials.choices_of(proposal.member)

    def proposals(self, state: State) -> Iterator[Proposal]:
        """Take no more than are needed: drawing one uses it up."""
        sources = [self._next_starts(), chain(self._first_tries(state), self._next_trials(state))]
        for source in sources if self._is_turn_of_starts(state) else reversed(sources):
            yield from source
        if not state.running and not state.n_started and not state.pools[0].candidates:
            member = self.space.member(self._cheapest.learner, self._cheapest.params, {})
            if self._costs.problem.n_rows > self._settings.fewest_sampled_rows:
                member = replace(member, max_rows=self._settings.fewest_sampled_rows)
            yield Proposal(member, is_last_resort=True)

    def _portfolio(self) -> list[Proposal]:
        """Every learner's starts, the most promise for the cost first."""
        costs = self._costs
        ranked: list[tuple[float, Proposal]] = []
        for start in self._offered:
            if not start.residual:
                member = sized_to_time(self._member_of(start), self.space.registry, costs.problem, self._settings)
                proposal = Proposal(member, is_favourite=start.promise >= self._settings.favourite_promise)
                ranked.append((start.promise / costs.relative(member), proposal))
        starts = [proposal for _, proposal in sorted(ranked, key=itemgetter(0), reverse=True)]
        # A quick one goes first, so that there soon is a model to return.
        quick = [start for start in starts if costs.is_quick(start.member)][:1]
        return quick + [start for start in starts if start not in quick]

    def _member_of(self, start: Start) -> Member:
        assert start.learner
        stages: dict[str, Params] = {name: {} for name in start.stages if name in self.space.stages}
        return self.space.member(start.learner, start.params, stages)

    def _stage_starts(self) -> list[tuple[str, Params]]:
        problem, registry = self._costs.problem, self.space.registry
        starts = [(name, start) for name in self.space.stages for start in registry.stage(name).portfolio(problem)]
        return [(name, start.params) for name, start in sorted(starts, key=lambda pair: -pair[1].promise)]

    def _is_turn_of_starts(self, state: State) -> bool:
        """Trials follow what works on this table, so they need not wait until the whole portfolio has run."""
        settings = self._settings
        is_opening = (
            self._budget.share_used(state.n_started) < settings.opening_share
            or not has_enough_members(state.pools[0], settings)
            or any(start.is_favourite for start in self._starts)
        )
        return is_opening or state.n_started % (settings.trials_per_start + 1) == 0

    def _next_starts(self) -> Iterator[Proposal]:
        while self._starts:
            yield self._starts.popleft()

    def _first_tries(self, state: State) -> Iterator[Proposal]:
        """Before any member is varied, each learner gets a try, and so does each stage, under the best member."""
        while self._learners_to_try:
            name = self._learners_to_try.popleft()
            if name not in state.tried_names:
                yield self._take_start_of(name) or self._trials.propose_learner(name)
        while self._stages_to_try and (parents := self._parents(state)):
            name, params = self._stages_to_try.popleft()
            if params or name not in state.tried_names:
                parent = max(parents, key=attrgetter("weight")).member
                member = self.space.member(parent.learner, parent.params, {**parent.stages, name: params})
                yield Proposal(member, parent=parent, may_sample=bool(parent.max_rows), is_drawn=True)

    def _take_start_of(self, learner: str) -> Proposal | None:
        for start in self._starts:
            if start.member.learner == learner:
                self._starts.remove(start)
                return start
        return None

    def _next_trials(self, state: State) -> Iterator[Proposal]:
        may_hang = self._learners_that_may_hang(state)
        parents = self._parents(state) or [Parent(Member(name)) for name in self.space.learners if name not in may_hang]
        settings, n_layers = self._settings, n_layers_for_trials(state, self._settings)
        n_draws = settings.most_draws if state.running else settings.most_draws * settings.last_draws
        for draw in range(n_draws if parents else 0):
            # If what the sampler favours is all known or too costly, chance is the way out.
            proposal = self._trials.propose(state.records, parents, n_layers, explores=draw >= settings.most_draws / 2)
            if proposal.member.learner not in may_hang:
                # On fewer rows than its parent had, it would have little to add.
                parent_was_sampled = bool(proposal.parent and proposal.parent.max_rows)
                yield replace(proposal, may_sample=parent_was_sampled or state.best is None)

    def _parents(self, state: State) -> list[Parent]:
        """The members of the best blend, weighted by their share of it for their cost."""
        if state.best is None:
            return []
        shares = state.best.shares()
        return [
            Parent(each.member, each.depth, shares[each.key], shares[each.key] / self._costs.relative(each.member))
            for level in state.best.levels
            for each in level.candidates
            if shares[each.key]
        ]

    def _learners_that_may_hang(self, state: State) -> set[str]:
        """Those that are running and have never given a result. They may hang, so they get no more workers."""
        if not self._budget.is_timed:
            return set()
        running = {attempt.job.member.learner for attempt in state.running}
        answered = {attempt.job.member.learner for attempt in state.running if attempt.job.outputs}
        return {name for name in running - answered if not state.n_settled[name]}
