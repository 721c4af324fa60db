"""Cascades whose composition Optuna searches."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from automl_forest.contract.recipe import read_starts
from automl_forest.contract.registry import Registry
from automl_forest.data.preparation import Prepared
from automl_forest.ensemble.log import Log
from automl_forest.ensemble.stack import Stack
from automl_forest.estimators.base import Classifier, Estimator, FitArguments, Regressor
from automl_forest.estimators.components import register
from automl_forest.estimators.labels import OneModelPerLabel, is_multi_label
from automl_forest.estimators.targets import DEFAULT_SECONDS
from automl_forest.model.diagnostics import importance_by_column
from automl_forest.runtime.choice import open_scheduler
from automl_forest.runtime.resources import cores
from automl_forest.runtime.scheduler import Scheduler
from automl_forest.search.budget import Budget
from automl_forest.search.settings import SearchSettings
from automl_forest.training import fits
from automl_forest.training.trainer import Trainer

if TYPE_CHECKING:
    from automl_forest.search.study import Study

MAX_LAYERS = 3
THINNING_SHARE = 2 / 3
"""Of the time that is left when the search ends. The importances get the rest."""


@dataclass(kw_only=True, repr=False, eq=False)
class AutoForest(Estimator):
    """Sets a search up, runs it, and keeps its best cascade."""

    time_limit: float | None = None
    n_trials: int | None = None
    starts: Sequence[Mapping[str, Any]] | None = None
    max_layers: int = MAX_LAYERS
    max_predict_ms: float | None = None
    thinning: float = 0.001
    run_dir: str | PathLike[str] | None = None
    trust_run_dir: bool = True
    search_settings: SearchSettings | None = None
    verbose: int = 1

    @cached_property
    def study_(self) -> "Study":
        """An Optuna study with a trial for each member. It is made when asked for, and is not saved with the model."""
        from automl_forest.search.study import study_of

        if is_multi_label(self):
            raise OneModelPerLabel
        return study_of(self._records)

    def _fit(self, arguments: FitArguments, registry: Registry, started: float) -> None:
        learners = None if self.learners is None else register(self.learners, registry, "learner")
        stages = None if self.stages is None else register(self.stages, registry, "stage")
        starts = read_starts(self.starts or ())
        register([start.learner for start in starts], registry, "learner")
        used_stages = [*(stages or ()), *register([name for each in starts for name in each.stages], registry, "stage")]
        with ExitStack() as opened:
            # Workers start first, and do their imports while this process does its own and reads the data.
            scheduler = opened.enter_context(
                open_scheduler(self.executor or "processes", self.n_jobs, self.memory_limit, [fits.__name__])
            )
            from automl_forest.search.assembly import assemble
            from automl_forest.search.records import RunSetup
            from automl_forest.search.run_folder import RunFolder

            budget = self._budget(scheduler, started)
            folder = None
            if self.run_dir is not None:
                folder = opened.enter_context(RunFolder(self.run_dir, registry, self.trust_run_dir))
            seed, folds = self._seed_and_folds(folder.manifest.get("plan") if folder else None)

            def choose_folds(n_rows: int, n_features: int, n_outputs: int) -> tuple[int, int]:
                nonlocal folds
                folds = folds or budget.folds(n_rows, n_features, n_outputs)
                return folds

            prepared = self._prepare(arguments, registry, seed, used_stages, choose_folds)
            log = opened.enter_context(self._logging(prepared, Log(registry, budget.elapsed)))
            trainer = Trainer(
                prepared.data, registry, scheduler, self.refits, uses_bags=False, uses_spare_cores=budget.is_timed
            )
            search = assemble(
                prepared,
                trainer,
                budget,
                log,
                learners=learners,
                stages=stages,
                starts=starts,
                max_layers=self.max_layers or MAX_LAYERS,
                max_predict_ms=self.max_predict_ms,
                folder=folder,
                setup=RunSetup(seed, folds),
            )
            stack = search.run()
            spare = budget.seconds_to_return()
            stack = self._bounded(stack, prepared, budget, log, THINNING_SHARE * spare)
            spare = max((1 - THINNING_SHARE) * spare, budget.seconds_to_return())
            self._records = search.state.records
            self.__dict__.pop("study_", None)
            self._keep(stack, prepared, log, importance_by_column(stack, prepared, spare))

    def _bounded(self, stack: Stack, prepared: Prepared, budget: Budget, log: Log, seconds: float) -> Stack:
        from automl_forest.search.bounding import Bounds
        from automl_forest.search.latency import Latency

        bounds = Bounds(prepared.data, prepared.scorer, cores(self.n_jobs))
        if self.thinning:
            stack = bounds.thinned(stack, self.thinning, seconds)
        latency = None if self.max_predict_ms is None else Latency(self.max_predict_ms, prepared.schema, prepared.raw)
        if latency is None or latency.allows(stack.model()):
            return stack
        quick = bounds.quick_enough(stack, latency, budget.settings.corrects)
        n_kept, n_members = (sum(len(level.candidates) for level in each.levels) for each in (quick, stack))
        log.note(
            f"To meet max_predict_ms, the model keeps some folds of {n_kept} of its {n_members} member(s). With "
            f"no limit its out-of-fold {prepared.scorer.metric.name} would be {stack.score:.5g}, not {quick.score:.5g}."
        )
        return quick

    def _budget(self, scheduler: Scheduler, started: float) -> Budget:
        clock = scheduler.executor.now
        started = clock() - (time.monotonic() - started)
        seconds = DEFAULT_SECONDS if self.time_limit is None and self.n_trials is None else self.time_limit
        settings = self.search_settings or SearchSettings()
        return Budget(seconds, self.n_trials, lambda: clock() - started, lambda: scheduler.cores, settings)

    def _seed_and_folds(self, earlier: dict[str, Any] | None) -> tuple[int, tuple[int, int] | None]:
        """Those of the run folder's last call, unless the user asks for another seed. Else the table sets the folds."""
        seed = self._seed()
        if earlier and (self.random_state is None or earlier["seed"] == seed):
            return earlier["seed"], earlier["folds"]
        return seed, None


class AutoForestClassifier(Classifier, AutoForest):
    """Searches for the best cascade for a classification table within a budget.

    Beside the attributes of every fitted model, it has ``study_``, the Optuna study of its members.

    Parameters
    ----------
    time_limit : seconds for the whole of ``fit``; 60 if ``n_trials`` is not given either.
    n_trials : the number of members to try. With no time limit, the result depends on the seed alone.
    learners, stages : names or estimators that the search may choose from; by default all that are registered.
    starts : members, as in a recipe, that always run, and first: ``[{"learner": ..., "params": {...}}]``.
    max_layers : the deepest cascade to consider.
    max_predict_ms : the most that predicting one row may take on this machine.
    thinning : the share by which the error may rise so that members keep fewer folds; 0 keeps them all.
    run_dir : a folder that keeps finished work, so that a later call continues the search.
    trust_run_dir : whether code that the folder holds, such as a notebook's learner, may be loaded from it.
    executor : ``"processes"`` (the default), ``"threads"`` or a Dask client.
    search_settings : other thresholds for the search's policy, for experiments.
    columns, features, monotone, metric, pos_label, threshold, cv, refits, plugins : as in `CascadeClassifier`.
    n_jobs, memory_limit, random_state, verbose : likewise.
    """


class AutoForestRegressor(Regressor, AutoForest):
    """Searches for the best cascade for numeric targets. See `AutoForestClassifier`; the default metric is RMSE."""
