"""An executor whose machines and clock are made up, to play hours on many cores in seconds."""

import heapq
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from threading import Event
from typing import Any

from automl_forest.runtime.executor import Executor, Machine

TICK = 1e-6
"""The shortest wait, without which rounding could hold the clock just short of a deadline."""


@dataclass(frozen=True)
class Played:
    """How a call goes. One that takes infinitely long hangs."""

    seconds: float
    result: Any = None
    error: BaseException | None = None


@dataclass
class Interval:
    """The time for which a call held some of a machine's cores."""

    machine: Machine
    n_threads: int
    started: float
    ended: float = math.inf


class Simulated(Executor):
    """Asks ``play`` how each call goes, and moves its clock from the end of one call to the next.

    Parameters
    ----------
    play : is called as the task's function would be, with that function first.
    machines : those that there are from each moment on. A call whose machine leaves is done again, as on Dask.
    can_kill : whether an abandoned call frees its cores.
    counts_real_time : whether the time that the caller and its local calls really take passes on the clock too.
    """

    def __init__(
        self,
        play: Callable[..., Played],
        machines: Mapping[float, Sequence[Machine]],
        can_kill: bool = True,
        counts_real_time: bool = False,
    ) -> None:
        super().__init__()
        self._play, self._can_kill, self._counts_real_time = play, can_kill, counts_real_time
        self._machines = machines[0]
        self._now = 0.0
        self._real_time_counted_until: float | None = time.perf_counter()
        """None while the simulation itself is at work."""
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()
        self._running: dict[Future[Any], tuple[Interval, Played]] = {}
        self.intervals: list[Interval] = []
        self.caller_seconds = 0.0
        for moment, present in machines.items():
            self._at(moment, partial(self._change_machines, present))

    def busy_core_seconds(self, until: float) -> float:
        return sum(each.n_threads * max(0.0, min(each.ended, until) - each.started) for each in self.intervals)

    def machines(self) -> Sequence[Machine]:
        return self._machines

    def submit(self, machine: Machine, function: Callable[..., Any], *arguments: Any, n_threads: int) -> Future[Any]:
        future = Future[Any]()
        with self._off_the_clock():
            played = self._play(function, *arguments, n_threads=n_threads)
        self._start(future, Interval(machine, n_threads, self._now), played)
        return future

    def submit_locally(self, function: Callable[[], Any]) -> Future[Any]:
        future, started = Future[Any](), time.perf_counter()
        with self._off_the_clock():
            try:
                end = partial(future.set_result, function())
            except Exception as error:
                end = partial(future.set_exception, error)
        seconds = time.perf_counter() - started if self._counts_real_time else 0.0
        self._at(self._now + seconds, end)
        return future

    def share(self, value: Any) -> Any:
        return value

    def abandon(self, future: Future[Any]) -> bool:
        if self._can_kill and future in self._running:
            interval, _ = self._running.pop(future)
            interval.ended = self._now
        return self._can_kill

    def now(self) -> float:
        if self._counts_real_time and self._real_time_counted_until is not None:
            counted_until, self._real_time_counted_until = self._real_time_counted_until, time.perf_counter()
            self.caller_seconds += self._real_time_counted_until - counted_until
            self._now += self._real_time_counted_until - counted_until
        return self._now

    def wait(self, event: Event, seconds: float) -> None:
        """Calls that ended while the caller was at work end only now: their workers are taken to have idled."""
        until = self.now() + max(seconds, TICK)
        if not event.is_set():
            next_event = self._agenda[0][0] if self._agenda else math.inf
            self._now = max(self._now, min(until, next_event))
        if self._now == math.inf:
            raise RuntimeError("The caller waits for something that will never happen.")
        while self._agenda and self._agenda[0][0] <= self._now:
            heapq.heappop(self._agenda)[-1]()

    def _at(self, moment: float, happening: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (moment, next(self._order), happening))

    def _start(self, future: Future[Any], interval: Interval, played: Played) -> None:
        self._running[future] = interval, played
        self.intervals.append(interval)
        self._at(interval.started + played.seconds, partial(self._end, future, interval))

    def _end(self, future: Future[Any], interval: Interval) -> None:
        if interval.ended < math.inf:  # It was killed, or its machine left.
            return
        _, played = self._running.pop(future)
        interval.ended = interval.started + played.seconds
        if played.error:
            future.set_exception(played.error)
        else:
            future.set_result(played.result)

    def _change_machines(self, present: Sequence[Machine]) -> None:
        self._machines = present
        for future, (interval, played) in list(self._running.items()):
            if interval.machine not in present:
                interval.ended = min(interval.ended, self._now)
                if present:
                    self._start(future, Interval(present[0], interval.n_threads, self._now), played)

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        self.now()
        self._real_time_counted_until = None
        try:
            yield
        finally:
            self._real_time_counted_until = time.perf_counter()
