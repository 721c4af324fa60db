"""A trained member with its out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member
from automl_forest.contract.storable import Storable
from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import covered
from automl_forest.ensemble.calibration import Calibration, Floor, calibrate
from automl_forest.ensemble.predictor import FittedMember
from automl_forest.training.fits import FitOutput
from automl_forest.training.fitted import FittedFold
from automl_forest.training.inputs import dataset_to_learn
from automl_forest.training.job import Job
from automl_forest.training.monotone import keeps_monotone
from automl_forest.training.residuals import residual_task, with_residuals


@dataclass(eq=False)
class Candidate(Storable):
    """A member that has been trained on every fold."""

    member: Member
    depth: int
    fitted: FittedMember
    oof: np.ndarray
    """Calibrated out-of-fold predictions; NaN for the rows that no fold held out."""
    seconds: float
    by_fold: list[FittedFold | None]
    """The model that held out each of the plan's folds. Empty if it was scored out of bag."""
    residuals: np.ndarray | None = None
    """In a residual layer, what it predicts out of fold. ``oof`` is then the blend that it learned from, so moved."""

    @property
    def key(self) -> str:
        return self.member.key_at(self.depth)

    @classmethod
    def of(cls, job: Job, data: Dataset) -> "Candidate":
        """The result of a job that ended well."""
        oof = _out_of_fold(job.outputs, dataset_to_learn(data, job.meta_features))
        rows, residuals = covered(oof), None
        calibration: Calibration | Floor | None = None
        if not len(rows):
            raise AutoForestError(
                f"No fold has rows on which to train and score {job.member} in layer {job.depth + 1}."
            )
        if job.baseline is not None:
            residuals, oof = oof, with_residuals(job.baseline, oof, residual_task(data))
        elif data.is_classification:
            calibration, oof[rows] = calibrate(oof[rows], rows, data)
        elif data.loss.power is not None:
            calibration = Floor(data.loss.floor)
            oof = calibration(oof)
        models = [
            FittedFold(job.stages[fit], output.learner) if output.learner else None
            for fit, output in enumerate(job.outputs)
        ]
        validated, refitted = models[: job.n_scoring_fits], models[job.n_scoring_fits :]
        fitted = FittedMember([model for model in refitted or validated if model], calibration)
        if data.monotone is not None and not keeps_monotone(fitted.folds, data):
            raise AutoForestError(
                f"{job.member} broke the monotone constraints, with the parameters {job.member.params}."
            )
        by_fold = [] if job.is_out_of_bag else validated
        return cls(job.member, job.depth, fitted, oof, job.seconds_spent, by_fold, residuals)

    def oof_above(self, lower: np.ndarray, data: Dataset) -> np.ndarray:
        """Its predictions on top of the blend below as that is now, which may be better than when it was trained."""
        return self.oof if self.residuals is None else with_residuals(lower, self.residuals, residual_task(data))


def _out_of_fold(outputs: Sequence[FitOutput], data: Dataset) -> np.ndarray:
    """Each row's mean over the fits that held it out."""
    dtype = np.float32 if data.is_classification else np.float64
    total, count = np.zeros((len(data), data.n_outputs), dtype), np.zeros((len(data), 1), dtype)
    for output in outputs:
        total[output.rows] += output.prediction
        count[output.rows] += 1
    count[count == 0] = np.nan
    return total / count
