"""A quick model whose errors show what new features would have to explain, and a filter that keeps those that do."""

import numpy as np

BINS = 16
ROUNDS = 25
PARAMS = {
    "learning_rate": 0.25,
    "num_leaves": 8,
    "max_bin": 63,
    "num_threads": 1,
    "verbosity": -1,
    "force_col_wise": True,
}
MOST_LEVELS = 64
"""Past this, a category is read as its rank by frequency, or the trees would just memorise it."""


def booster_residuals(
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


def most_telling(candidates: np.ndarray, errors: np.ndarray, count: int) -> np.ndarray:
    """Greedily, the candidates whose quantile bins explain most of the errors that are still left."""
    n_bins = min(BINS, len(errors) // 20)
    if n_bins < 2 or not candidates.size:
        return np.array([], int)
    size = len(errors) // n_bins
    gaps_last = np.fmin(candidates.T, np.inf, order="C")  # A single NaN makes a sort several times slower.
    order = np.argsort(gaps_last, axis=1)[:, : size * n_bins].reshape(-1, n_bins, size)
    left, running = np.ascontiguousarray(errors.T, np.float32), np.arange(len(order))
    averaging = np.full(size, 1 / size, np.float32)
    kept: list[int] = []
    while len(running) and len(kept) < count:
        bins = order[running]
        means = np.stack([error.take(bins) @ averaging for error in left])
        ranking = np.argsort(-np.square(means).sum(axis=(0, 2)), kind="stable")
        kept.append(running[ranking[0]])
        left[:, order[kept[-1]]] -= means[:, ranking[0], :, None]
        running = running[ranking[1 : 4 * count]]
    return np.array(kept)
