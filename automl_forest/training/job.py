"""One member on its way through its fits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from automl_forest.contract.errors import AutoForestError, caused_by
from automl_forest.contract.recipe import Member
from automl_forest.runtime.scheduler import Task
from automl_forest.training.fits import FitOutput
from automl_forest.training.inputs import MetaFeatures
from automl_forest.training.stages import FittedStage


@dataclass(eq=False)
class Job:
    """What to train, within which limits, and how far the trainer has got.

    Its fits are numbered: first those that score the member (its folds, or one out of bag), and then its refits.
    They are taken in in that order, whichever ends first, so that timing cannot change what a job comes to.
    """

    member: Member
    depth: int = 0
    meta_features: MetaFeatures | None = None
    fit_seconds: float | None = None
    """What each fit should take."""
    timeout: float = math.inf
    """The seconds after which a fit is killed."""
    on_probation: bool = False
    """While this is set, only the first fit counts."""

    is_out_of_bag: bool = field(default=False, init=False)
    n_scoring_fits: int = field(default=0, init=False)
    n_refits: int = field(default=0, init=False)
    priority: int = field(default=0, init=False)
    tasks: dict[int, Task] = field(default_factory=dict, init=False)
    stages: dict[int, list[FittedStage]] = field(default_factory=dict, init=False)
    outputs: list[FitOutput] = field(default_factory=list, init=False)
    error: BaseException | None = field(default=None, init=False)

    @property
    def baseline(self) -> np.ndarray | None:
        """The blend whose residuals it learns, if it is in a residual layer."""
        return self.meta_features.baseline if self.meta_features else None

    @property
    def n_fits(self) -> int:
        return self.n_scoring_fits + self.n_refits

    @property
    def n_fits_allowed(self) -> int:
        """Refits wait for the folds, which tell them when to stop."""
        if self.on_probation:
            return 1
        return self.n_scoring_fits if len(self.outputs) < self.n_scoring_fits else self.n_fits

    @property
    def has_run_ahead(self) -> bool:
        """Whether idle workers were given its other folds while it was on probation."""
        return self.on_probation and len(self.tasks) > 1

    @property
    def is_over(self) -> bool:
        return self.error is not None or len(self.outputs) == self.n_fits

    @property
    def seconds_spent(self) -> float:
        return sum(output.seconds for output in self.outputs)

    def fold_of(self, fit: int) -> int | None:
        """The fold whose training rows a fit uses, or None if it uses all rows."""
        return fit if fit < self.n_scoring_fits and not self.is_out_of_bag else None

    def best_steps(self) -> list[int]:
        """The mean over the folds that stopped early, for each of the member's estimators."""
        steps = [output.steps for output in self.outputs[: self.n_scoring_fits] if output.steps]
        return np.mean(steps, axis=0).astype(int).tolist() if steps else []

    def take_in_finished(self) -> None:
        while not self.is_over and len(self.outputs) < self.n_fits_allowed:
            task = self.tasks.get(len(self.outputs))
            if task is None or not task.is_over:
                return
            if task.error:
                self.error = task.error
            else:
                self.outputs.append(task.result)


def first_error(jobs: Sequence[Job]) -> AutoForestError | None:
    """The first failure among these jobs, with the member's name."""
    for job in jobs:
        if job.error:
            return caused_by(job.error, f"{job.member} failed")
    return None
