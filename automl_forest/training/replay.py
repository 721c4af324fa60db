"""Plays a trainer's tasks on the simulated executor, from given costs and predictions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from automl_forest.contract.recipe import Member
from automl_forest.data.dataset import Dataset
from automl_forest.runtime.simulated import Played
from automl_forest.training.adapters import Constant
from automl_forest.training.fits import Fit, FitOutput
from automl_forest.training.fitted import FittedLearner
from automl_forest.training.inputs import MetaFeatures, dataset_to_learn
from automl_forest.training.stages import FittedStage, StageFit, StageOutput

SERIAL_SHARE = 0.2
"""Of a fit, what more threads do not speed up."""


@dataclass(frozen=True)
class Replay:
    """Answers for fits without running them. The models that it leaves predict only their mean."""

    seconds: Callable[[Member], float]
    """What one fit on all of a fold's rows takes on one thread."""
    predictions: Callable[[Member, Dataset], np.ndarray]
    """Out of fold, for every row of the dataset."""
    stage_seconds: Callable[[str], float] = lambda name: 0.0

    def __call__(self, function: Fit | StageFit, data: Dataset, *inputs: object, n_threads: int) -> Played:
        speed_up = 1 / (SERIAL_SHARE + (1 - SERIAL_SHARE) / n_threads)
        if isinstance(function, StageFit):
            stage = FittedStage(function.stage.name, _NoFeatures(), "codes", None, replaces_input=False)
            return Played(self.stage_seconds(stage.name) / speed_up, StageOutput(stage, stage.transform(data.table)))
        meta_features = inputs[0] if isinstance(inputs[0], MetaFeatures) else None
        train, held_out = function.rows(data, meta_features)
        seconds = self.seconds(function.member) * len(train) / data.problem.n_rows / speed_up
        predictions = self.predictions(function.member, data)
        if meta_features and meta_features.baseline is not None:
            data = dataset_to_learn(data, meta_features)
            predictions = (predictions - np.nan_to_num(meta_features.baseline))[:, -data.n_outputs :]
        classes = np.arange(data.n_outputs) if data.is_classification else None
        learner = FittedLearner(Constant(predictions.mean(axis=0)), None, classes, data.n_outputs)
        return Played(seconds, FitOutput(learner, held_out, predictions[held_out], seconds))


class _NoFeatures:
    """The transformer of a stage that was not really fitted."""

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X[:, :0]
