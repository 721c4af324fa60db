"""Runs units on a Dask cluster, whose scheduler redoes the work of a lost worker."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any
from uuid import uuid4

from threadpoolctl import threadpool_limits

from automl_forest.runtime.executor import Executor, relay


class Cluster(Executor):
    def __init__(self, client: Any) -> None:
        self._client = client
        self._calls: dict[Future[Any], Any] = {}
        client.wait_for_workers(1, timeout=30)
        self.slots = sum(client.nthreads().values())

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        call = Future[Any]()
        self._calls[call] = remote = self._client.submit(_run, function, *arguments, pure=False)
        remote.add_done_callback(lambda done: relay(done, call))
        call.add_done_callback(self._calls.pop)
        return call

    def share(self, value: Any) -> Any:
        # Unlike scattered data, the result of a task can be made again when the workers that held it are lost.
        return self._client.submit(_Parcel.open, _Parcel(value), key=f"shared-{uuid4().hex}")

    def cancel(self, future: Future[Any]) -> None:
        remote = self._calls.get(future)
        if future.cancel() and remote:
            remote.cancel()

    def close(self) -> None:
        for call in list(self._calls):
            self.cancel(call)


class _Parcel:
    """Keeps Dask from looking for tasks inside a value."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value


def _run(function: Callable[..., Any], *arguments: Any) -> Any:
    threadpool_limits(1)
    return function(*arguments)
