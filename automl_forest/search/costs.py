"""What a member's fits will cost: its plugins' claims, corrected by what such fits have taken."""

from collections import defaultdict, deque
from dataclasses import replace
from statistics import median

from automl_forest.contract.recipe import Member
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Component, Params, Problem
from automl_forest.search.budget import Budget
from automl_forest.search.settings import SearchSettings
from automl_forest.training.job import Job
from automl_forest.training.resizing import ignoring_odd_parameters
from automl_forest.training.stage_cache import stage_key
from automl_forest.training.stages import is_supervised
from automl_forest.training.trainer import Trainer

TIMINGS_KEPT = 50


class Costs:
    """In seconds for one fit on one core. A counted search goes by the claims alone, so that timing cannot matter."""

    def __init__(self, trainer: Trainer, budget: Budget) -> None:
        self._trainer, self._budget, self._settings = trainer, budget, budget.settings
        self.n_fits = len(trainer.data.plan.folds) + trainer.refits
        """Of each member."""
        self.problem = replace(trainer.data.problem, seconds=self.fit_share if budget.is_timed else None)
        self._taken_over_claimed: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=TIMINGS_KEPT))

    @property
    def fit_share(self) -> float:
        """What one fit should take."""
        return self._budget.work * self._settings.member_share / self.n_fits

    def of(self, member: Member) -> float:
        return self.of_learner(member) + self.of_stages(member)

    def of_learner(self, member: Member) -> float:
        return median(self._taken_over_claimed[member.learner] or [1.0]) * self._claimed(member)

    def of_stages(self, member: Member) -> float:
        """Of those that have yet to be fitted."""
        total = 0.0
        for name, params in member.stages.items():
            stage = self._trainer.registry.stage(name)
            is_fitted = self._budget.is_timed and stage_key(name, params) in self._trainer.stage_cache
            if stage.form != "target" and not is_fitted:
                fits_served = 1 if is_supervised(stage, params) else self.n_fits
                total += _claim(stage, self.problem, params) / fits_served
        return total

    def is_quick(self, member: Member) -> bool:
        return self.of(member) < self._settings.quick_share * self.fit_share

    def relative(self, member: Member) -> float:
        """Its cost over that of a member that takes no time. Promises, weights and gains are divided by this."""
        overhead = self._settings.overhead_seconds + self._settings.overhead_share * self.fit_share
        return 1 + self.of(member) / overhead

    def observe(self, job: Job) -> None:
        if job.outputs and self._budget.is_timed and job.baseline is None:
            taken = job.seconds_spent / len(job.outputs)
            self._taken_over_claimed[job.member.learner].append(max(taken, 1e-6) / self._claimed(job.member))

    def _claimed(self, member: Member) -> float:
        return claim_of_learner(member, self._trainer.registry, self.problem, self._settings)


def claim_of_learner(member: Member, registry: Registry, problem: Problem, settings: SearchSettings) -> float:
    """What its plugin expects one fit to take, on the member's own rows and features."""
    n_feature_stages = sum(registry.stage(name).form != "target" for name in member.stages)
    problem = replace(
        problem,
        n_rows=min(problem.n_rows, member.max_rows or problem.n_rows),
        n_features=problem.n_features + settings.stage_width * n_feature_stages,
    )
    return _claim(registry.learner(member.learner), problem, member.params)


def _claim(component: Component, problem: Problem, params: Params) -> float:
    with ignoring_odd_parameters():
        if component.cost:
            return max(0.001, component.cost(problem, params))
    return 0.01 + 1e-7 * problem.n_rows * problem.n_features
