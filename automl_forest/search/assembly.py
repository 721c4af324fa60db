"""Puts a search together: its state, its policies and its listeners."""

from dataclasses import dataclass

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
from automl_forest.search.records import Record, RunSetup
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
    max_layers: int,
    max_predict_ms: float | None,
    folder: RunFolder | None,
    setup: RunSetup,
) -> Search:
    """With a run folder, the search starts from the work that is there."""
    data, scorer, settings = prepared.data, prepared.scorer, budget.settings
    costs = Costs(trainer, budget)
    space = SearchSpace(trainer.registry, costs.problem, learners, stages)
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

    proposer = Proposer(space, costs, budget, trials, first=to_fit_again)
    judge = Judge(data, scorer, budget, costs, latency)
    return Search(state, budget, trainer, proposer, Planner(trainer, budget, costs), judge, blender, log)


@dataclass(frozen=True)
class _ToLog:
    """Passes a search's progress on to the leaderboard and the observers."""

    log: Log

    def member_settled(self, state: State, record: Record, candidate: Candidate | None) -> None:
        self.log.member(record.outcome)

    def ensemble_changed(self, state: State) -> None:
        if state.best:
            self.log.best(state.best)
