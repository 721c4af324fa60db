"""Runs tasks in order of priority, as far as the executor's cores and memory allow."""

import bisect
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Event, RLock
from typing import Any

from automl_forest.runtime.executor import Executor, Machine, OutOfMemory


@dataclass(eq=False)
class Task:
    """A call, what it needs and, once `Scheduler.wait` has seen it end, how it went."""

    function: Callable[..., Any]
    arguments: Sequence[Any] = ()
    n_bytes: float = 0.0
    max_threads: int = 1
    """It gets more than one only from cores that would otherwise idle."""
    timeout: float = math.inf
    priority: float = 0.0
    """The lowest goes first."""

    is_over: bool = field(default=False, init=False)
    result: Any = field(default=None, init=False)
    error: BaseException | None = field(default=None, init=False)
    seconds: float = field(default=0.0, init=False)

    @classmethod
    def failed(cls, error: BaseException) -> "Task":
        """Stands for a call that could not even be made."""
        task = cls(lambda: None)
        task.fail(error)
        return task

    def outcome(self) -> Any:
        """Its result. If it failed, this raises its error."""
        if self.error:
            raise self.error
        return self.result

    def fail(self, error: BaseException) -> None:
        self.is_over, self.error = True, error


@dataclass(eq=False)
class _Call:
    """A task that has been started. A local one has no machine."""

    task: Task
    future: Future[Any]
    started: float
    machine: Machine | None = None
    n_threads: int = 1
    ended: float = math.inf


@dataclass
class _Load:
    """What the calls on one machine hold."""

    n_calls: int = 0
    n_threads: int = 0
    n_bytes: float = 0.0


