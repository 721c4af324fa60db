"""What a blend has left to learn, as a regression target that any regressor can fit, and the way back.

For classes that is Pearson's residual: the error in each probability, over its standard deviation. A fit of it,
divided by that deviation once more, is a Newton step in the log odds. For counts and amounts it is the ratio of the
target to the blend, weighted so that its deviance is that of the product: the same as an offset under a log link.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from automl_forest.contract.specs import Task
from automl_forest.data.dataset import Dataset

ResidualTask = Task | Literal["ratio"]
"""The model's task or, for counts and amounts, ``ratio``. It says how residuals move a blend."""

VARIANCE_FLOOR = 0.04
"""Keeps the residuals and the steps of nearly certain rows small."""
LONGEST_STEP = 5.0
"""In log odds, or as the logarithm of a ratio."""


def residual_task(data: Dataset) -> ResidualTask:
    return data.task if data.loss.power is None else "ratio"


def residual_dataset(data: Dataset, blend: np.ndarray) -> Dataset:
    """The same rows and folds, with the blend's residuals as their target."""
    if data.loss.power is not None:
        return _ratio_dataset(data, blend, data.loss.power)
    if data.is_classification:
        is_true_class = data.y[:, None] == np.arange(data.n_outputs)
        residuals = (is_true_class - blend) / deviation(blend)
        if data.task == "binary":
            residuals = residuals[:, 1:]
    else:
        residuals = data.y - blend
    y = np.nan_to_num(residuals).astype(np.float64)  # Rows that the blend did not predict are never trained on.
    return replace(data, y=y, task="regression", n_outputs=y.shape[1])


def with_residuals(blend: np.ndarray, residuals: np.ndarray, task: ResidualTask) -> np.ndarray:
    """The blend, moved by the residuals that a member predicts for it."""
    if task == "regression":
        return blend + residuals
    if task == "ratio":
        return blend * np.clip(residuals, np.exp(-LONGEST_STEP), np.exp(LONGEST_STEP))
    step = np.zeros_like(blend)
    learned = slice(-residuals.shape[1], None)  # Of two classes, only the second.
    step[:, learned] = residuals / deviation(blend[:, learned])
    odds = blend * np.exp(np.clip(step, -LONGEST_STEP, LONGEST_STEP))
    return odds / odds.sum(axis=1, keepdims=True)


def _ratio_dataset(data: Dataset, blend: np.ndarray, power: float) -> Dataset:
    blend = np.where(np.isnan(blend), np.nanmean(blend, axis=0), blend)  # Those rows are never trained on.
    # A row has one weight, so several targets share their mean.
    weight = data.weights(np.arange(len(data))) * (blend ** (2 - power)).mean(axis=1)
    loss = replace(data.loss, floor=np.exp(-LONGEST_STEP))
    return replace(data, y=data.y / blend, training_weight=weight / weight.mean(), loss=loss)


def deviation(probabilities: np.ndarray) -> np.ndarray:
    return np.sqrt(probabilities * (1 - probabilities) + VARIANCE_FLOOR)
