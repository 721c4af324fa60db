"""Holds the libraries' own thread pools to one thread while ours run, or the two would fight over the cores."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

native_pools = cache(ThreadpoolController)  # Finding them takes longer than a small fit.


class _SharedLimit:
    """BLAS has one limit for the whole process, so the last thread to leave restores it."""

    def __init__(self) -> None:
        self._lock, self._n_holders, self._limit = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._n_holders:
                self._limit.enter_context(native_pools().limit(limits=1, user_api="blas"))
            self._n_holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_holders -= 1
                if not self._n_holders:
                    self._limit.close()


one_blas_thread = _SharedLimit()
