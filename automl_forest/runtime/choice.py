"""Opens the executor that the user asked for."""

from contextlib import closing
from typing import Any

from automl_forest.contract.errors import AutoForestError
from automl_forest.runtime.executor import Executor
from automl_forest.runtime.resources import cores, spare_memory


def open_executor(choice: Any, n_jobs: int | None, memory_limit: float | None) -> closing[Executor]:
    if choice == "threads":
        from automl_forest.runtime.threads import Threads

        return closing(Threads(cores(n_jobs)))
    if choice == "processes":
        from automl_forest.runtime.processes import Processes

        return closing(Processes(cores(n_jobs), spare_memory(memory_limit)))
    if hasattr(choice, "nthreads"):
        from automl_forest.runtime.cluster import Cluster

        return closing(Cluster(choice))
    raise AutoForestError(f"executor must be 'threads', 'processes' or a Dask client, not {choice!r}.")
