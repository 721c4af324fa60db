"""Decides whether another layer has earned its place.

Out-of-fold scores alone cannot tell. A training row's meta-features come from models that saw the rows it is
validated against, and an upper layer can read their labels back out, above all where rows repeat.
So a gain must first stand out from the noise, and then show again on rows that no layer has seen.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from automl_forest.contract.errors import AutoForestError, caused_by
from automl_forest.contract.recipe import Member
from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer, covered
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.stack import Stack
from automl_forest.ensemble.stacking import LayerInput
from automl_forest.training.job import Job, first_error
from automl_forest.training.resizing import resized
from automl_forest.training.trainer import Trainer

FEWEST_ROWS = 100
BLOCKS = 10
SMALL_TABLE = 2_000
"""Below this the audit has few rows to go by, so the gain must be two standard errors and not one."""
CREDIBLE_SHARE = 0.25
"""Of the out-of-fold gain, what must be left on unseen rows."""
CREDIBLE_SHARE_OF_EQUAL_ROWS = 0.8
"""The same where folds part equal rows, whose meta-features hold each other's labels."""
AUDIT_ROWS = 20_000
AUDIT_MEMBERS = 2
AUDIT_FOLDS = 3


def stands_out(stack: Stack, data: Dataset, scorer: Scorer) -> bool:
    """Whether the top layer's out-of-fold gain is larger than chance, by a jackknife over blocks of rows."""
    rows = covered(stack.oof)
    if stack.lower is None or len(rows) < FEWEST_ROWS or not stack.weights.any():
        return False
    block = data.plan.parts(BLOCKS, rows, salt=3)
    kept = [rows[block != each] for each in np.unique(block)]
    gains = [scorer.error(data, stack.lower.oof, each) - scorer.error(data, stack.oof, each) for each in kept]
    margin = 2 if len(rows) < SMALL_TABLE else 1
    return len(kept) > 2 and bool(np.mean(gains) > margin * np.std(gains) * np.sqrt(len(kept) - 1))


class Audit:
    """Tests a stack's top layer on a slim twin of the cascade, grown without a quarter of the rows.

    It never waits for its own tasks. After `begin`, call `advance` after each `Scheduler.wait` until it `is_over`.
    The twin is kept, so auditing a taller stack fits only the new layer.
    ``effort`` is the share of their usual time that its members train for, where they are bagged.
    """

    def __init__(self, trainer: Trainer, scorer: Scorer, n_threads: int = 1, effort: float = 1.0) -> None:
        self._data = data = trainer.data
        seen, unseen = data.plan.split(4, salt=4)[-1]
        self._trainer = Trainer(data.take(_thinned(seen), AUDIT_FOLDS), trainer.registry, trainer.scheduler)
        self._unseen = data.take(_thinned(unseen), AUDIT_FOLDS)
        self._scorer, self._n_threads, self._effort = scorer, n_threads, effort
        self._twin: Stack | None = None
        self._twin_errors: list[float] = []
        self.is_over = self.is_confirmed = False
        self.error: AutoForestError | None = None
        """Why the twin could not be fitted or scored, if that is how it ended."""

    def begin(self, stack: Stack, fit_seconds: float | None = None, timeout: float = math.inf) -> None:
        self.is_over = self.is_confirmed = False
        self.leader = leaders(stack)[0]
        self._steps = self._audit(stack, fit_seconds, timeout)
        self.advance()

    def advance(self) -> None:
        self._trainer.advance()
        next(self._steps, None)

    def _audit(self, stack: Stack, fit_seconds: float | None, timeout: float) -> Iterator[None]:
        """Yields whenever it has to wait."""
        for depth in range(len(self._twin_errors), len(stack.levels)):
            level = stack.levels[depth]
            layer_input = self._twin_input(level)
            meta_features = layer_input.meta_features if layer_input else None
            members = [self._lightened(member) for member in leaders(level)]
            jobs = [Job(member, depth, meta_features, fit_seconds, timeout) for member in members]
            for job in jobs:
                self._trainer.start(job)
            while not all(job.is_over for job in jobs):
                yield
            if error := first_error(jobs):
                self.is_over, self.error = True, error
                return
            task = self._trainer.scheduler.submit_locally(partial(self._extend_twin, jobs, layer_input, level))
            while not task.is_over:
                yield
            if task.error:
                self.is_over, self.error = True, caused_by(task.error, "Its twin could not predict")
                return
            self._twin, error_on_unseen = task.result
            self._twin_errors.append(error_on_unseen)
        before, after = (self._scorer.error(self._data, level.oof) for level in stack.levels[-2:])
        gain_on_unseen = self._twin_errors[-2] - self._twin_errors[-1]
        parts_equal_rows = not stack.is_out_of_bag and self._data.equal_rows is not None
        credible_share = CREDIBLE_SHARE_OF_EQUAL_ROWS if parts_equal_rows else CREDIBLE_SHARE
        self.is_over, self.is_confirmed = True, gain_on_unseen > credible_share * (before - after)

    def _lightened(self, member: Member) -> Member:
        """Fewer bags make a model noisier, but fewer steps would make it another model."""
        registry = self._trainer.registry
        effort = self._effort if registry.learner(member.learner).out_of_bag else 1
        return resized(member, registry, self._data.problem, effort)

    def _twin_input(self, level: Stack) -> LayerInput | None:
        twin = self._twin
        if twin is None or level.input is None:
            return None
        screens = level.input.encoder.screening_threshold is not None
        return twin.input_for_next(self._trainer.data, screens, level.is_residual)

    def _extend_twin(self, jobs: list[Job], layer_input: LayerInput | None, level: Stack) -> tuple[Stack, float]:
        data = self._trainer.data
        candidates = [Candidate.of(job, data) for job in jobs]
        twin = Stack.blend(candidates, data, self._scorer, self._twin, layer_input, corrects=bool(level.correction))
        return twin, self._scorer.error(self._unseen, twin.model().predict(self._unseen.table, self._n_threads))


def leaders(level: Stack) -> list[Member]:
    """The heaviest members of the top layer, each with another learner."""
    heaviest: dict[str, Member] = {}
    for candidate in [*level.by_weight(), *level.candidates]:
        heaviest.setdefault(candidate.member.learner, candidate.member)
    return list(heaviest.values())[:AUDIT_MEMBERS]


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // AUDIT_ROWS + 1]
