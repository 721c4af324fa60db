"""The contract between the engine and whatever runs its units."""

import concurrent.futures
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

POLL_SECONDS = 0.2


class Executor(ABC):
    slots: int
    """How many units can run at once."""
    threads: int = 1
    """How many threads a member may use when it is a single unit."""

    @abstractmethod
    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Start a call. Arguments that came from `share` arrive as what was shared."""

    @abstractmethod
    def share(self, value: Any) -> Any:
        """A handle to a large value that many units read. The value is freed with the handle."""

    @abstractmethod
    def cancel(self, future: Future[Any]) -> None:
        """Give up on a call, and stop it if that is possible."""

    @abstractmethod
    def close(self) -> None:
        """Stop everything and free what was shared."""

    def ready_since(self, future: Future[Any]) -> float:
        """When the call's worker had started up, by `time.monotonic`; infinite until it has."""
        return 0.0

    def wait(self, futures: Sequence[Future[Any]], seconds: float) -> None:
        """Return when one of the calls ends, or sooner."""
        concurrent.futures.wait(futures, min(seconds, POLL_SECONDS), concurrent.futures.FIRST_COMPLETED)


def relay(done: Any, call: Future[Any]) -> None:
    """Hand a library's own future's outcome to a plain one, unless that was given up on."""
    with suppress(concurrent.futures.InvalidStateError):
        try:
            result = done.result()
        except BaseException as error:
            died = isinstance(error, concurrent.futures.BrokenExecutor)
            call.set_exception(
                ChildProcessError("its worker died, by a crash or for lack of memory") if died else error
            )
        else:
            call.set_result(result)
