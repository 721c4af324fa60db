"""The progress display: an ordinary plugin that observes events."""

from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from automl_forest.contract.events import Event
from automl_forest.contract.hooks import hookimpl
from automl_forest.model.evaluation import figure


class ProgressDisplay:
    """One live line in a terminal or a notebook. With ``verbose=2``, also a line per event, even in a pipe."""

    def __init__(self, verbose: int) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False)
        self._verbose = verbose
        self._best, self._n_members = "no model yet", 0
        self._bar: Progress | None = None
        self._cell: Any = None

    @hookimpl
    def observe(self, event: Event) -> None:
        console = self._console
        if event.kind == "best":
            self._best = f"best {figure(event.score)} with {event.message}"
        elif event.kind == "member":
            self._n_members += 1
        line = f"{self._n_members} tried, {self._best}"
        if self._verbose > 1 or (event.kind in ("start", "note") and (console.is_terminal or console.is_jupyter)):
            score = "" if event.score is None else f" ({figure(event.score)})"
            console.print(f"{event.seconds:6.1f} s  {event.kind}: {event.message}{score}", soft_wrap=True)
        if console.is_jupyter:
            from IPython.display import Pretty, display

            self._cell = self._cell or display(Pretty(""), display_id=True)
            self._cell.update(Pretty(f"{event.seconds:.0f} s: {line}"))
        elif console.is_terminal:
            if self._bar is None:
                columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
                self._bar = Progress(*columns, console=console, refresh_per_second=4)
                self._bar.add_task("", total=None)
                self._bar.start()
            total = None if event.progress is None else 1
            self._bar.update(self._bar.task_ids[0], description=line, completed=event.progress, total=total)
            if event.kind == "end":
                self._bar.stop()
