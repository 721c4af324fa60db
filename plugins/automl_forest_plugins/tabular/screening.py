"""A quick model whose errors show what new features would have to explain."""

import numpy as np

ROUNDS = 25
PARAMS = {
    "learning_rate": 0.25,
    "num_leaves": 8,
    "max_bin": 63,
    "bin_construct_sample_cnt": 2_000,
    "num_threads": 1,
    "verbosity": -1,
    "force_col_wise": True,
}
MOST_LEVELS = 64
"""Past this, a category is read as its rank by frequency, or the trees would just memorise it."""


def rough_errors(
    X: np.ndarray, targets: np.ndarray, weights: np.ndarray, categorical: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What shallow trees leave unexplained, and how much they use each column."""
    import lightgbm  # Predicting does without it.

    categories = np.flatnonzero(categorical & (np.nanmax(X, axis=0, initial=0) < MOST_LEVELS)).tolist()
    rows = lightgbm.Dataset(X, targets[:, 0], weight=weights, categorical_feature=categories, params=PARAMS).construct()
    errors, usefulness = [], np.zeros(X.shape[1])
    for target in targets.T:
        booster = lightgbm.train(PARAMS, rows.set_label(target), ROUNDS, keep_training_booster=True)
        errors.append(target - booster.predict(X, num_threads=1))
        usefulness += booster.feature_importance("gain")
    return np.column_stack(errors), usefulness
