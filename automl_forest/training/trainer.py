"""Turns members into tasks for the scheduler, each as soon as what it needs is there."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import digest
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Builder, Params, Stage, resolve
from automl_forest.data.dataset import Dataset
from automl_forest.runtime.scheduler import Scheduler, Task
from automl_forest.training.adapters import accepted, make, uses_threads
from automl_forest.training.fits import Fit, FoldFit, OutOfBagFit, Refit
from automl_forest.training.fitter import Blueprint, learns_all_targets
from automl_forest.training.inputs import MetaFeatures, dataset_to_learn
from automl_forest.training.job import Job, first_error
from automl_forest.training.monotone import refuse_non_monotone
from automl_forest.training.needs import fit_bytes, useful_threads
from automl_forest.training.stage_cache import StageCache, StageError, StageRun, stage_key
from automl_forest.training.stages import FittedStage, StageFit, is_supervised

FEWEST_BAGGED_ROWS = 10
_priorities = count()
"""Older jobs go first, also across trainers, so that members finish rather than all advance together."""


@dataclass(frozen=True)
class _FeatureStage:
    """A stage with one member's parameters."""

    stage: Stage
    params: Params
    key: str


class Trainer:
    """Trains jobs on one dataset. Call `advance` after each `Scheduler.wait`.

    Parameters
    ----------
    refits : how many fits on all rows replace a member's fold models.
    uses_bags : whether a bagged learner is scored out of bag, where that is as honest as the folds.
    uses_spare_cores : whether a large fit may get several threads. Some libraries then round differently.
    """

    def __init__(
        self,
        data: Dataset,
        registry: Registry,
        scheduler: Scheduler,
        refits: int = 0,
        uses_bags: bool = True,
        uses_spare_cores: bool = False,
    ) -> None:
        self.data, self.registry, self.scheduler = data, registry, scheduler
        # Under time order no fold has trained on the latest rows, which matter most.
        self.refits = max(refits, 1) if data.plan.ordered else refits
        self.stage_cache = StageCache(scheduler)
        self.uses_bags = uses_bags and data.plan.allows_bags and len(data) >= FEWEST_BAGGED_ROWS
        self._uses_spare_cores = uses_spare_cores
        self._jobs: dict[Job, list[_FeatureStage]] = {}
        self._shared_data = scheduler.executor.share(data)
        self._shared_meta_features: dict[MetaFeatures | None, Any] = {None: None}

    def run(self, jobs: Sequence[Job]) -> None:
        """Train all these members, or raise the first error."""
        for job in jobs:
            self.start(job)
        while not all(job.is_over for job in jobs):
            self.scheduler.wait()
            self.advance()
            if error := first_error(jobs):
                raise error

    def start(self, job: Job) -> None:
        member, data = job.member, self.data
        if self._builder(job) is None:
            task = f"a {data.task} task" if job.baseline is None else "the regression of a residual layer"
            raise AutoForestError(f"The learner {member.learner!r} cannot do {task}.")
        refuse_non_monotone(
            [self.registry.learner(member.learner), *map(self.registry.stage, member.stages)], data.problem
        )
        if self.scheduler.executor.imports_on_other_threads:
            self.preload([member.learner], member.stages)
        stages = [
            _FeatureStage(stage, params, stage_key(name, params))
            for name, params in member.stages.items()
            if (stage := self.registry.stage(name)).form != "target"
        ]
        job.is_out_of_bag = self._is_scored_out_of_bag(job)
        job.n_scoring_fits, job.n_refits = (1, 0) if job.is_out_of_bag else (len(data.plan.folds), self.refits)
        job.priority = next(_priorities)
        if job.meta_features not in self._shared_meta_features:
            self._shared_meta_features[job.meta_features] = self.scheduler.executor.share(job.meta_features)
        self._jobs[job] = stages
        self._advance(job)

    def advance(self) -> None:
        """Take in the fits that have ended, and queue those that this allows."""
        for job in list(self._jobs):
            self._advance(job)

    def submit_fits(self, job: Job, n_fits: int) -> None:
        """Queue each of the job's first fits or, until they are fitted, its stages."""
        for fit in range(n_fits):
            if fit in job.tasks:
                continue
            runs = {each.stage.name: self._stage_run(each, job.fold_of(fit), job) for each in self._jobs[job]}
            if not all(run.task.is_over for run in runs.values()):
                continue
            if errors := [StageError(name, run.task.error) for name, run in runs.items() if run.task.error]:
                job.tasks[fit] = Task.failed(errors[0])
            else:
                job.stages[fit] = [run.fitted for run in runs.values() if run.fitted]
                features = [run.features for run in runs.values()]
                job.tasks[fit] = self.scheduler.submit(self._fit_task(job, fit, features))

    def end_probation(self, job: Job) -> None:
        job.on_probation = False
        if job in self._jobs:
            self._advance(job)

    def drop(self, job: Job, reason: BaseException) -> None:
        job.error = reason
        self._release(job)

    def preload(self, learners: Iterable[str], stages: Iterable[str]) -> None:
        """Import their libraries on this thread.

        Left to a thread that runs or receives a fit, an import shows a half-made module to the others,
        and scikit-learn trips over a half-made polars.
        """
        specs = [self.registry.learner(name) for name in learners]
        builders = [builder for spec in specs for builder in (spec.builder(self.data.task), spec.regressor)]
        builders += [self.registry.stage(name).transformer for name in stages]
        for builder in filter(None, builders):
            with suppress(Exception):  # Its fit will fail, and say why.
                resolve(builder)

    def _advance(self, job: Job) -> None:
        job.take_in_finished()
        if not job.is_over:
            self.submit_fits(job, job.n_fits_allowed)
            job.take_in_finished()  # A stage may have failed.
        if job.is_over:
            self._release(job)

    def _release(self, job: Job) -> None:
        for task in job.tasks.values():
            self.scheduler.withdraw(task)
        self._jobs.pop(job, None)
        self.stage_cache.keep_only({each.key for stages in self._jobs.values() for each in stages})

    def _is_scored_out_of_bag(self, job: Job) -> bool:
        member = job.member
        if not (self.uses_bags and self.registry.learner(member.learner).out_of_bag):
            return False
        if any(is_supervised(self.registry.stage(name), params) for name, params in member.stages.items()):
            return False
        blueprint = self._blueprint(job)
        if (estimator := _sample(blueprint.builder, blueprint.params)) is None:
            return False
        keeps_groups_whole = self.data.plan.groups is None or accepted(estimator.fit, groups=True)
        return bool(keeps_groups_whole) and learns_all_targets(
            estimator, dataset_to_learn(self.data, job.meta_features)
        )

    def _builder(self, job: Job) -> Builder | None:
        task = self.data.task if job.baseline is None else "regression"
        return self.registry.learner(job.member.learner).builder(task)

    def _blueprint(self, job: Job) -> Blueprint:
        member = job.member
        learner = self.registry.learner(member.learner)
        builder, params = self._builder(job), {**learner.defaults, **member.params}
        assert builder is not None
        for name, target_params in member.stages.items():
            # A target's transform means nothing for its residuals.
            if (stage := self.registry.stage(name)).form == "target" and job.baseline is None:
                return Blueprint(builder, params, learner.form, stage.transformer, target_params)
        return Blueprint(builder, params, learner.form)

    def _fit_task(self, job: Job, fit: int, stage_features: Sequence[Any]) -> Task:
        function = self._fit(job, fit, job.stages[fit])
        problem, blueprint = self.data.problem, function.blueprint
        n_rows = min(problem.n_rows, job.member.max_rows or problem.n_rows)
        max_threads = 1
        if job.is_out_of_bag:
            max_threads = self.scheduler.cores
        elif self._uses_spare_cores and useful_threads(problem, n_rows) > 1:
            max_threads = useful_threads(problem, n_rows) if _is_threaded(blueprint.builder, blueprint.params) else 1
        arguments = self._shared_data, self._shared_meta_features[job.meta_features], *stage_features
        return Task(function, arguments, fit_bytes(problem, n_rows), max_threads, job.timeout, job.priority)

    def _fit(self, job: Job, fit: int, stages: list[FittedStage]) -> Fit:
        shared: dict[str, Any] = {
            "member": job.member,
            "blueprint": self._blueprint(job),
            "seed": self._seed(job.member.key_at(job.depth), fit),
            "seconds": job.fit_seconds,
            "keeps_input": not any(stage.replaces_input for stage in stages),
            "stage_columns": [stage.columns(job.depth) for stage in stages],
            "stage_categorical": [stage.categorical for stage in stages],
            "stages": stages if self.data.unlabeled else (),
        }
        if job.is_out_of_bag:
            return OutOfBagFit(**shared)
        if fit < job.n_scoring_fits:
            return FoldFit(**shared, fold=fit)
        return Refit(**shared, steps=job.best_steps())

    def _stage_run(self, use: _FeatureStage, fold: int | None, job: Job) -> StageRun:
        """The stage on this fold's rows, which is started if it is new."""
        if not is_supervised(use.stage, use.params) and self.data.plan.allows_bags:
            fold = None  # It reads no labels, so one fit on all rows serves every fold.
        if run := self.stage_cache.get(use.key, fold):
            return run
        function = StageFit(use.stage, use.params, fold, self._seed(use.key))
        n_bytes = fit_bytes(self.data.problem, self.data.problem.n_rows)
        is_threaded = fold is None and _is_threaded(use.stage.transformer, use.params)
        max_threads = self.scheduler.cores if is_threaded else 1
        task = Task(function, [self._shared_data], n_bytes, max_threads, job.timeout, job.priority)
        return self.stage_cache.start(use.key, fold, task)

    def _seed(self, *identity: object) -> int:
        return int(digest([self.data.plan.seed, *identity]), 16) % 2**31


def _is_threaded(builder: Builder, params: Params) -> bool:
    estimator = _sample(builder, params)
    return estimator is not None and uses_threads(estimator)


def _sample(builder: Builder, params: Params) -> Any:
    """An estimator to ask what it can do, or None if it cannot be built. Its fit will then fail, and say why."""
    with suppress(Exception):
        return make(builder, params, seed=0)
    return None
