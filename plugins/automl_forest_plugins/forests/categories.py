"""Puts the levels of categorical features in order, so that trees can cut them like numbers.

Every tree has an order of its own, made from the rows in its bag alone. One order for the whole
forest would carry each row's label into its own out-of-bag prediction.
"""

from typing import NamedTuple

import numpy as np

from automl_forest_plugins.compiled import inlined, lean_kernel

from .binning import N_BINS
from .chance import draw_noise
from .training import Table, Targets

PRIOR_ROWS = 20
"""A level's mean is shrunk as if the level had this many more rows, all of them average."""


class LevelStatistics(NamedTuple):
    """Room for the levels' statistics in the tree at hand."""

    direction: np.ndarray
    scores: np.ndarray
    counts: np.ndarray


def new_level_statistics(table: Table, targets: Targets) -> LevelStatistics:
    n_levels = table.level_starts[-1]
    return LevelStatistics(np.empty(targets.values.shape[1]), np.empty(n_levels), np.empty(n_levels))


@lean_kernel
def order_categories(
    table: Table,
    targets: Targets,
    rows: np.ndarray,
    stream: np.ndarray,
    level_statistics: LevelStatistics,
    ranks: np.ndarray,
) -> None:
    """Rank each column's levels by their mean target, and write the rows' ranks into the table."""
    _score_levels(table.levels, targets, rows, stream, level_statistics)
    for column in range(len(table.levels)):
        start, stop = table.level_starts[column], table.level_starts[column + 1]
        _rank(level_statistics.scores[start:stop], ranks[start:stop])
    for i in range(len(rows)):
        row = rows[i]
        for column in range(len(table.levels)):
            table.by_column[column, row] = table.by_row[row, column] = ranks[table.levels[column, row]]


@inlined
def _score_levels(
    levels: np.ndarray, targets: Targets, rows: np.ndarray, stream: np.ndarray, level_statistics: LevelStatistics
) -> None:
    """Each level's mean target, blurred by as much as it is in doubt, so that chance is not learnt."""
    direction, scores, counts = level_statistics
    for output in range(len(direction)):  # Each tree sees classes or outputs from its own direction.
        direction[output] = draw_noise(stream)
    for level in range(len(scores)):
        scores[level] = counts[level] = 0
    total = squares = 0.0
    for i in range(len(rows)):
        target = _project(targets, targets.labels[rows[i]], direction)
        total, squares = total + target, squares + target * target
        for column in range(len(levels)):
            level = levels[column, rows[i]]
            scores[level] += target
            counts[level] += 1
    mean = total / len(rows)
    variance = max(squares / len(rows) - mean * mean, 1e-30)
    for level in range(len(scores)):
        evidence = counts[level] + PRIOR_ROWS
        doubt = np.sqrt(variance / evidence)
        scores[level] = (scores[level] - counts[level] * mean) / evidence + doubt * draw_noise(stream)


@inlined
def _project(targets: Targets, label: int, direction: np.ndarray) -> float:
    if targets.n_classes:
        return direction[label]
    length = 0.0
    for output in range(len(direction)):
        length += direction[output] * targets.values[label, output]
    return length


@inlined
def _rank(scores: np.ndarray, ranks: np.ndarray) -> None:
    """A bin for each level, or where they are too many, for each 256th of the range of their scores."""
    if len(scores) <= N_BINS:
        for level in range(len(scores)):
            n_lower = 0
            for other in range(len(scores)):
                n_lower += scores[other] < scores[level]
            ranks[level] = n_lower
        return
    low = high = scores[0]
    for level in range(len(scores)):
        low, high = min(low, scores[level]), max(high, scores[level])
    for level in range(len(scores)):
        ranks[level] = int((scores[level] - low) / (high - low) * (N_BINS - 1) + 0.5)
