"""Runs tasks on a Dask cluster, whose scheduler redoes the work of a lost worker."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Event
from typing import Any
from uuid import uuid4

from automl_forest.contract.native_pools import native_pools, one_blas_thread
from automl_forest.runtime.executor import Executor, Machine

USABLE_MEMORY = 0.7
"""Of a worker's limit. Dask pauses it at 0.8."""
CENSUS_SECONDS = 1.0
FIRST_WORKER_SECONDS = 30


class Cluster(Executor):
    """Each Dask worker is a machine, with its own threads and memory. Workers may join and leave."""

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client = client
        self._remote_calls: dict[Future[Any], Any] = {}
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        self._count_workers()

    def machines(self) -> Sequence[Machine]:
        return self._machines

    def submit(self, machine: Machine, function: Callable[..., Any], *arguments: Any, n_threads: int) -> Future[Any]:
        call = Future[Any]()
        self._remote_calls[call] = remote = self._client.submit(
            _run, function, n_threads, *arguments, pure=False, workers=[machine.name], allow_other_workers=True
        )
        remote.add_done_callback(lambda _: self._relay(call))
        return call

    def share(self, value: Any) -> Any:
        # Unlike scattered data, the result of a task can be made again when the workers that held it are lost.
        return self._client.submit(_Parcel.open, _Parcel(value), key=f"shared-{uuid4().hex}", priority=1)

    def abandon(self, future: Future[Any]) -> bool:
        """Dask cannot stop a running call, so its thread stays taken until the call ends."""
        return False

    def wait(self, event: Event, seconds: float) -> None:
        super().wait(event, seconds)
        if self.now() >= self._counted_at + CENSUS_SECONDS:
            self._count_workers()

    def close(self) -> None:
        super().close()
        remotes, self._remote_calls = self._remote_calls, {}
        self._client.cancel(list(remotes.values()))

    def _count_workers(self) -> None:
        self._counted_at = self.now()
        self._machines = [
            Machine(address, about["nthreads"], USABLE_MEMORY * (about["memory_limit"] or math.inf), about["nthreads"])
            for address, about in self._client.scheduler_info(n_workers=-1)["workers"].items()
        ]

    def _relay(self, call: Future[Any]) -> None:
        """Hand the outcome of Dask's own future to the plain one."""
        if (remote := self._remote_calls.pop(call, None)) is None:
            return
        try:
            result = remote.result()
        except (Exception, SystemExit) as error:
            call.set_exception(error)
        except BaseException as error:  # Dask's cancellation is no ordinary exception.
            call.set_exception(ChildProcessError(f"the cluster gave it up ({error!r})"))
        else:
            call.set_result(result)


class _Parcel:
    """Keeps Dask from looking for tasks inside a value."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value


def _run(function: Callable[..., Any], n_threads: int, *arguments: Any) -> Any:
    with one_blas_thread(), native_pools().limit(limits=1, user_api="openmp"):
        return function(*arguments, n_threads=n_threads)
