"""Runs each task in a worker process that can be killed without harming the others."""

import math
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Event, Lock
from typing import Any

import cloudpickle
import joblib
import psutil

from automl_forest.runtime import worker
from automl_forest.runtime.executor import POLL_SECONDS, Executor, Machine, OutOfMemory

WORKER_BYTES = 300 * 2**20
"""About what a worker holds once it has imported the learners' libraries."""
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
SERVE = f"import sys, {worker.__name__} as worker; worker.serve(*sys.argv[1:])"


class _Worker:
    """One process, and the thread that talks to it.

    It is a plain subprocess. Those of multiprocessing import the user's script and cannot be started from a pool,
    and loky's share their start method with joblib and restart at will.
    """

    def __init__(self, folder: Path, modules: Sequence[str]) -> None:
        self.process = psutil.Popen(
            [sys.executable, "-P", "-c", SERVE, str(os.getpid()), str(folder), *modules],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        self.ready_since = math.inf
        self.call: Future[Any] | None = None
        self.is_alive = True
        self._cause_of_death: BaseException = ChildProcessError("its worker died, by a crash or for lack of memory")
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(self._await_start)

    @property
    def is_idle(self) -> bool:
        return self.call is None or self.call.done()

    def start(self, *request: Any) -> Future[Any]:
        self.call = self._thread.submit(self._exchange, request)
        return self.call

    def memory(self, exactly: bool) -> int:
        """Its own bytes, without the tables that all workers map. The quick figure may count those too."""
        with suppress(psutil.Error):
            if exactly:
                return self.process.memory_full_info().uss
            usage = self.process.memory_info()
            return usage.rss - getattr(usage, "shared", 0)
        return 0

    def kill(self, cause: BaseException | None = None) -> None:
        self.is_alive, self._cause_of_death = False, cause or self._cause_of_death
        with suppress(psutil.Error):
            for process in [*self.process.children(recursive=True), self.process]:
                with suppress(psutil.Error):
                    process.kill()
        self._thread.submit(self._close_pipes)
        self._thread.shutdown(wait=False)

    def _await_start(self) -> None:
        pickle.load(self.process.stdout)
        self.ready_since = time.monotonic()

    def _exchange(self, request: Sequence[Any]) -> bytes:
        message = cloudpickle.dumps(request)
        try:
            worker.send(self.process.stdin, message)
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.is_alive = False
            raise self._cause_of_death from None

    def _close_pipes(self) -> None:
        self.process.wait()
        for pipe in (self.process.stdout, self.process.stdin):
            with suppress(OSError):
                pipe.close()


class Processes(Executor):
    """Worker processes on this machine, held together to one memory limit. They import ``modules`` as they start."""

    imports_on_other_threads = False

    def __init__(self, n_jobs: int, memory_limit: float, modules: Sequence[str] = ()) -> None:
        super().__init__()
        # At least half of the memory is left for the fits themselves.
        n_workers = int(min(n_jobs, max(1, memory_limit / 2 // WORKER_BYTES)))
        self._machine = Machine("local", n_jobs, max(0.0, memory_limit - n_workers * WORKER_BYTES), n_workers)
        self._memory_limit, self._modules = memory_limit, modules
        self._folder = Path(tempfile.mkdtemp(prefix="automl-forest-"))
        self._file_numbers = count()
        self._next_memory_check = 0.0
        self._lock = Lock()
        self._workers = [_Worker(self._folder, modules) for _ in range(n_workers)]

    def machines(self) -> Sequence[Machine]:
        return [self._machine]

    def submit(self, machine: Machine, function: Callable[..., Any], *arguments: Any, n_threads: int) -> Future[Any]:
        with self._lock:
            for each in [each for each in self._workers if each.is_idle]:
                if each.is_alive and each.process.poll() is None:
                    return each.start(function, arguments, n_threads)
                self._retire(each)
            self._workers.append(_Worker(self._folder, self._modules))
            return self._workers[-1].start(function, arguments, n_threads)

    def receive(self, future: Future[bytes]) -> Any:
        """The reply is unpickled only here, so that its worker's next call need not wait for that."""
        result, error = pickle.loads(future.result())
        if error:
            raise error
        return result

    def share(self, value: Any) -> worker.Shared:
        handle = worker.Shared(self._folder / str(next(self._file_numbers)))
        joblib.dump(value, handle.path)
        weakref.finalize(handle, _remove, handle.path)
        return handle

    def abandon(self, future: Future[Any]) -> bool:
        with self._lock:
            for each in [each for each in self._workers if each.call is future]:
                self._retire(each)
        return True

    def ready_since(self, future: Future[Any]) -> float:
        return next((each.ready_since for each in self._workers if each.call is future), -math.inf)

    def wait(self, event: Event, seconds: float) -> None:
        super().wait(event, seconds)
        if self.now() >= self._next_memory_check:
            self._next_memory_check = self.now() + POLL_SECONDS
            self._hold_memory_limit()

    def close(self) -> None:
        super().close()
        with self._lock:
            workers = list(self._workers)
            for each in workers:
                self._retire(each)
        for each in workers:
            each.process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _hold_memory_limit(self) -> None:
        """If the workers together are over the limit, kill the largest."""
        workers = list(self._workers)
        if sum(each.memory(exactly=False) for each in workers) <= self._memory_limit:
            return
        held = {each: each.memory(exactly=True) for each in workers}
        if sum(held.values()) > self._memory_limit:
            largest = max(held, key=held.__getitem__)
            with self._lock:
                if largest in self._workers:
                    self._retire(largest, OutOfMemory(held[largest]))

    def _retire(self, which: _Worker, cause: BaseException | None = None) -> None:
        self._workers.remove(which)
        which.kill(cause)


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows refuses while a worker maps it; closing removes it then.
        path.unlink()