class Scheduler:
    """Dispatches, times out and cancels tasks. It knows nothing of what they compute.

    When a call ends, the executor's own thread starts the next in the queue, so that no worker waits for the
    caller. The tasks themselves change only inside `wait`, so the caller needs no locks.
    """

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self._queue: list[Task] = []
        self._running: list[_Call] = []
        self._ended: list[_Call] = []
        self._lock = RLock()
        self._has_news = Event()

    @property
    def cores(self) -> int:
        """At least one, so that plans can be made while a cluster is empty."""
        return max(1, sum(machine.cores for machine in self.executor.machines()))

    @property
    def largest_memory(self) -> float:
        return max((machine.memory for machine in self.executor.machines()), default=math.inf)

    def slots_for(self, n_bytes: float) -> int:
        """How many tasks of this size can run at once."""
        return max(1, sum(machine.slots_for(n_bytes) for machine in self.executor.machines()))

    @property
    def n_unfinished(self) -> int:
        """The tasks that hold a machine's cores, or wait for them."""
        with self._lock:
            return len(self._queue) + sum(call.machine is not None for call in self._running)

    def submit(self, task: Task) -> Task:
        """Queue a task. It can start from the next `wait`, when all that is queued with it is known."""
        with self._lock:
            bisect.insort(self._queue, task, key=lambda each: each.priority)
        return task

    def submit_locally(self, function: Callable[[], Any]) -> Task:
        """Start a call in this process and beside the caller, for work whose inputs are too large to send."""
        task, started = Task(function), self.executor.now()
        with self._lock:
            self._follow(_Call(task, self.executor.submit_locally(function), started))
        return task

    def withdraw(self, task: Task) -> bool:
        """Take a task out of the queue, if it is there. One that runs goes on: a new worker costs seconds."""
        with self._lock:
            is_queued = task in self._queue
            if is_queued:
                self._queue.remove(task)
            return is_queued

    def cancel_all(self) -> None:
        """All that is queued, or runs on a machine. Local calls cannot be stopped, and can still be waited for."""
        with self._lock:
            self._queue.clear()
            remote = [call for call in self._running if call.machine]
            self._running = [call for call in self._running if not call.machine]
        for call in remote:
            self.executor.abandon(call.future)

    def wait(self, deadline: float = math.inf) -> None:
        """Start what can start, and return when a task is over or the deadline has come, or sooner."""
        self._dispatch()
        with self._lock:
            wake_at = min([deadline, *map(self._expiry, self._running)])
        self.executor.wait(self._has_news, max(0.0, wake_at - self.executor.now()))
        now = self.executor.now()
        with self._lock:
            self._has_news.clear()
            ended, self._ended = self._ended, []
            overdue = [call for call in self._running if self._expiry(call) <= now]
        for call in ended:
            self._report(call)
        for call in overdue:
            self._time_out(call)

    def wait_for(self, task: Task, seconds: float) -> bool:
        """Whether the task is over within that time."""
        deadline = self.executor.now() + seconds
        while not task.is_over and self.executor.now() < deadline:
            self.wait(deadline)
        return task.is_over

    def _dispatch(self) -> None:
        with self._lock:
            while self._queue and (place := self._place(self._queue[0])):
                task, (machine, n_threads), started = self._queue[0], place, self.executor.now()
                future = self.executor.submit(machine, task.function, *task.arguments, n_threads=n_threads)
                self._queue.remove(task)
                self._follow(_Call(task, future, started, machine, n_threads))

    def _place(self, task: Task) -> tuple[Machine, int] | None:
        """The emptiest machine that has room for the task, and the threads that it gets there."""
        machines = self.executor.machines()
        loads: dict[str, _Load] = defaultdict(_Load)
        for call in self._running:
            if call.machine:
                load = loads[call.machine.name]
                load.n_calls += 1
                load.n_threads += call.n_threads
                load.n_bytes += call.task.n_bytes
        idle_cores = {machine: machine.cores - loads[machine.name].n_threads for machine in machines}
        # A task that is too large for every machine still gets its chance, alone on the largest.
        n_bytes = min(task.n_bytes, self.largest_memory)

        def has_room(machine: Machine) -> bool:
            load = loads[machine.name]
            return idle_cores[machine] > 0 and load.n_calls < machine.slots and load.n_bytes + n_bytes <= machine.memory

        machine = max(filter(has_room, machines), key=idle_cores.__getitem__, default=None)
        if machine is None:
            return None
        for_lack_of_tasks = sum(idle_cores.values()) // len(self._queue)
        for_lack_of_memory = machine.cores // max(1, machine.slots_for(n_bytes))
        spare = max(1, for_lack_of_tasks, for_lack_of_memory)
        return machine, min(spare, task.max_threads, idle_cores[machine])

    def _follow(self, call: _Call) -> None:
        self._running.append(call)
        call.future.add_done_callback(lambda _: self._end(call))

    def _end(self, call: _Call) -> None:
        """Runs on whichever thread finished the call."""
        with self._lock:
            if call not in self._running:
                return
            self._running.remove(call)
            call.ended = self.executor.now()
            self._ended.append(call)
            try:
                self._dispatch()
            finally:
                self._has_news.set()

    def _report(self, call: _Call) -> None:
        task = call.task
        if task.is_over:
            return
        task.seconds = call.ended - call.started
        try:
            task.result = self.executor.receive(call.future) if call.machine else call.future.result()
        except OutOfMemory as error:
            if task.n_bytes >= self.largest_memory:
                return task.fail(error)
            # With its true size known it will have less company, and in the end none.
            task.n_bytes = 2 * max(task.n_bytes, error.n_bytes)
            self.submit(task)
        except (Exception, SystemExit) as error:
            task.fail(error)
        else:
            task.is_over = True

    def _expiry(self, call: _Call) -> float:
        if call.task.is_over:
            return math.inf
        return max(call.started, self.executor.ready_since(call.future)) + call.task.timeout

    def _time_out(self, call: _Call) -> None:
        call.task.fail(TimeoutError("it ran far past its share of the time"))
        with self._lock:
            if self.executor.abandon(call.future) and call in self._running:
                self._running.remove(call)
