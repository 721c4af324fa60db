"""Puts a search together: its state, its policies and its listeners."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member
from automl_forest.data.preparation import Prepared
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.log import Log
from automl_forest.search.blending import Blender
from automl_forest.search.budget import Budget
from automl_forest.search.costs import Costs
from automl_forest.search.judging import Judge
from automl_forest.search.latency import Latency
from automl_forest.search.layers import can_stack
from automl_forest.search.loop import Search
from automl_forest.search.planning import Planner
from automl_forest.search.proposers import Proposer
from automl_forest.search.records import Proposal, Record, RunSetup
from automl_forest.search.resuming import Checkpoint
from automl_forest.search.run_folder import RunFolder
from automl_forest.search.space import SearchSpace
from automl_forest.search.state import State
from automl_forest.search.trials import Trials
from automl_forest.training.trainer import Trainer


def assemble(
    prepared: Prepared,
    trainer: Trainer,
    budget: Budget,
    log: Log,
    *,
    learners: list[str] | None,
    stages: list[str] | None,
    starts: Sequence[Member],
    max_layers: int,
    max_predict_ms: float | None,
    folder: RunFolder | None,
    setup: RunSetup,
) -> Search:
    """With a run folder, the search starts from the work that is there."""
    data, scorer, settings = prepared.data, prepared.scorer, budget.settings
    costs = Costs(trainer, budget)
    space = SearchSpace(trainer.registry, costs.problem, learners, stages, starts)
    if trainer.scheduler.executor.runs_in_this_process:  # Its fits must not see an import under way.
        trainer.preload(space.learners, space.stages)
    latency = None if max_predict_ms is None else Latency(max_predict_ms, prepared.schema, prepared.raw)
    blender = Blender(data, scorer, settings)
    trials = Trials(space, costs.problem, settings, data.plan.seed)

    state = State(max_layers if can_stack(data, settings) else 1, [_ToLog(log)])
    log.progress = lambda: budget.share_used(state.n_started)
    to_fit_again = []
    if folder:
        checkpoint = Checkpoint(folder, prepared, trainer, space, budget, log)
        to_fit_again = checkpoint.resume(state, setup, trials, blender, latency)
        trials.reseed(data.plan.seed + len(state.records))
        # A member is safe on disk before the user hears of it.
        state.listeners = [checkpoint, *state.listeners]

    proposer = Proposer(space, costs, budget, trials, first=[*_required(starts, space), *to_fit_again])
    judge = Judge(data, scorer, budget, costs, latency)
    return Search(state, budget, trainer, proposer, Planner(trainer, budget, costs), judge, blender, log)


def _required(starts: Sequence[Member], space: SearchSpace) -> list[Proposal]:
    """The user's starts, with the stages that every member gets. They are not among ``n_trials``."""
    proposals = []
    for start in starts:
        if start.learner not in space.learners:
            raise AutoForestError(
                f"A start has the learner {start.learner!r}, which cannot do a {space.problem.task} task."
            )
        for name in start.stages:
            if space.registry.stage(name).form == "target" and space.problem.task != "regression":
                raise AutoForestError(f"A start has the stage {name!r}, which needs numbers to predict, not classes.")
        member = replace(start, stages=space.member(start.learner, start.params, start.stages).stages)
        proposals.append(Proposal(member, is_favourite=True, is_required=True, is_counted=False))
    return proposals


@dataclass(frozen=True)
class _ToLog:
    """Passes a search's progress on to the leaderboard and the observers."""

    log: Log

    def member_settled(self, state: State, record: Record, candidate: Candidate | None) -> None:
        self.log.member(record.outcome)

    def ensemble_changed(self, state: State) -> None:
        if state.best:
            self.log.best(state.best)
