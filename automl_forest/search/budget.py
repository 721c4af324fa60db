"""The one clock of a search, and the sizes that follow from it."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

MEMBER_SHARE = 0.2
"""Of all the work that the limit allows, what one member should take."""
NOMINAL_WORK = 240.0
"""The core-seconds that size the members when only trials are counted."""


@dataclass
class Budget:
    started: float
    seconds: float | None
    n_trials: int | None
    slots: int
    memory: float
    reserve: float = 0.0
    """What the last blend is expected to take."""
    interrupted: bool = False

    @property
    def work(self) -> float:
        """Core-seconds. Past a few cores, more members run side by side and each does not get longer."""
        return NOMINAL_WORK if self.seconds is None else self.seconds * min(self.slots, 8)

    @property
    def wrap_up_deadline(self) -> float:
        return np.inf if self.seconds is None else self.started + self.seconds - 0.1

    @property
    def deadline(self) -> float:
        """When training stops."""
        return self.wrap_up_deadline - self.reserve - min(0.01 * (self.seconds or 0), 2.0)

    def seconds_left(self) -> float:
        return 0.0 if self.interrupted else self.deadline - time.monotonic()

    @contextmanager
    def ended_by_ctrl_c(self) -> Iterator[None]:
        """The first Ctrl-C only ends the budget: as an exception it could land in a finaliser or a library's lock."""

        def interrupt(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if not is_ours or threading.current_thread() is not threading.main_thread():
            yield
            return
        signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def used(self, n_tried: int) -> float:
        by_time = 0.0 if self.seconds is None else (time.monotonic() - self.started) / self.seconds
        return min(1.0, max(by_time, n_tried / (self.n_trials or np.inf)))

    def folds(self, n_rows: int, n_features: int, n_outputs: int) -> tuple[int, int]:
        """Into how many parts to cut the rows, and how many of them to hold out in turn."""
        load = n_rows * (n_features + 10) * max(1, n_outputs / 2) / self.work
        if self.seconds is None or load > 2_500:
            if load < 100_000 or self.seconds is None:
                return 5, 5
            return (3, 3) if load < 300_000 or n_rows < 50_000 else (max(8, n_rows // 50_000), 1)
        return 8, 8
