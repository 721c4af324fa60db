"""Greedy ensemble selection (Caruana et al., 2004), repeated on halves of the rows so that noise averages out."""

from collections.abc import Callable, Sequence

import numpy as np

from automl_forest.data.dataset import Dataset
from automl_forest.data.scoring import Scorer
from automl_forest.data.splits import Fold
from automl_forest.ensemble.forward import expanding_windows

STEPS = 20
STEPS_BY_METRIC = 5
"""A metric with no smooth loss is slower to call, and easier to overfit."""
MOST_ROWS = 40_000
MOST_HALVINGS = 6
ROWS_OF_ALL_HALVINGS = 8_000
"""A smaller table is halved several times."""
SMALLEST_WEIGHT = 0.02
FURTHEST_BEHIND = 3.0
"""As a multiple of the best member's loss."""


def blend_weights(
    predictions: Sequence[np.ndarray], rows: np.ndarray, data: Dataset, scorer: Scorer
) -> tuple[np.ndarray, np.ndarray]:
    """A weight for each prediction, and the rows' blend under weights that were chosen without them."""
    if len(predictions) == 1:
        return np.ones(1), predictions[0][rows]

    def select(fold: Fold) -> np.ndarray:
        seen = rows[fold.train] if len(fold.train) else rows
        seen = seen[:: len(seen) // MOST_ROWS + 1]
        contenders, weights = _contenders(predictions, seen, data), np.zeros(len(predictions))
        weights[contenders] = _select([predictions[at] for at in contenders], seen, data, scorer)
        return weights

    folds = _halves(rows, data, scorer)
    selections = [select(fold) for fold in folds]
    weights = np.mean(selections, axis=0)
    weights[weights < min(SMALLEST_WEIGHT, weights.max())] = 0
    if data.plan.ordered:
        folds = expanding_windows(data.plan, rows)
        selections = [select(fold) for fold in folds]

    row_weights = np.zeros((len(predictions), len(rows)), np.float32)
    for fold, selection in zip(folds, selections):
        row_weights[:, fold.held_out] += selection[:, None]
    row_weights[:, ~row_weights.any(axis=0)] = 1  # The earliest rows in time get a plain mean.
    blend = _weighted_mean([prediction[rows] for prediction in predictions], row_weights / row_weights.sum(axis=0))
    return weights / weights.sum(), np.maximum(blend, 0) if data.is_classification else blend


def _contenders(predictions: Sequence[np.ndarray], rows: np.ndarray, data: Dataset) -> np.ndarray:
    """Under time order, not those that are far behind: one that misses a trend falls ever further behind."""
    if not data.plan.ordered:
        return np.arange(len(predictions))
    losses = np.array([data.loss.per_row(data.y[rows], each[rows]) @ data.weights(rows) for each in predictions])
    return np.flatnonzero(losses <= FURTHEST_BEHIND * abs(losses.min()))


def _halves(rows: np.ndarray, data: Dataset, scorer: Scorer) -> list[Fold]:
    is_repeatable = scorer.metric.loss is not None and not data.plan.ordered
    n_halvings = int(np.clip(ROWS_OF_ALL_HALVINGS // len(rows), 1, MOST_HALVINGS)) if is_repeatable else 1
    folds = []
    for halving in range(n_halvings):
        is_first = data.plan.parts(2, rows, salt=10 + halving) == 0
        first, second = np.flatnonzero(is_first), np.flatnonzero(~is_first)
        folds += [Fold(first, second), Fold(second, first)]
    return folds


def _weighted_mean(predictions: Sequence[np.ndarray], row_weights: np.ndarray) -> np.ndarray:
    """Blending the differences from one member keeps rounding in the weights from shifting large values."""
    first, *others = np.flatnonzero(row_weights.any(axis=1)).tolist()
    return predictions[first] + sum(row_weights[at, :, None] * (predictions[at] - predictions[first]) for at in others)


def _select(predictions: Sequence[np.ndarray], rows: np.ndarray, data: Dataset, scorer: Scorer) -> np.ndarray:
    """Weights by the metric's smooth loss or, if it has none, by the metric itself."""
    if scorer.metric.loss is not None:
        y, weights = data.y[rows], data.weights(rows)
        terms = np.stack([data.loss.linear_term(y, prediction[rows]) for prediction in predictions])
        return _greedy(terms, lambda blends: data.loss.of_linear_term(y, blends) @ weights, STEPS)
    scratch = np.empty_like(predictions[0])

    def error(blend: np.ndarray) -> float:
        scratch[rows] = blend
        return scorer.error(data, scratch, rows)

    options = np.stack([prediction[rows] for prediction in predictions])
    return _greedy(options, lambda blends: np.array([error(blend) for blend in blends]), STEPS_BY_METRIC)


def _greedy(options: np.ndarray, errors: Callable[[np.ndarray], np.ndarray], steps: int) -> np.ndarray:
    """Add, step by step, the option that improves the mean most. Options can be picked again."""
    counts, total = np.zeros(len(options)), np.zeros_like(options[0])
    for step in range(1, steps + 1):
        best = np.argmin(errors((total + options) / step))
        counts[best] += 1
        total += options[best]
    return counts / steps
