"""One fit as a library sees it, and the loop that adds rounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from automl_forest.contract.monitor import Monitor

from .stopping import Plateau

ROUNDS_PER_REPORT = 5
REPORT_SHARE = 0.04
"""Long runs change slowly, so their reports are about this share of the rounds apart."""
PATIENCE_GROWTH = 0.05
"""Long runs improve slowly, so each round done adds this much patience."""


@dataclass(frozen=True)
class Training:
    """One fit's data and settings. Labels are class positions, or standardised values."""

    X: np.ndarray
    labels: np.ndarray
    weight: np.ndarray | None
    categorical: np.ndarray
    n_classes: int
    """Zero in regression."""
    quantile: float | None
    power: float | None
    """Of the Tweedie deviance. The labels are then multiples of their mean."""
    monotone: np.ndarray | None
    """For each column, 1 if the output may only rise with it, -1 if only fall, or 0."""
    params: dict[str, Any]
    """Under the library's main names: the user's options, the learning rate, the seed and the threads."""
    n_rounds: int
    own_patience: int
    """The user's, or zero."""
    monitor: Monitor | None
    watched_labels: np.ndarray | None
    finish: Callable[[np.ndarray], np.ndarray]
    """From the library's output to the estimator's."""
    cache: dict[str, Any]
    """For the binned rows, which the fits of other targets may already have made."""

    @property
    def patience(self) -> float:
        return self.own_patience or min(max(2.5 / self.params["learning_rate"], 15), 150)

    def plateau(self, growth: float = 0.0) -> Plateau:
        """The rule for stopping early. A patience that the user has set does not grow."""
        assert self.monitor
        growth = 0.0 if self.own_patience else growth
        return Plateau(self.patience, growth, len(self.monitor.X), self.n_classes > 0)

    def report_period(self, n_done: int) -> int:
        """The rounds between two reports, which leave several within the patience."""
        longest = min(REPORT_SHARE * n_done, self.patience / 2)
        return ROUNDS_PER_REPORT * max(1, int(longest / ROUNDS_PER_REPORT))

    def boost(self, add_round: Callable[[int], object], watch: Callable[[], np.ndarray]) -> int:
        """Add rounds until the monitor has seen enough, and return how many to keep."""
        monitor = self.monitor
        if monitor is None:
            for at in range(self.n_rounds):
                add_round(at)
            return self.n_rounds
        plateau, next_report = self.plateau(PATIENCE_GROWTH), ROUNDS_PER_REPORT
        for n_done in range(1, self.n_rounds + 1):
            add_round(n_done - 1)
            if n_done in (next_report, self.n_rounds, monitor.last_step) or monitor.time_used >= 1:
                next_report = n_done + self.report_period(n_done)
                monitor.report(n_done, self.finish(watch()))
                has_stalled = monitor.last_step is None and plateau.reached(n_done, monitor.best_loss)
                if has_stalled or monitor.should_stop(patience=math.inf):
                    break
        return monitor.best_step or n_done
