"""Finds features that give the target away."""

import numpy as np

from automl_forest.data.table import are_classes

SAMPLE = 1_000
TOLERANCE = 0.003


def leaking_features(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The features that, when sorted, all but sort the target too."""
    rows = np.random.default_rng(0).choice(len(y), min(SAMPLE, len(y)), replace=False)
    order = np.argsort(values[rows].T, axis=1, kind="stable")
    target = y[rows].reshape(len(rows), -1)[:, 0]

    def disorder(arranged: np.ndarray) -> np.ndarray:
        steps = np.diff(arranged, axis=-1)
        if are_classes(y):
            return (steps != 0).sum(axis=-1) - (len(np.unique(target)) - 1)
        return np.minimum((steps > 0).sum(axis=-1), (steps < 0).sum(axis=-1))

    by_chance = disorder(target)
    if by_chance < 15:  # Too little variety to tell a leak from luck.
        return np.array([], int)
    return np.flatnonzero(disorder(target[order]) <= TOLERANCE * by_chance)
