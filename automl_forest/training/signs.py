"""Carries the monotone constraints from the table's features to an estimator's input."""

import numpy as np

from automl_forest.training.forms import DenseEncoder


def signs_of_input(signs: np.ndarray | None, n_columns: int, encoder: DenseEncoder | None = None) -> np.ndarray | None:
    """The constraints on an input of this width, which starts with the table's own features. The rest are free."""
    if signs is None:
        return None
    if encoder:  # It puts the numbers first.
        signs = signs[encoder.numeric[encoder.numeric < len(signs)]]
    return np.pad(signs, (0, n_columns - len(signs)))
