"""The candidates that a search holds, and the best cascade that can be made of them."""

from dataclasses import dataclass, field

import numpy as np

from automl_forest.contract.recipe import Member
from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer
from automl_forest.ensemble.calibration import Calibration
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.stack import Footing, Stack
from automl_forest.search.latency import Latency

POOL_SIZE = 24
FEWEST_MEMBERS = 3
"""With fewer, the blend says little about what is worth trying."""
MIXES = (0.1, 0.3, 0.6, 1.0)


@dataclass
class Ensemble:
    data: Dataset
    scorer: Scorer
    latency: Latency | None
    pools: list[list[Candidate]] = field(default_factory=lambda: [[]])
    """By depth."""
    footings: list[Footing] = field(default_factory=list)
    """Under each layer but the first. Once laid, a footing stays, while the layer below may still gain members."""
    n_proven: int = 1
    """The layers that have earned their place."""
    best: Stack | None = None
    tallest: Stack | None = None
    """With one layer on trial, if there is one."""

    def add(self, candidate: Candidate) -> None:
        self.pools[candidate.depth].append(candidate)

    def open_layer(self, feeders: list[Candidate]) -> None:
        self.footings.append(Footing.on(feeders, self.data))
        self.pools.append([])

    def close_layer(self) -> None:
        del self.footings[self.n_proven - 1 :], self.pools[self.n_proven :]

    def blend(self) -> None:
        """Choose the weights anew, and forget the weakest of the candidates that no longer matter."""
        stack = None
        for depth, pool in enumerate(self.pools):
            if not pool:
                break
            footing = self.footings[depth - 1] if depth else None
            stack = Stack.blend(list(pool), self.data, self.scorer, stack, footing, corrects=not self.latency)
            while self.latency and (spared := self.latency.without_least_useful(stack)):
                stack = Stack.blend(spared, self.data, self.scorer)
            feeders = self.footings[depth].feeders if depth < len(self.footings) else []
            needed = stack.pruned(feeders).candidates
            if len(pool) > POOL_SIZE:
                idle = sorted(
                    (each for each in pool if each not in needed), key=lambda each: self.data.total_loss(each.oof)
                )
                pool[:] = [*needed, *idle[: max(0, POOL_SIZE - len(needed))]]
            if depth < self.n_proven:
                self.best = stack
        self.tallest = stack

    def weighted_members(self) -> list[tuple[float, Member]]:
        """Those that the best cascade averages, with their weights."""
        shares = self.best.shares() if self.best else {}
        return [(shares[each.key], each.member) for pool in self.pools for each in pool if shares.get(each.key)]

    def gain(self, prediction: np.ndarray, rows: np.ndarray, is_calibrated: bool = True) -> tuple[float, float]:
        """By how many percent the best loss falls with this mixed in, and with this alone."""
        if self.best is None:
            return 0.0, 0.0
        losses = self._mixed_losses(self.best, prediction, rows, is_calibrated).sum(axis=1)
        gains = 100 * (1 - losses[1:] / max(losses[0], 1e-30))
        return float(gains.max()), float(gains[-1])

    def is_convinced_by(self, prediction: np.ndarray, rows: np.ndarray, n_rivals: int) -> bool:
        """Whether its gain, in standard errors, is more than the luckiest of this many useless members would show."""
        if self.best is None or len(self.pools[0]) < FEWEST_MEMBERS:
            return True
        losses = self._mixed_losses(self.best, prediction, rows, is_calibrated=True)
        falls = losses[0] - losses[1:]
        return bool((falls.mean(axis=1) > falls.std(axis=1) * np.sqrt(2 * np.log1p(n_rivals) / len(rows))).any())

    def _mixed_losses(self, stack: Stack, prediction: np.ndarray, rows: np.ndarray, is_calibrated: bool) -> np.ndarray:
        """Each row's loss under the stack's average alone, and then with each share of the prediction mixed in."""
        y, weights = self.data.y[rows], self.data.weights(rows)
        if y.ndim == 1 and not is_calibrated:
            prediction = Calibration.fit(prediction, y, weights)(prediction)
        average = stack.oof if stack.uncorrected is None else stack.uncorrected
        now, new = (self.data.loss.linear_term(y, each) for each in (average[rows], prediction))
        return np.nan_to_num(
            [weights * self.data.loss.of_linear_term(y, now + mix * (new - now)) for mix in (0, *MIXES)]
        )
