"""Scores what is fitted on out-of-fold predictions without looking ahead, when rows are in time order."""

import numpy as np

from automl_forest.data.splits import Fold, SplitPlan

DOUBLINGS = 4


def expanding_windows(plan: SplitPlan, rows: np.ndarray) -> list[Fold]:
    """Folds as positions among the rows, each holding out about as many as came before it.

    The earliest sixteenth is held out by none, since nothing came before it.
    """
    part = plan.parts(2**DOUBLINGS, rows)
    starts = 2 ** np.arange(DOUBLINGS)
    folds = [
        Fold(np.flatnonzero(part < start), np.flatnonzero((start <= part) & (part < 2 * start))) for start in starts
    ]
    return [fold for fold in folds if len(fold.train) and len(fold.held_out)]
