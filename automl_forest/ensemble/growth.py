"""Grows a cascade from a recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from automl_forest.contract.recipe import Member
from automl_forest.data.scoring import Scorer
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.depth import FEWEST_ROWS, Audit, stands_out
from automl_forest.ensemble.log import Log
from automl_forest.ensemble.outcome import Outcome
from automl_forest.ensemble.stack import Stack
from automl_forest.training.job import Job
from automl_forest.training.trainer import Trainer

AUDIT_EFFORT = 0.4
"""An audit only has to tell a real gain from a leak, so its forests need few trees, unless there are many classes."""


@dataclass
class Grower:
    """Fits given layers, and repeats the top one for as long as that helps on unseen rows."""

    trainer: Trainer
    scorer: Scorer
    log: Log
    screening: bool
    min_gain: float
    """The share by which a repeated layer must cut the loss for another to be tried."""
    corrects: bool
    n_threads: int
    """For what is predicted in this process."""
    is_residual: bool = False
    """Whether upper layers learn the residuals of the blend below, and not the target."""

    def grow(self, layers: Sequence[Sequence[Member]], max_layers: int, last: Sequence[Member]) -> Stack:
        """``last``, unless it is empty, is one more layer at the very top."""
        data = self.trainer.data
        stack = self._keep(self._add_layer(None, layers[0]))
        for members in layers[1:]:
            if self._obeys_stop():
                return stack
            stack = self._keep(self._add_layer(stack, members))
        can_validate_depth = len(data) >= FEWEST_ROWS and len(data.plan.folds) > 1
        while can_validate_depth and len(stack.levels) < max_layers and not self._obeys_stop():
            taller = self._add_layer(stack, [self._repeated(member) for member in layers[-1]])
            if not (stands_out(taller, data, self.scorer) and self._passes_audit(taller)):
                break
            before, stack = stack, self._keep(taller)
            # Gains shrink about tenfold from one layer to the next, so after a small one there is little left.
            if self.min_gain and data.total_loss(stack.oof) > (1 - self.min_gain) * data.total_loss(before.oof):
                break
        return self._keep(self._add_layer(stack, last)) if last and not self._obeys_stop() else stack

    def _add_layer(self, lower: Stack | None, members: Sequence[Member]) -> Stack:
        data = self.trainer.data
        if lower is None:
            layer_input, jobs = None, [Job(member) for member in members]
        else:
            layer_input = lower.input_for_next(data, self.screening, self.is_residual)
            jobs = [Job(member, len(lower.levels), layer_input.meta_features) for member in members]
        self.trainer.run(jobs)
        candidates = [Candidate.of(job, data) for job in jobs]
        for job, candidate in zip(jobs, candidates):
            self.log.member(Outcome.scored(job, self.scorer.score(data, candidate.oof)))
        return Stack.blend(candidates, data, self.scorer, lower, layer_input, self.corrects)

    def _repeated(self, member: Member) -> Member:
        defaults = self.trainer.registry.learner(member.learner).repeated(self.trainer.data.problem)
        return replace(member, params={**defaults, **member.params})

    def _obeys_stop(self) -> bool:
        if self.log.is_told_to_stop:
            self.log.note("An observer stopped the cascade; it has the layers that were finished.")
        return self.log.is_told_to_stop

    def _keep(self, stack: Stack) -> Stack:
        self.log.best(stack)
        return stack

    def _passes_audit(self, stack: Stack) -> bool:
        audit = self._audit
        audit.begin(stack)
        while not audit.is_over:
            self.trainer.scheduler.wait()
            audit.advance()
        if audit.error:
            raise audit.error
        if not audit.is_confirmed:
            self.log.say("note", f"Layer {len(stack.levels)} gained only on rows that the layer below had seen.")
        return audit.is_confirmed

    @cached_property
    def _audit(self) -> Audit:
        effort = 1 if self.trainer.data.task == "multiclass" else AUDIT_EFFORT
        return Audit(self.trainer, self.scorer, self.n_threads, effort)
