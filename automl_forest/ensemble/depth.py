"""Decides whether another layer has earned its place.

Out-of-fold scores alone cannot tell. A training row's vectors come from models that saw the rows it is
validated against, and an upper layer can read their labels back out, above all where rows repeat.
So a gain must first stand out from the noise, and then show again on rows that no layer has seen.
"""

from collections.abc import Sequence

import numpy as np

from automl_forest.contract.recipe import Member
from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer, covered
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.stack import Footing, Stack
from automl_forest.training.trainer import Job, Trainer

FEWEST_ROWS = 100
BLOCKS = 10
SMALL_TABLE = 2_000
"""Below this the audit has few rows to go by, so the gain must be two standard errors and not one."""
CREDIBLE_SHARE = 0.25
"""Of the out-of-fold gain, what must be left on unseen rows."""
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
    """A slim twin of the cascade, grown without a quarter of the rows and scored on them."""

    def __init__(self, trainer: Trainer, scorer: Scorer) -> None:
        self._data = data = trainer.data
        seen, unseen = data.plan.split(4, salt=4)[-1]
        seen = seen[:: len(seen) // AUDIT_ROWS + 1]
        self._trainer = Trainer(data.take(seen, AUDIT_FOLDS), trainer.registry, trainer.executor)
        self._unseen = data.take(unseen[:: len(unseen) // AUDIT_ROWS + 1], AUDIT_FOLDS)
        self._scorer = scorer
        self._twin: Stack | None = None
        self._errors: list[float] = []

    def confirms(self, stack: Stack, seconds: float | None = None, deadline: float = np.inf) -> bool:
        """Whether the twin too gains by the stack's top layer."""
        data = self._trainer.data
        for depth, level in list(enumerate(stack.levels))[len(self._errors) :]:
            footing = None
            if self._twin and level.footing:
                screens = level.footing.bridge.confident is not None
                footing = Footing.on(self._twin.candidates, data, self._twin.oof if screens else None)
            jobs = [Job(member, depth, footing.below if footing else None, seconds) for member in leaders(level)]
            self._trainer.run(jobs, deadline)
            candidates = [Candidate.of(job, data) for job in jobs]
            self._twin = Stack.blend(candidates, data, self._scorer, self._twin, footing, bool(level.correction))
            prediction = self._twin.model().predict(self._unseen.table, self._trainer.executor.threads)
            self._errors.append(self._scorer.error(self._unseen, prediction))
        before, after = (self._scorer.error(self._data, level.oof) for level in stack.levels[-2:])
        return self._errors[-2] - self._errors[-1] > CREDIBLE_SHARE * (before - after)


def leaders(level: Stack) -> Sequence[Member]:
    """The heaviest members of the top layer, each with another learner."""
    heaviest: dict[str, Member] = {}
    for at in np.argsort(-level.weights, kind="stable"):
        heaviest.setdefault(level.candidates[at].member.learner, level.candidates[at].member)
    return list(heaviest.values())[:AUDIT_MEMBERS]
