"""Puts the levels of categorical features in order, so that trees can cut them like numbers.

Every tree has an order of its own, made from the rows in its bag alone. One order for the whole
forest would carry each row's label into its own out-of-bag prediction.
"""

import numpy as np

from automl_forest_plugins.compiled import lean_kernel

from .binning import N_BINS
from .splitting import Targets

PRIOR_ROWS = 10.0
NOISE = 1.0


def rank_levels(
    levels: np.ndarray, starts: np.ndarray, targets: Targets, rows: np.ndarray, seed: int
) -> np.ndarray:
    """The bin of every level: its rank by mean target, blurred by as much as that mean is in doubt."""
    random = np.random.default_rng(seed)
    # With several classes or outputs, each tree looks at them from a random direction.
    direction = random.standard_normal(targets.values.shape[1], np.float32)
    scores = (targets.values @ direction)[targets.labels[rows]].astype(np.float64)
    scores -= scores.mean()
    totals = np.zeros((starts[-1], 2))
    _sum_by_level(levels, rows, scores, totals)
    sums, counts = totals[:, 0], totals[:, 1] + PRIOR_ROWS
    doubt = NOISE * (scores.std() or 1) / np.sqrt(counts)
    means = sums / counts + doubt * random.standard_normal(len(counts))

    sizes = np.diff(starts).astype(np.intp)
    columns = np.arange(len(sizes)).repeat(sizes)
    order = np.argsort(columns + means / (4 * np.abs(means).max()))
    ranks = np.empty(len(order), np.uint8)
    ranks[order] = (np.arange(len(order)) - starts[columns]) * N_BINS // np.maximum(sizes, N_BINS)[columns]
    return ranks


@lean_kernel
def _sum_by_level(levels: np.ndarray, rows: np.ndarray, scores: np.ndarray, totals: np.ndarray) -> None:
    for i in range(len(rows)):
        for column in range(len(levels)):
            level = levels[column, rows[i]]
            totals[level, 0] += scores[i]
            totals[level, 1] += 1


@lean_kernel
def fill_categories(bins: np.ndarray, levels: np.ndarray, ranks: np.ndarray) -> None:
    """Write one tree's ranks into the categorical columns."""
    for column in range(len(levels)):
        for row in range(levels.shape[1]):
            bins[column, row] = ranks[levels[column, row]]
