"""Runs each unit in a worker process that can be killed without harming the others."""

import math
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import joblib
import loky
import psutil

from automl_forest.runtime import worker
from automl_forest.runtime.executor import Executor, relay

ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # Or loky takes a worker's imports for a leak, and restarts it.
}


class _Worker:
    """A pool of one: loky starts it without importing the user's script, and ships notebook code by value."""

    def __init__(self, folder: Path) -> None:
        self.pool = loky.ProcessPoolExecutor(
            1, initializer=worker.start, initargs=(os.getpid(), folder), env=ENVIRONMENT
        )
        self.pid = self.pool.submit(worker.warm_up)
        self.ready_since = math.inf
        self.pid.add_done_callback(lambda _: setattr(self, "ready_since", time.monotonic()))
        self.call: Future[Any] | None = None

    def memory(self) -> int:
        """Its own bytes, without the tables that all workers map."""
        with suppress(psutil.Error):
            if self.pid.done() and not self.pid.exception():
                usage = psutil.Process(self.pid.result()).memory_info()
                return usage.rss - getattr(usage, "shared", 0)
        return 0

    def kill(self) -> None:
        self.pool.shutdown(kill_workers=True)


class Processes(Executor):
    def __init__(self, n_jobs: int, memory_limit: float) -> None:
        self.slots = n_jobs
        self._memory_share = memory_limit / n_jobs
        self._folder = Path(tempfile.mkdtemp(prefix="automl-forest-"))
        self._numbers = count()
        self._workers = [_Worker(self._folder) for _ in range(n_jobs)]

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        free = next((each for each in self._workers if each.call is None or each.call.done()), None)
        if free is None:
            self._workers.append(free := _Worker(self._folder))
        try:
            inner = free.pool.submit(worker.run, function, *arguments)
        except loky.BrokenProcessPool:
            self._retire(free)
            return self.submit(function, *arguments)
        free.call = call = Future[Any]()
        inner.add_done_callback(lambda done: relay(done, call))
        return call

    def share(self, value: Any) -> worker.Shared:
        handle = worker.Shared(self._folder / str(next(self._numbers)))
        joblib.dump(value, handle.path)
        weakref.finalize(handle, _remove, handle.path)
        return handle

    def cancel(self, future: Future[Any]) -> None:
        if future.cancel():
            self._retire(next(each for each in self._workers if each.call is future))

    def ready_since(self, future: Future[Any]) -> float:
        return next((each.ready_since for each in self._workers if each.call is future), 0.0)

    def wait(self, futures: Sequence[Future[Any]], seconds: float) -> None:
        super().wait(futures, seconds)
        for each in list(self._workers):
            if each.call and not each.call.done() and each.memory() > self._memory_share:
                with suppress(Exception):  # It may have ended this very moment.
                    each.call.set_exception(MemoryError(f"it outgrew its {self._memory_share / 2**20:,.0f} MB"))
                self._retire(each)

    def close(self) -> None:
        for each in list(self._workers):
            self._retire(each)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _retire(self, which: _Worker) -> None:
        self._workers.remove(which)
        which.kill()


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows refuses while a worker maps it; closing removes it then.
        path.unlink()
