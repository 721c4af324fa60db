"""The learners and stages that a search may try on this table."""

from collections.abc import Mapping, Sequence

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Params, Problem
from automl_forest.training.monotone import refuse_non_monotone


class SearchSpace:
    """Those that the user named, even against their plugins' advice, or else all that suit the problem."""

    def __init__(
        self,
        registry: Registry,
        problem: Problem,
        learners: list[str] | None,
        stages: list[str] | None,
        starts: Sequence[Member] = (),
    ) -> None:
        self.registry, self.problem = registry, problem
        if learners is None:
            learners = [name for name in registry.names("learner") if registry.learner(name).suits(problem)]
        if stages is None:
            stages = [name for name in registry.names("stage") if registry.stage(name).suits(problem)]
        learners = [*learners, *(start.learner for start in starts)]
        stages = list(dict.fromkeys([*stages, *(name for start in starts for name in start.stages)]))
        refuse_non_monotone([*map(registry.learner, learners), *map(registry.stage, stages)], problem)
        self.learners = [name for name in dict.fromkeys(learners) if registry.learner(name).builder(problem.task)]
        if not self.learners:
            raise AutoForestError(f"None of the learners can do a {problem.task} task.")
        self.automatic_stages = registry.automatic_stages(problem)
        self.stages = [name for name in stages if name not in self.automatic_stages]
        """Those that a member may have or not."""

    def member(self, learner: str, params: Params, stages: Mapping[str, Params]) -> Member:
        """With the stages that every member gets."""
        names = [*self.automatic_stages, *stages]
        return Member(learner, dict(params), {name: dict(stages.get(name, {})) for name in names})

    def can_regress(self, learner: str) -> bool:
        return self.registry.learner(learner).regressor is not None

    def __contains__(self, member: Member) -> bool:
        return member.learner in self.learners and set(member.stages) <= {*self.stages, *self.automatic_stages}
