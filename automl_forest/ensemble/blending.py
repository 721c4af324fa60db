"""Weights members by greedy selection, repeated on halves of the rows so that noise averages out."""

from collections.abc import Callable, Sequence

import numpy as np

from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer

STEPS = 20
MOST_ROWS = 40_000
SMALLEST_WEIGHT = 0.02


def blend_weights(
    predictions: Sequence[np.ndarray], rows: np.ndarray, data: Dataset, scorer: Scorer
) -> tuple[np.ndarray, np.ndarray]:
    """A weight for each prediction, and the rows' blend under weights that were chosen without them."""
    if len(predictions) == 1:
        return np.ones(1), predictions[0][rows]
    by_loss = scorer.metric.loss is not None
    n_halvings = int(np.clip(8_000 // len(rows), 1, 6)) if by_loss else 1
    chosen, row_weights = [], np.zeros((len(predictions), len(rows)), np.float32)
    for halving in range(n_halvings):
        half = data.plan.parts(2, rows, salt=10 + halving) == 0
        for seen in (half, ~half):
            sample = rows[seen] if seen.any() else rows
            sample = sample[:: len(sample) // MOST_ROWS + 1]
            chosen.append(_select(predictions, sample, data, None if by_loss else scorer))
            row_weights[:, ~seen] += chosen[-1][:, None] / n_halvings
    weights = np.mean(chosen, axis=0)
    weights[weights < min(SMALLEST_WEIGHT, weights.max())] = 0
    used = np.flatnonzero(row_weights.any(axis=1))
    row_weights /= row_weights.sum(axis=0)
    # Blending the differences from one member keeps rounding in the weights from shifting large values.
    first = predictions[used[0]][rows]
    blend = first + sum(row_weights[at, :, None] * (predictions[at][rows] - first) for at in used[1:])
    return weights / weights.sum(), np.maximum(blend, 0) if data.y.ndim == 1 else blend


def _select(predictions: Sequence[np.ndarray], rows: np.ndarray, data: Dataset, scorer: Scorer | None) -> np.ndarray:
    """Weights by the smooth loss or, given a scorer, by its metric."""
    y, weights = data.y[rows], data.weights(rows)
    if scorer is None:
        essences = np.stack([data.loss.linear_term(y, prediction[rows]) for prediction in predictions])
        return _greedy(essences, lambda blends: data.loss.of_linear_term(y, blends) @ weights, STEPS)
    scratch = np.empty_like(predictions[0])

    def error(blend: np.ndarray) -> float:
        scratch[rows] = blend
        return scorer.error(data, scratch, rows)

    options = np.stack([prediction[rows] for prediction in predictions])
    return _greedy(options, lambda blends: np.array([error(blend) for blend in blends]), STEPS // 4)


def _greedy(options: np.ndarray, errors: Callable[[np.ndarray], np.ndarray], steps: int) -> np.ndarray:
    """Add, step by step, the option that improves the mean most. Options can be picked again."""
    counts, total = np.zeros(len(options)), np.zeros_like(options[0])
    for step in range(1, steps + 1):
        best = np.argmin(errors((total + options) / step))
        counts[best] += 1
        total += options[best]
    return counts / steps
