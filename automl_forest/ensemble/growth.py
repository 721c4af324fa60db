"""Grows a cascade from a recipe."""

from collections.abc import Sequence
from dataclasses import dataclass

from automl_forest.contract.recipe import Member
from automl_forest.data.scoring import Scorer
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.depth import FEWEST_ROWS, Audit, stands_out
from automl_forest.ensemble.log import Log
from automl_forest.ensemble.stack import Footing, Stack
from automl_forest.training.trainer import Job, Trainer


@dataclass
class Grower:
    trainer: Trainer
    scorer: Scorer
    log: Log
    screening: bool
    min_gain: float
    corrects: bool

    def grow(self, layers: Sequence[Sequence[Member]], max_layers: int, last: Sequence[Member]) -> Stack:
        """Fit the layers, repeat the top one for as long as that helps, and end with ``last`` if it is given."""
        data = self.trainer.data
        stack = self._add(None, layers[0])
        for members in layers[1:]:
            stack = self._add(stack, members)
        audit = None
        while len(stack.levels) < max_layers and len(data) >= FEWEST_ROWS and len(data.plan.folds) > 1:
            taller = self._add(stack, layers[-1], is_final=False)
            if not stands_out(taller, data, self.scorer):
                break
            audit = audit or Audit(self.trainer, self.scorer)
            if not audit.confirms(taller):
                self.log.say("note", f"Layer {len(taller.levels)} gained only on rows that the layer below had seen.")
                break
            stack = taller
            self.log.best(stack)
            # Gains shrink about tenfold from one layer to the next, so after a small one there is little left.
            before, after = (data.total_loss(level.oof) for level in stack.levels[-2:])
            if self.min_gain and after > (1 - self.min_gain) * before:
                break
        return self._add(stack, last) if last else stack

    def _add(self, stack: Stack | None, members: Sequence[Member], is_final: bool = True) -> Stack:
        data, footing = self.trainer.data, None
        if stack:
            footing = Footing.on(stack.candidates, data, stack.oof if self.screening else None)
        depth = len(stack.levels) if stack else 0
        jobs = [Job(member, depth, footing.below if footing else None) for member in members]
        self.trainer.run(jobs)
        candidates = [Candidate.of(job, data) for job in jobs]
        for candidate in candidates:
            self.log.finished(candidate)
        taller = Stack.blend(candidates, data, self.scorer, stack, footing, self.corrects)
        if is_final:
            self.log.best(taller)
        return taller
