"""What a blend has left to learn, as a regression target that any regressor can fit, and the way back.

For classes that is Pearson's residual: the error in each probability, over its standard deviation. A fit of it,
divided by that deviation once more, is a Newton step in the log odds.
"""

from dataclasses import replace

import numpy as np

from automl_forest.data.dataset import Dataset

VARIANCE_FLOOR = 0.04
"""Keeps the residuals and the steps of nearly certain rows small."""
LONGEST_STEP = 5.0
"""In log odds."""


def residual_dataset(data: Dataset, blend: np.ndarray) -> Dataset:
    """The same rows and folds, with the blend's residuals as their target."""
    if data.is_classification:
        is_true_class = data.y[:, None] == np.arange(data.n_outputs)
        residuals = (is_true_class - blend) / _deviation(blend)
        if data.task == "binary":
            residuals = residuals[:, 1:]
    else:
        residuals = data.y - blend
    y = np.nan_to_num(residuals).astype(np.float64)  # Rows that the blend did not predict are never trained on.
    return replace(data, y=y, task="regression", n_outputs=y.shape[1])


def with_residuals(blend: np.ndarray, residuals: np.ndarray, is_classification: bool) -> np.ndarray:
    """The blend, moved by the residuals that a member predicts for it."""
    if not is_classification:
        return blend + residuals
    step = np.zeros_like(blend)
    learned = slice(-residuals.shape[1], None)  # Of two classes, only the second.
    step[:, learned] = residuals / _deviation(blend[:, learned])
    odds = blend * np.exp(np.clip(step, -LONGEST_STEP, LONGEST_STEP))
    return odds / odds.sum(axis=1, keepdims=True)


def _deviation(probabilities: np.ndarray) -> np.ndarray:
    return np.sqrt(probabilities * (1 - probabilities) + VARIANCE_FLOOR)
