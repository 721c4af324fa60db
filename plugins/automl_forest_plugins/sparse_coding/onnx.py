"""Sparse codes in ONNX.

Feature-sign search branches too much for a graph, so the same exact lasso codes are found by homotopy (Osborne et al.,
2000): the penalty is lowered to ``alpha`` in steps, at each of which one atom enters or leaves. All rows step together.
"""

import numpy as np

from automl_forest.contract.tensor import Array, NotExportable, repeat

from .estimator import SparseCoding
from .feature_sign import DEPENDENT, STEPS_PER_ATOM


def sparse_coding(model: SparseCoding, X: Array) -> Array:
    if model.penalty != "l1":
        raise NotExportable(f"its penalty is {model.penalty!r}, not 'l1'")
    lifted = model.lift * model.atoms_[:, model.n_features_in_ :].sum(axis=1)
    codes = _lasso(model._gram, (X - model.mean_) / model.scale_ @ model.components_.T + lifted, model.alpha)
    return np.maximum(np.concatenate([codes, -codes], axis=1), 0) if model.split_sign else codes


def _lasso(gram: np.ndarray, correlations: Array, alpha: float) -> Array:
    """Each row has the Gram matrix swept on its atoms in use, kept as the sum of one update of rank one per step."""

    def step(
        values: Array, signs: Array, penalty: Array, diagonal: Array, updates: Array, scales: Array
    ) -> tuple[Array, list[Array]]:
        """``values`` are the codes of the atoms in use, and the others' correlations with the residual."""
        in_use = np.abs(signs)

        def swept(vector: Array) -> Array:
            weights = (updates @ vector[:, :, None])[:, :, 0] * scales
            return vector @ gram - (weights[:, None] @ updates)[:, 0] - 2 * in_use * vector

        # How far the penalty can fall until a code reaches zero, or a correlation reaches the penalty.
        slopes = swept(signs)
        sides = np.sign(values - penalty * slopes)
        room = np.where(in_use > 0, signs * values, penalty - sides * values)
        speed = np.where(in_use > 0, signs * slopes, np.where(diagonal > DEPENDENT, 1 - sides * slopes, 0))
        falls: Array = np.where(speed > 0, np.maximum(room, 0) / speed, np.inf)
        first = falls.smallest(1)
        fall = np.take_along_axis(falls, first, axis=1)
        goes_on = fall < penalty - alpha
        fall = np.where(goes_on, fall, penalty - alpha)

        chosen = ((first == np.arange(len(gram))) & goes_on).astype(np.float64)
        entering = chosen * (1 - 2 * in_use)
        column = swept(chosen)
        update = column - entering
        scale = np.where(goes_on, 1 / (column * chosen).sum(axis=1, keepdims=True), 0)
        return goes_on[:, 0], [
            np.where(chosen > 0, signs * (penalty - fall), values - fall * slopes),
            np.where(chosen > 0, sides * (1 - in_use), signs),
            penalty - fall,
            diagonal - scale * update * update - 2 * entering,
            np.concatenate([updates, update[:, None]], axis=1),
            np.concatenate([scales, scale], axis=1),
        ]

    zeros = correlations * 0
    penalty = np.maximum(np.abs(correlations).max(axis=1, keepdims=True), alpha)
    start = [correlations, zeros, penalty, zeros + gram.diagonal(), zeros[:, None], zeros[:, :1]]
    values, signs, *_ = repeat(step, start, most=STEPS_PER_ATOM * len(gram))
    return values * np.abs(signs)
