"""What the trees of one forest learn from, as the kernels take it."""

from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    """The bins twice over: large nodes read them fastest by column, and small nodes by row."""

    by_column: np.ndarray
    by_row: np.ndarray
    levels: np.ndarray
    """Categorical columns by rows. The levels of all columns are numbered in one run."""
    level_starts: np.ndarray


class Targets(NamedTuple):
    """A label per row, which in regression too names one of the distinct targets."""

    labels: np.ndarray
    values: np.ndarray
    """The target vector of each label; one-hot for classes."""
    n_classes: int
    """Zero for regression."""


class Rules(NamedTuple):
    """How trees grow."""

    n_candidates: int
    random_cuts: bool
    max_depth: int
    min_split: int
    min_leaf: int
