"""Early stopping and soft deadlines, written once for every learner that trains in steps."""

import time
from collections.abc import Callable

import numpy as np


class Monitor:
    """Watches held-out rows while a learner trains. Passed to a ``fit`` that takes ``monitor``.

    The learner calls `report` now and then with its predictions for `X`, stops when `should_stop`
    says so, and keeps the state that it had at `best_step`.

    The same rows also score the member, and choosing the step on them would flatter that score.
    So they are cut in two, and each half's `honest_prediction` is from the other half's best step.
    """

    last_step: int | None = None
    """Where training will be told to stop, if that is known beforehand."""

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        row_loss: Callable[[np.ndarray], np.ndarray],
        first_half: np.ndarray,
        seconds: float | None = None,
    ) -> None:
        self.X, self.y, self.seconds = X, y, seconds
        self.step = self.best_step = 0
        self.best_loss = np.inf
        """The total loss of the rows at `best_step`."""
        self._row_loss = row_loss
        self._sides = np.where(first_half, 0, 1)
        self._best_losses = [np.inf, np.inf]
        self._best_predictions: dict[int, np.ndarray] = {}
        self._started = time.monotonic()

    def report(self, step: int, prediction: np.ndarray) -> bool:
        """Record class probabilities or values for `X`, and say whether they are the best so far."""
        prediction = prediction.reshape(len(self.X), -1).copy()  # The learner may write to it again.
        losses = np.bincount(self._sides, self._row_loss(prediction), minlength=2).tolist()
        for side, loss in enumerate(losses):
            self._best_predictions.setdefault(side, prediction)
            if loss <= self._best_losses[side]:
                self._best_losses[side], self._best_predictions[side] = loss, prediction
        self.step = step
        if sum(losses) < self.best_loss:
            self.best_loss, self.best_step = sum(losses), step
        return self.best_step == step

    @property
    def honest_prediction(self) -> np.ndarray | None:
        """None until the first report."""
        best = self._best_predictions
        return np.where(self._sides[:, None], best[0], best[1]) if best else None

    @property
    def time_used(self) -> float:
        """The share of this fit's time that is gone; always 0 without a time limit."""
        return 0.0 if self.seconds is None else (time.monotonic() - self._started) / self.seconds

    def should_stop(self, patience: float) -> bool:
        """Whether time is up, or nothing has improved for ``patience`` steps."""
        return self.time_used >= 1 or self.step - self.best_step >= patience


class Countdown(Monitor):
    """For a fit on all rows, with none to watch: stops at the step that the folds found best."""

    def __init__(self, X: np.ndarray, y: np.ndarray, steps: int, seconds: float | None) -> None:
        super().__init__(X, y.squeeze(), np.zeros_like, np.ones(len(X), bool), seconds)
        self.last_step: int = steps

    def report(self, step: int, prediction: np.ndarray) -> bool:
        self.step = step
        if step <= self.last_step or not self.best_step:
            self.best_step = step
        return self.best_step == step

    def should_stop(self, patience: float) -> bool:
        return self.time_used >= 1 or self.step >= self.last_step
