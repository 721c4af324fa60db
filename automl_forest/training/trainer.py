"""Breaks members into units of work, runs them on an executor and gathers their results."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

import numpy as np

from automl_forest.contract.errors import AutoForestError, cause
from automl_forest.contract.recipe import Member, digest
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Params, Stage
from automl_forest.data.dataset import Dataset
from automl_forest.runtime.executor import Executor
from automl_forest.training.members import Below, Unit, UnitOutput, fit_member
from automl_forest.training.stages import FittedStage, StageOutput, fit_stage, is_supervised

IDLE_STAGES_KEPT = 5
FEWEST_BAGGED_ROWS = 10


@dataclass(eq=False)
class Job:
    """One member on its way through the folds."""

    member: Member
    depth: int = 0
    below: Below | None = None
    seconds: float | None = None
    """What each unit should take."""
    patience: float = np.inf
    """The seconds after which a unit is killed."""
    on_probation: bool = False
    """While set, only the first unit runs."""
    folds: list[int | None] = field(default_factory=list)
    """One per unit. The last `n_refits` are fits on all rows, which then replace the folds' models."""
    n_refits: int = 0
    n_started: int = 0
    outputs: dict[int, UnitOutput] = field(default_factory=dict)
    stages: dict[int, list[FittedStage]] = field(default_factory=dict)
    error: BaseException | None = None
    failed_stage: str | None = None

    @property
    def is_over(self) -> bool:
        return self.error is not None or len(self.outputs) == len(self.folds)

    @property
    def seconds_spent(self) -> float:
        return sum(output.seconds for output in self.outputs.values())


@dataclass(eq=False)
class _StageRun:
    """One stage on one set of rows, shared by every member that uses it."""

    fitted: FittedStage | None = None
    features: Any = None
    error: BaseException | None = None


@dataclass(frozen=True)
class _Running:
    owner: Job | _StageRun
    finish: Callable[[Any], None]
    patience: float
    started: float = field(default_factory=time.monotonic)


