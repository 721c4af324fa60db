"""Weights and a correction with which a few members' outputs come nearest to the whole ensemble's."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from automl_forest.ensemble.compaction.distance import Distance
from automl_forest.ensemble.correction import Correction
from automl_forest.ensemble.predictor import Layer

SMALLEST_FALL = 0.1
"""The share of the distance that a correction must take off, since it slows prediction."""
RIDGE_PENALTY = 1e-4
"""The distance that a coefficient of one counts as."""


def imitate(layer: Layer, outputs: Mapping[int, np.ndarray], below: np.ndarray | None, distance: Distance) -> Layer:
    """The layer, blending only the members that have outputs."""
    options = [*outputs.values()] if below is None else [*outputs.values(), below]
    weights = np.zeros(len(layer.members))
    weights[list(outputs)] = _convex_weights(np.array([distance.deviation(each) for each in options]))[: len(outputs)]
    plain = replace(layer, weights=weights, correction=None)
    if layer.is_monotone:
        return plain
    blend = plain.blend(outputs, below)
    correction = _correction(blend, outputs, len(weights), distance)
    helps = distance(correction(blend, outputs)) < (1 - SMALLEST_FALL) * distance(blend)
    return replace(plain, correction=correction) if helps else plain


def _convex_weights(deviations: np.ndarray) -> np.ndarray:
    """Those of the shortest mean. The last equation sets only their scale, which is then divided out."""
    system = np.vstack([np.linalg.qr(deviations.T, mode="r"), np.ones(len(deviations))])
    weights, _ = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(deviations))
    return weights / weights.sum()


def _correction(blend: np.ndarray, outputs: Mapping[int, np.ndarray], n_members: int, distance: Distance) -> Correction:
    """One Gauss-Newton step towards the target."""
    target, is_values = distance.target, not distance.error.is_log_loss

    def point(prediction: np.ndarray) -> np.ndarray:
        return distance.coordinates(prediction - prediction.mean(axis=0) if is_values else prediction)

    start = point(blend)
    terms = np.array([*(point(output) - start for output in outputs.values()), start])
    solution = np.linalg.solve(terms @ terms.T + RIDGE_PENALTY * np.eye(len(terms)), terms @ (point(target) - start))
    coefficients = np.zeros(n_members + 1)
    coefficients[[*outputs, -1]] = solution
    if not is_values:
        return Correction(coefficients, np.zeros(0), None)
    term_means = [*((output - blend).mean(axis=0) for output in outputs.values()), blend.mean(axis=0)]
    offset = (target - blend).mean(axis=0) - solution @ np.array(term_means)
    return Correction(coefficients, offset, np.array([target.min(axis=0), target.max(axis=0)]))
