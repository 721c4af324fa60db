"""Fits each stage once on each set of rows, for all the members and layers that use it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from automl_forest.contract.errors import AutoForestError, cause
from automl_forest.contract.recipe import digest
from automl_forest.contract.specs import Params
from automl_forest.runtime.scheduler import Scheduler, Task
from automl_forest.training.stages import FittedStage

IDLE_STAGES_KEPT = 5


class StageError(AutoForestError):
    """A stage failed, and took the member with it. The learner is not to blame."""

    def __init__(self, stage: str, error: BaseException) -> None:
        super().__init__(f"{stage}: {cause(error)}")
        self.stage, self.error, self.__cause__ = stage, error, error


@dataclass(eq=False)
class StageRun:
    """One stage on one set of rows. When its task has ended well, the features are shared with the workers."""

    task: Task
    fitted: FittedStage | None = None
    features: Any = None


class StageCache:
    """The runs of the stages that jobs use now, and of the few that were used last."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._runs: dict[str, dict[int | None, StageRun]] = {}
        """By `stage_key`, the latest used last, and then by fold."""

    def __contains__(self, key: str) -> bool:
        return bool(self._runs.get(key))

    def get(self, key: str, fold: int | None) -> StageRun | None:
        runs = self._runs[key] = self._runs.pop(key, {})
        run = runs.get(fold)
        if run and (output := run.task.result):
            run.fitted, run.features = output.stage, self._scheduler.executor.share(output.features)
            run.task.result = None
        return run

    def start(self, key: str, fold: int | None, task: Task) -> StageRun:
        run = self._runs.setdefault(key, {})[fold] = StageRun(self._scheduler.submit(task))
        return run

    def keep_only(self, wanted: Collection[str]) -> None:
        """Start no more of the other stages, and forget all but the latest of them."""
        idle = [key for key in self._runs if key not in wanted]
        for key in idle:
            runs = self._runs[key]
            self._runs[key] = {fold: run for fold, run in runs.items() if not self._scheduler.withdraw(run.task)}
        for key in idle[:-IDLE_STAGES_KEPT]:
            del self._runs[key]


def stage_key(name: str, params: Params) -> str:
    return digest([name, params])
