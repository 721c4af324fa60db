"""When boosting has stopped paying."""

from collections import deque

NEGLIGIBLE = 0.03
"""A gain in the total log loss, as a share of what one row lost at the start."""


class Plateau:
    """Follows the held-out loss, and says when it has gained too little for too many rounds.

    Where classes are separable, every round sharpens the probabilities and the log loss falls for ever.
    Such gains must not count. The error of values has no natural scale, so there any gain does.
    """

    def __init__(self, patience: float, growth: float, n_rows: int, is_log_loss: bool) -> None:
        self._patience, self._growth = patience, growth
        self._negligible_share = NEGLIGIBLE / n_rows if is_log_loss else 0.0
        self._negligible = 0.0
        self._bests: deque[tuple[int, float]] = deque()

    def reached(self, n_rounds: int, loss: float) -> bool:
        """Record the loss after this many rounds. The patience grows by ``growth`` with each of them."""
        if not self._bests:
            self._negligible = self._negligible_share * loss
        if not self._bests or loss < self._bests[-1][1]:
            self._bests.append((n_rounds, loss))
        # Of the losses that are as good as the best, the earliest marks the last real gain.
        while self._bests[0][1] > self._bests[-1][1] + self._negligible:
            self._bests.popleft()
        return n_rounds - self._bests[0][0] >= self._patience + self._growth * n_rounds
