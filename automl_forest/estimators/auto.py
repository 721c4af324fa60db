"""Cascades whose composition Optuna searches."""

from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from typing import Any

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.registry import Registry
from automl_forest.estimators.base import Classifier, Estimator, Regressor
from automl_forest.estimators.components import enlist
from automl_forest.model.diagnostics import held_out_importance
from automl_forest.runtime.choice import open_executor
from automl_forest.runtime.resources import spare_memory
from automl_forest.search.budget import Budget
from automl_forest.training.trainer import Trainer

DEFAULT_SECONDS = 60


@dataclass(kw_only=True, repr=False, eq=False)
class AutoForest(Estimator):
    time_limit: float | None = None
    n_trials: int | None = None
    max_layers: int = 3
    max_predict_ms: float | None = None
    run_dir: str | PathLike[str] | None = None
    verbose: int = 1

    def _fit(self, arguments: tuple[Any, ...], registry: Registry, started: float) -> None:
        for name in ("time_limit", "n_trials", "max_layers", "max_predict_ms", "memory_limit"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise AutoForestError(f"{name} must be positive, not {getattr(self, name)!r}.")
        seconds = DEFAULT_SECONDS if self.time_limit is None and self.n_trials is None else self.time_limit
        learners = None if self.learners is None else enlist(self.learners, registry, "learner")
        stages = None if self.stages is None else enlist(self.stages, registry, "stage")
        with ExitStack() as opened:
            # Workers start first, and do their imports while this process does its own and reads the data.
            executor = opened.enter_context(open_executor(self.executor or "processes", self.n_jobs, self.memory_limit))
            from automl_forest.search.latency import Latency
            from automl_forest.search.loop import Search
            from automl_forest.search.menu import Menu
            from automl_forest.search.run_folder import RunFolder

            budget = Budget(started, seconds, self.n_trials, executor.slots, spare_memory(self.memory_limit))
            folder = None if self.run_dir is None else opened.enter_context(RunFolder(self.run_dir, registry))
            earlier = folder.plan if folder else {}
            plan = {"seed": earlier.get("seed", self._seed())}

            def choose_folds(*shape: int) -> tuple[int, int]:
                plan["folds"] = earlier.get("folds") or budget.folds(*shape)
                return plan["folds"]

            prepared, log = opened.enter_context(
                self._logged(
                    arguments, registry, started, seed=plan["seed"], stages=stages or (), choose_folds=choose_folds
                )
            )
            data, schema = prepared.data, prepared.schema
            if folder:
                folder.claim(plan, prepared)
            trainer = Trainer(data, registry, executor, self.refits, bags=False)
            menu = Menu(trainer, budget, learners, stages)
            if executor.threads > 1:  # Units in this process must not see an import under way.
                trainer.preload(menu.learners, menu.stages)
            latency = None if self.max_predict_ms is None else Latency(self.max_predict_ms, schema, arguments[0])
            search = Search(trainer, prepared.scorer, log, budget, menu, self.max_layers, latency, folder)
            stack = search.run()
            self.study_ = search.trials.study
            used = [(column.name, span) for column, span in zip(schema.columns, schema.spans) if column.is_used]
            rises = held_out_importance(stack, data, [span for _, span in used], budget.wrap_up_deadline)
            importance = None if rises is None else {name: float(rise) for (name, _), rise in zip(used, rises)}
            self._keep(stack, prepared, log, importance)


class AutoForestClassifier(Classifier, AutoForest):
    """Searches for the best cascade for a classification table within a budget.

    Beside the attributes of every fitted model, it has ``study_``, the Optuna study of its members.

    Parameters
    ----------
    time_limit : seconds for the whole of ``fit``; 60 if ``n_trials`` is not given either.
    n_trials : the number of members to try. With no time limit, the result depends on the seed alone.
    learners, stages : names or estimators that the search may choose from; by default all that are registered.
    max_layers : the deepest cascade to consider.
    max_predict_ms : the most that predicting one row may take on this machine.
    run_dir : a folder that keeps finished work, so that a later call continues the search.
    executor : ``"processes"`` (the default), ``"threads"`` or a Dask client.
    metric, cv, refits, plugins, n_jobs, memory_limit, random_state, verbose : as in `CascadeClassifier`.
    """


class AutoForestRegressor(Regressor, AutoForest):
    """Searches for the best cascade for numeric targets. See `AutoForestClassifier`; the default metric is RMSE."""
