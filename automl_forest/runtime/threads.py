"""Runs tasks in the caller's process: nothing to start or copy, but nothing can be killed."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from automl_forest.contract.native_pools import native_pools, one_blas_thread
from automl_forest.runtime.executor import Executor, Machine

SPARE_THREADS = 32
"""They start only when needed, to take over from abandoned calls."""


class Threads(Executor):
    """A pool of threads, with the libraries' own pools held to one thread each."""

    runs_in_this_process = True

    def __init__(self, n_jobs: int, memory_limit: float) -> None:
        super().__init__()
        self._machine = Machine("local", n_jobs, memory_limit, slots=n_jobs)
        self._limits = ExitStack()
        self._limits.enter_context(one_blas_thread())
        # OpenMP keeps its limit per thread.
        self._pool = ThreadPoolExecutor(n_jobs + SPARE_THREADS, initializer=lambda: native_pools().limit(limits=1))

    def machines(self) -> Sequence[Machine]:
        return [self._machine]

    def submit(self, machine: Machine, function: Callable[..., Any], *arguments: Any, n_threads: int) -> Future[Any]:
        return self._pool.submit(function, *arguments, n_threads=n_threads)

    def share(self, value: Any) -> Any:
        return value

    def abandon(self, future: Future[Any]) -> bool:
        return True

    def close(self) -> None:
        super().close()
        self._pool.shutdown(wait=False)
        self._limits.close()
