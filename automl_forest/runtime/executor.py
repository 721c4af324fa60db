"""The contract between the scheduler and whatever runs its tasks."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Any

POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Machine:
    """Cores that share one memory: this computer, or one worker of a cluster."""

    name: str
    cores: int
    memory: float
    """The bytes that its tasks may hold together."""
    slots: int
    """How many tasks it can run at once, which is no more than its cores."""

    def slots_for(self, n_bytes: float) -> int:
        """How many tasks of this size it can run at once."""
        return int(min(self.slots, self.memory / max(1, n_bytes)))


class OutOfMemory(MemoryError):
    """A call was stopped because its machine ran short."""

    def __init__(self, n_bytes: float) -> None:
        super().__init__(f"it outgrew the memory limit, at {n_bytes / 2**20:,.0f} MB")
        self.n_bytes = n_bytes


class Executor(ABC):
    """Starts calls on its machines at once. What runs when, and where, is for the scheduler to decide."""

    runs_in_this_process = False
    imports_on_other_threads = True
    """Whether threads of this process other than the caller's may import what its calls or their results need."""

    def __init__(self) -> None:
        self._side_threads = ThreadPoolExecutor(2)

    @abstractmethod
    def machines(self) -> Sequence[Machine]:
        """Those that it has now. Any thread may ask."""

    @abstractmethod
    def submit(self, machine: Machine, function: Callable[..., Any], *arguments: Any, n_threads: int) -> Future[Any]:
        """Start ``function(*arguments, n_threads=n_threads)``. Handles from `share` arrive as what was shared."""

    @abstractmethod
    def share(self, value: Any) -> Any:
        """A handle to a large value that many calls read. The value is freed with the handle."""

    @abstractmethod
    def abandon(self, future: Future[Any]) -> bool:
        """Give up on a call, stop it if that is possible, and say whether another can take its place."""

    def receive(self, future: Future[Any]) -> Any:
        """The result of a call from `submit` that has ended. If it failed, this raises its error."""
        return future.result()

    def submit_locally(self, function: Callable[[], Any]) -> Future[Any]:
        """Start a call on a thread of this process, where its inputs already are."""
        return self._side_threads.submit(function)

    def now(self) -> float:
        """The clock of everything that runs on this executor, in seconds."""
        return time.monotonic()

    def ready_since(self, future: Future[Any]) -> float:
        """When the call's worker had started up; infinite until it has."""
        return -float("inf")

    def wait(self, event: Event, seconds: float) -> None:
        """Return when the event is set or the seconds have passed, or sooner."""
        event.wait(min(seconds, POLL_SECONDS))

    def close(self) -> None:
        """Stop everything and free what was shared."""
        self._side_threads.shutdown(wait=False, cancel_futures=True)
