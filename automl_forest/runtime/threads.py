"""Runs units in the caller's process: nothing to start or copy, but nothing can be killed."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from automl_forest.runtime.executor import Executor

_native_pools = cache(ThreadpoolController)  # Finding them takes longer than a small fit.


class Threads(Executor):
    def __init__(self, n_jobs: int) -> None:
        self.slots = self.threads = n_jobs
        self._blas = _native_pools().limit(limits=1, user_api="blas")
        # OpenMP keeps its limit per thread. The spare threads take over from abandoned calls.
        self._pool = ThreadPoolExecutor(n_jobs + 8, initializer=lambda: _native_pools().limit(limits=1))

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._pool.submit(function, *arguments)

    def share(self, value: Any) -> Any:
        return value

    def cancel(self, future: Future[Any]) -> None:
        future.cancel()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._blas.restore_original_limits()
