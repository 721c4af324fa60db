"""What a search may spend, and the sizes that follow from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from automl_forest.search.settings import SearchSettings

RETURN_SECONDS = 0.1
"""For closing the workers and returning."""
OVERRUN_SHARE, OVERRUN_SECONDS = 0.05, 1.0
SLACK_SHARE, MOST_SLACK = 0.03, 4.0
"""Of the time limit, what is kept for thinning the model and finishing the record."""


@dataclass(frozen=True)
class Budget:
    """A time limit, a number of trials, or both. Without a time limit the search is *counted*, and reads no clock."""

    seconds: float | None
    n_trials: int | None
    elapsed: Callable[[], float]
    """The clock: seconds since the fit began."""
    cores: Callable[[], int]
    """As many as the executor has now."""
    settings: SearchSettings

    @property
    def is_timed(self) -> bool:
        return self.seconds is not None

    @property
    def work(self) -> float:
        """The core-seconds by which members are sized."""
        if self.seconds is None:
            return self.settings.nominal_work
        return self.seconds * min(self.cores(), self.settings.most_cores_per_member)

    def window(self, n_started: int) -> int:
        """How many members a counted search has under way. It opens slowly, since the first results teach the most."""
        settings = self.settings
        widest = min(int(settings.window_share * (self.n_trials or 0)), settings.largest_window)
        return max(settings.smallest_window, min(widest, n_started // 2))

    def seconds_to_return(self) -> float:
        return math.inf if self.seconds is None else self.seconds - RETURN_SECONDS - self.elapsed()

    def seconds_to_blend(self) -> float:
        """A last blend that runs late is worth half of the overrun that the time limit allows."""
        return self.seconds_to_return() + max(OVERRUN_SECONDS, OVERRUN_SHARE * (self.seconds or 0)) / 2

    def seconds_to_train(self, blend_seconds: float) -> float:
        """What is left, less the time for one last blend."""
        slack = min(SLACK_SHARE * (self.seconds or 0), MOST_SLACK)
        return self.seconds_to_return() - slack - self.settings.final_blend_margin * blend_seconds

    def allows_another(self, n_started: int) -> bool:
        return self.n_trials is None or n_started < self.n_trials

    def share_used(self, n_started: int) -> float:
        by_time = 0.0 if self.seconds is None else self.elapsed() / self.seconds
        by_trials = 0.0 if self.n_trials is None else n_started / self.n_trials
        return min(1.0, max(by_time, by_trials))

    def folds(self, n_rows: int, n_features: int, n_outputs: int) -> tuple[int, int]:
        """Into how many parts to cut the rows, and how many of them to hold out in turn."""
        settings = self.settings
        cells = n_rows * (n_features + 10) * max(1, n_outputs / 2)  # A row costs about as much as ten features.
        load = cells / self.work
        if self.is_timed and load <= settings.light_load:
            return settings.light_folds, settings.light_folds
        if not self.is_timed or load < settings.heavy_load:
            return settings.usual_folds, settings.usual_folds
        if load < settings.huge_load or n_rows < settings.holdout_rows:
            return settings.heavy_folds, settings.heavy_folds
        return max(settings.light_folds, n_rows // settings.holdout_rows), 1
