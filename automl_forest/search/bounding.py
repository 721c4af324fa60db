"""A search's last step: keeps no more fold models than the prediction needs, or than ``max_predict_ms`` allows."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer
from automl_forest.data.table import Table
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.compaction.costs import Costs
from automl_forest.ensemble.compaction.distance import Error
from automl_forest.ensemble.compaction.selection import Selection
from automl_forest.ensemble.compaction.thinning import thin
from automl_forest.ensemble.predictor import Model
from automl_forest.ensemble.stack import Stack
from automl_forest.search.latency import Latency

BATCH_ROWS, FEWEST_BATCH_ROWS, BATCH_CELLS = 250, 50, 10_000
MOST_BATCHES = 6
NEGLIGIBLE = 1e-3
"""A rise in the error for which a limit on latency need not be used up."""


@dataclass(frozen=True)
class Bounds:
    """Compares models on training rows. Most folds have seen them, but rows mixed from several do no better."""

    data: Dataset
    scorer: Scorer
    n_jobs: int

    def thinned(self, stack: Stack, tolerance: float, seconds: float) -> Stack:
        """With fewer folds of each member. Past the seconds, it looks at no further batch of rows."""
        model = thin(stack.model(), self._batches(seconds), Error.of(self.data, stack.oof), tolerance, self.n_jobs)
        lower = None
        for level in _with_members(stack, model, [range(len(layer.members)) for layer in model.layers]):
            lower = replace(level, lower=lower)
        return lower or stack

    def quick_enough(self, stack: Stack, latency: Latency, corrects: bool) -> Stack:
        """The nearest imitation that is within the limit. Its members are blended anew, so its scores are its own."""
        whole = stack.model()
        costs = Costs.in_seconds(whole, latency.row)
        selection = Selection(whole, next(self._batches(0)), Error.of(self.data, stack.oof), costs, self.n_jobs)
        imitations = sorted(selection.imitations(NEGLIGIBLE), key=lambda each: each.distance)
        likely = (each for each in imitations if 1000 * each.cost <= latency.room and latency.allows(each.model))
        if (chosen := next(likely, None)) is None:
            return Stack.blend([self._best_alone(stack, latency)], self.data, self.scorer)
        lower = None
        for level in _with_members(stack, chosen.model, chosen.positions):
            lower = Stack.blend(level.candidates, self.data, self.scorer, lower, level.input, corrects)
        return next(level for level in reversed((lower or stack).levels) if level.weights.any()).without_unused()

    def _best_alone(self, stack: Stack, latency: Latency) -> Candidate:
        """One fold of one member. The search has admitted only those that were quick enough so."""
        candidates = stack.levels[0].candidates
        best = min(candidates, key=lambda each: (not latency.admits(each), self.data.total_loss(each.oof)))
        return replace(best, fitted=replace(best.fitted, folds=best.fitted.folds[-1:]))

    def _batches(self, seconds: float) -> Iterator[Table]:
        started = time.monotonic()
        rows = np.random.default_rng(0).permutation(self.data.trainable(np.arange(len(self.data))))
        size = np.clip(BATCH_CELLS // self.data.n_outputs, FEWEST_BATCH_ROWS, BATCH_ROWS)
        rows = rows[: MOST_BATCHES * size]
        for n_done, batch in enumerate(np.array_split(rows, max(1, len(rows) // size)), start=1):
            yield self.data.table.take(batch)
            if (time.monotonic() - started) * (n_done + 1) / n_done > seconds:
                return


def _with_members(stack: Stack, model: Model, positions: Sequence[Sequence[int]]) -> Iterator[Stack]:
    """The levels, with the model's members as the candidates at these positions. Nothing else of them has changed."""
    new: dict[Candidate, Candidate] = {}
    for level, layer, kept in zip(stack.levels, model.layers, positions):
        input = replace(level.input, sources=[new[each] for each in level.input.sources]) if level.input else None
        old = [level.candidates[at] for at in kept]
        new = {candidate: replace(candidate, fitted=member) for candidate, member in zip(old, layer.members)}
        yield replace(level, candidates=list(new.values()), input=input)
