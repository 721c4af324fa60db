"""Ctrl-C and SIGTERM. A program's own handlers are left as they are."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

STOPS = (signal.SIGINT, signal.SIGTERM)


def sigterm_as_ctrl_c() -> AbstractContextManager[None]:
    """Makes SIGTERM raise KeyboardInterrupt, so that whatever is open gets closed."""
    return _handling([signal.SIGTERM], usual=signal.SIG_DFL, handler=signal.default_int_handler)


def calling_on_ctrl_c(stop: Callable[[], None]) -> AbstractContextManager[None]:
    """The first Ctrl-C only calls ``stop``: as an exception it could land in a finaliser or a library's lock."""

    def handler(number: int, _: object) -> None:
        stop()
        signal.signal(number, signal.default_int_handler)

    return _handling(list(STOPS), usual=signal.default_int_handler, handler=handler)


@contextmanager
def _handling(numbers: list[signal.Signals], usual: Any, handler: Any) -> Iterator[None]:
    may_handle = threading.current_thread() is threading.main_thread()
    taken = [number for number in numbers if may_handle and signal.getsignal(number) is usual]
    for number in taken:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, usual)
