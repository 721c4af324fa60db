"""What the search may try on this table, and what each choice would cost."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member
from automl_forest.contract.specs import Component, Params, Problem
from automl_forest.search.budget import MEMBER_SHARE, Budget
from automl_forest.training.stages import is_supervised
from automl_forest.training.trainer import Job, Trainer

BYTES_PER_CELL = 40
WORKER_BYTES = 300 * 2**20
STAGE_WIDTH = 16
"""About how many features a stage adds."""
FEWEST_SAMPLED_ROWS = 2_000
FAVOURITE = 0.5
OVERHEAD_SECONDS, OVERHEAD_SHARE = 0.25, 0.1
"""Added to the cost of a fold when ranking, the share being of a fold's time, so that being cheap is not everything."""


class Menu:
    def __init__(self, trainer: Trainer, budget: Budget, learners: list[str] | None, stages: list[str] | None) -> None:
        self._trainer, self._budget, self.registry = trainer, budget, trainer.registry
        registry, data = trainer.registry, trainer.data
        self.n_units = len(data.plan.folds) + trainer.refits
        self.unit_seconds = budget.work * MEMBER_SHARE / self.n_units
        self.problem = problem = replace(data.problem, seconds=None if budget.seconds is None else self.unit_seconds)
        # What the user names is tried even where its plugin would advise against it.
        offered = learners or [
            name for name in registry.names("learner") if not registry.learner(name).unsuitable(problem)
        ]
        self.learners = [name for name in dict.fromkeys(offered) if registry.learner(name).builder(problem.task)]
        if not self.learners or learners == []:
            raise AutoForestError(f"None of the learners can do a {problem.task} task.")
        self._automatic = registry.automatic_stages(problem)
        suitable = [name for name in registry.names("stage") if not registry.stage(name).unsuitable(problem)]
        self.stages = [name for name in (suitable if stages is None else stages) if name not in self._automatic]
        self._ratios: dict[str, list[float]] = defaultdict(list)
        self.favourites: set[str] = set()
        """The keys of the starts with so much promise that no trial may take their time."""

    def member(self, learner: str, params: Params, stages: dict[str, Params]) -> Member:
        return Member(
            learner,
            dict(params),
            {name: {} for name in self._automatic} | {name: dict(each) for name, each in stages.items()},
        )

    def portfolio(self) -> list[Member]:
        """Every plugin's starting configurations, with the most promise for the cost first."""
        ranked: dict[str, tuple[float, Member]] = {}
        for name in self.learners:
            for start in self.registry.learner(name).portfolio(self.problem):
                member = self.member(name, start.params, {stage: {} for stage in start.stages if stage in self.stages})
                ranked.setdefault(member.key_at(0), (self.appeal(member, start.promise), member))
                if start.promise >= FAVOURITE:
                    self.favourites.add(member.key_at(0))
        members = [member for _, member in sorted(ranked.values(), key=lambda pair: -pair[0])]
        # A quick one goes first, so that there soon is a model to return.
        quick = [member for member in members if self.is_quick(member)][:1]
        return quick + [member for member in members if member not in quick]

    def offers(self, member: Member) -> bool:
        """A resumed search may hold members whose learner or stages it is not to try."""
        return member.learner in self.learners and set(member.stages) <= {*self.stages, *self._automatic}

    def is_quick(self, member: Member) -> bool:
        return self.cost(member) < 0.1 * self.unit_seconds

    def appeal(self, member: Member, promise: float) -> float:
        """Its promise for its cost."""
        return promise / (OVERHEAD_SECONDS + OVERHEAD_SHARE * self.unit_seconds + self.cost(member))

    def cost(self, member: Member) -> float:
        """Seconds per fold, with the stages that are not yet paid for."""
        ratios = self._ratios[member.learner]
        correction = float(np.median(ratios)) if ratios else 1.0
        return correction * self._claimed_cost(member) + self._stage_cost(member)

    def observe(self, job: Job) -> None:
        """Correct a learner's claims by what its units took."""
        if job.outputs and self._budget.seconds is not None:
            self._ratios[job.member.learner].append(
                job.seconds_spent / len(job.outputs) / self._claimed_cost(job.member)
            )

    def shrunk(self, member: Member, seconds: float) -> Member | None:
        """The member on as many rows as this time per fold and its memory share allow, if that is enough."""
        problem, stage_cost = self.problem, self._stage_cost(member)
        room = max(0.0, self._budget.memory / self._budget.slots - WORKER_BYTES)
        by_memory = room / BYTES_PER_CELL / (problem.n_features + problem.n_outputs)
        by_time = problem.n_rows * (seconds - stage_cost) / (self.cost(member) - stage_cost)
        n_rows = min(max(by_memory, FEWEST_SAMPLED_ROWS), by_time)
        if n_rows >= problem.n_rows:
            return member
        # A small sample of a modest table would only repeat, badly, what other members know.
        enough = max(FEWEST_SAMPLED_ROWS, min(problem.n_rows / 2, 20_000))
        return replace(member, max_rows=int(n_rows)) if by_time >= enough else None

    def last_resort(self, member: Member) -> Member:
        """The member made as cheap as can be, for when nothing else fits."""
        return replace(self.member(member.learner, member.params, {}), max_rows=FEWEST_SAMPLED_ROWS)

    def _claimed_cost(self, member: Member) -> float:
        n_added = STAGE_WIDTH * sum(self.registry.stage(name).form != "target" for name in member.stages)
        n_rows = min(self.problem.n_rows, member.max_rows or self.problem.n_rows)
        problem = replace(self.problem, n_rows=n_rows, n_features=self.problem.n_features + n_added)
        return _claim(self.registry.learner(member.learner), problem, member.params)

    def _stage_cost(self, member: Member) -> float:
        total = 0.0
        for name, params in member.stages.items():
            stage = self.registry.stage(name)
            timed = self._budget.seconds is not None
            if stage.form != "target" and not (timed and self._trainer.has_stage(name, params)):
                total += _claim(stage, self.problem, params) / (1 if is_supervised(stage, params) else self.n_units)
        return total


def _claim(component: Component, problem: Problem, params: Params) -> float:
    if component.cost is None:
        return 0.01 + 1e-7 * problem.n_rows * problem.n_features
    return max(0.001, component.cost(problem, params))
