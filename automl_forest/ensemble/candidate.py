"""A trained member with its out-of-fold predictions."""

from dataclasses import dataclass

import numpy as np

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member
from automl_forest.contract.storable import Storable
from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import covered
from automl_forest.ensemble.calibration import Calibration
from automl_forest.ensemble.predictor import FittedMember
from automl_forest.training.fitted import FittedFold
from automl_forest.training.trainer import Job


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

    @property
    def key(self) -> str:
        return self.member.key_at(self.depth)

    @classmethod
    def of(cls, job: Job, data: Dataset) -> "Candidate":
        """The result of a job that ended well."""
        outputs = [job.outputs[at] for at in range(len(job.folds))]
        total, count = (np.zeros((len(data), data.n_outputs), outputs[-1].prediction.dtype), np.zeros(len(data)))
        for output in outputs:
            total[output.rows] += output.prediction
            count[output.rows] += 1
        oof = total / np.where(count, count, np.nan).astype(total.dtype)[:, None]
        rows, calibration = covered(oof), None
        if not len(rows):
            raise AutoForestError(
                f"No fold has rows on which to train and score {job.member} in layer {job.depth + 1}."
            )
        if data.y.ndim == 1:
            calibration = Calibration.fit(oof[rows], data.y[rows], data.weights(rows))
            oof = calibration(oof.astype(np.float32))
        models = [FittedFold(job.stages[at], each.learner) if each.learner else None for at, each in enumerate(outputs)]
        fitted = FittedMember([model for model in models[-job.n_refits :] if model], calibration)
        by_fold = [model for model, fold in zip(models, job.folds) if fold is not None]
        return cls(job.member, job.depth, fitted, oof, job.seconds_spent, by_fold)
