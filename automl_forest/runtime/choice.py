"""Opens a scheduler on the executor that the user asked for."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from automl_forest.contract.errors import AutoForestError
from automl_forest.runtime.executor import Executor
from automl_forest.runtime.resources import cores, spare_memory
from automl_forest.runtime.scheduler import Scheduler
from automl_forest.runtime.signals import sigterm_as_ctrl_c


@contextmanager
def open_scheduler(
    choice: Any, n_jobs: int | None, memory_limit: float | None, modules: Sequence[str] = ()
) -> Iterator[Scheduler]:
    """However the block ends, no worker or temporary file is left. Worker processes import ``modules`` at once."""
    with sigterm_as_ctrl_c(), closing(_executor(choice, n_jobs, memory_limit, modules)) as executor:
        scheduler = Scheduler(executor)
        try:
            yield scheduler
        finally:
            scheduler.cancel_all()


def _executor(choice: Any, n_jobs: int | None, memory_limit: float | None, modules: Sequence[str]) -> Executor:
    if isinstance(choice, Executor):
        return choice
    if choice == "threads":
        from automl_forest.runtime.threads import Threads

        return Threads(cores(n_jobs), spare_memory(memory_limit))
    if choice == "processes":
        from automl_forest.runtime.processes import Processes

        return Processes(cores(n_jobs), spare_memory(memory_limit), modules)
    if hasattr(choice, "nthreads"):
        from automl_forest.runtime.cluster import Cluster

        return Cluster(choice)
    raise AutoForestError(f"executor must be 'threads', 'processes' or a Dask client, not {choice!r}.")