class Trainer:
    def __init__(
        self, data: Dataset, registry: Registry, executor: Executor, refits: int = 0, bags: bool = True
    ) -> None:
        self.data, self.registry, self.executor = data, registry, executor
        # Under time order no fold has trained on the latest rows, which matter most.
        self.refits = max(refits, data.plan.ordered)
        self.bags = bags and data.plan.allows_bags and len(data) >= FEWEST_BAGGED_ROWS
        self.jobs: list[Job] = []
        self._shared_data = executor.share(data)
        self._shared_below: tuple[Below | None, Any] = None, None
        self._stage_runs: dict[str, dict[int | None, _StageRun]] = {}
        self._running: dict[Future[Any], _Running] = {}

    def run(self, jobs: Sequence[Job], deadline: float = np.inf) -> None:
        """Train all these members, or raise the first error."""
        for job in jobs:
            self.start(job)
        try:
            while not all(job.is_over for job in jobs):
                self.advance(deadline)
                for job in jobs:
                    if job.error:
                        raise AutoForestError(f"{job.member} failed: {cause(job.error)}") from job.error
                if time.monotonic() >= deadline:
                    raise AutoForestError("Time ran out.")
        finally:
            for job in jobs:
                self._release(job)

    def start(self, job: Job) -> None:
        if self.registry.learner(job.member.learner).builder(self.data.task) is None:
            raise AutoForestError(f"The learner {job.member.learner!r} cannot do a {self.data.task} task.")
        self.preload([job.member.learner], job.member.stages)
        job.folds = self.folds_for(job.member)
        if None not in job.folds:
            job.n_refits = self.refits
            job.folds += [None] * self.refits
        self.jobs.append(job)

    def preload(self, learners: Iterable[str], stages: Iterable[str]) -> None:
        """Import their libraries on this thread.

        Left to a thread that runs or receives a unit, an import shows a half-made module to the others,
        and scikit-learn trips over a half-made polars.
        """
        builders = [self.registry.learner(name).builder(self.data.task) for name in learners]
        for builder in builders + [self.registry.stage(name).transformer for name in stages]:
            if isinstance(builder, str):
                with suppress(Exception):  # Its unit will fail, and say why.
                    resolve_name(builder)

    def folds_for(self, member: Member) -> list[int | None]:
        """The plan's folds or, where out-of-bag rows are as honest, one fit on all rows."""
        bags = self.registry.learner(member.learner).out_of_bag and self.bags
        if bags and not any(is_supervised(*each) for each in self._stages(member)):
            return [None]
        return list(range(len(self.data.plan.folds)))

    def has_stage(self, name: str, params: Params) -> bool:
        """Whether this stage is already paid for."""
        return digest([name, params]) in self._stage_runs

    def has_room(self) -> bool:
        """Start whatever can start, and say whether a worker is still free."""
        for job in self.jobs:
            while len(self._running) < self.executor.slots and self._start_next(job):
                pass
        return len(self._running) < self.executor.slots

    def advance(self, deadline: float = np.inf) -> list[Job]:
        """Wait for a unit to end, and return the jobs that this changed."""
        self.has_room()
        before = {job: len(job.outputs) for job in self.jobs}
        if self._running and not any(job.error for job in self.jobs):
            self.executor.wait(list(self._running), max(0.0, deadline - time.monotonic()))
        for future, running in list(self._running.items()):
            if future.done():
                del self._running[future]
                if error := future.exception():
                    running.owner.error = error
                else:
                    running.finish(future.result())
            elif time.monotonic() > max(running.started, self.executor.ready_since(future)) + running.patience:
                running.owner.error = TimeoutError("it ran far past its share of the time")
                self._cancel(running.owner)
        self.has_room()
        changed = [job for job, n_done in before.items() if job.error or len(job.outputs) > n_done]
        for job in changed:
            if job.is_over:
                self._release(job)
        return changed

    def drop(self, job: Job, reason: BaseException) -> None:
        job.error = reason
        self._release(job)

    def _stages(self, member: Member) -> list[tuple[Stage, Params]]:
        return [(self.registry.stage(name), params) for name, params in member.stages.items()]

    def _start_next(self, job: Job) -> bool:
        """Start the job's next unit, or a stage that one of its units needs."""
        at, n_scored = job.n_started, len(job.folds) - job.n_refits
        n_allowed = 1 if job.on_probation else len(job.folds) if len(job.outputs) >= n_scored else n_scored
        if job.error or at >= n_allowed:
            return False
        stages = self._stages(job.member)
        feature_stages = [(stage, params) for stage, params in stages if stage.form != "target"]
        n_running = len(self._running)
        runs = [self._stage_run(stage, params, job.folds[at], job) for stage, params in feature_stages]
        for (stage, _), run in zip(feature_stages, runs):
            if run and run.error:
                job.error, job.failed_stage = run.error, stage.name
        fitted = [run.fitted for run in runs if run and run.fitted]
        if len(fitted) < len(runs):
            # While this unit waits for its stages, free workers can prepare those of the next ones.
            for fold in job.folds[at + 1 : n_allowed]:
                for stage, params in feature_stages:
                    self._stage_run(stage, params, fold, job)
            return len(self._running) > n_running

        fold = job.folds[at]
        unit = Unit(
            job.member,
            self.registry.learner(job.member.learner),
            next((stage for stage, _ in stages if stage.form == "target"), None),
            fold,
            keeps_input=not any(stage.replaces_input for stage in fitted),
            stage_columns=[stage.columns(job.depth) for stage in fitted],
            seed=self._seed(job.member.key_at(job.depth), at),
            n_jobs=self.executor.threads if len(job.folds) == 1 else 1,
            seconds=job.seconds,
            steps=int(np.mean([job.outputs[each].steps for each in range(n_scored)])) if at >= n_scored else None,
            stages=fitted if self.data.unlabeled else (),
        )
        if job.below is not None and job.below is not self._shared_below[0]:
            self._shared_below = job.below, self.executor.share(job.below)
        below = self._shared_below[1] if job.below else None
        features = [run.features for run in runs if run]
        future = self.executor.submit(fit_member, unit, self._shared_data, below, *features)
        self._running[future] = _Running(job, lambda output: job.outputs.update({at: output}), job.patience)
        job.stages[at] = fitted
        job.n_started += 1
        return True

    def _stage_run(self, stage: Stage, params: Params, fold: int | None, job: Job) -> _StageRun | None:
        """The stage on this fold's rows, started now if it is new and a worker is free."""
        key = digest([stage.name, params])
        runs = self._stage_runs[key] = self._stage_runs.pop(key, {})  # Keeps the latest used last.
        if not is_supervised(stage, params) and self.data.plan.allows_bags:
            fold = None
        if fold not in runs and len(self._running) < self.executor.slots:
            run = runs[fold] = _StageRun()

            def finish(output: StageOutput) -> None:
                run.fitted, run.features = output.stage, self.executor.share(output.features)

            n_jobs = self.executor.threads if fold is None else 1
            future = self.executor.submit(fit_stage, self._shared_data, stage, params, fold, self._seed(key), n_jobs)
            self._running[future] = _Running(run, finish, job.patience)
        return runs.get(fold)

    def _seed(self, *identity: object) -> int:
        return int(digest([self.data.plan.seed, *identity]), 16) % 2**31

    def _cancel(self, owner: Job | _StageRun) -> None:
        for future, running in list(self._running.items()):
            if running.owner is owner:
                del self._running[future]
                self.executor.cancel(future)

    def _release(self, job: Job) -> None:
        self._cancel(job)
        self.jobs = [other for other in self.jobs if other is not job]
        wanted = {digest(stage) for each in [job, *self.jobs] for stage in each.member.stages.items()}
        for key in [key for key in self._stage_runs if key not in wanted][:-IDLE_STAGES_KEPT]:
            del self._stage_runs[key]
