"""Moves a blend towards some members and away from others.

An average keeps the errors that its members share, such as being too smooth. A member that has more of such an
error shows which way to go. So the blend's errors are regressed on each member's difference from it, in values or
in log probabilities, with a ridge that keeps the step small where the evidence is weak.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from automl_forest.contract.storable import Storable
from automl_forest.data.dataset import Dataset

STIFFNESS = 80.0
"""One over the variance that a coefficient is expected to have."""
FLOOR = 1e-3
"""Members disagree wildly, and to no purpose, about the logarithms of smaller probabilities."""
ENTRY_FEE = 0.5
"""The log likelihood that a member with no weight in the blend must add, since it slows prediction."""
FURTHEST_ERROR = 3.0
"""In standard deviations, so that a few outlying targets do not set the coefficients."""
MOST_CELLS = 500_000
PARTS = 5


@dataclass
class Correction(Storable):
    coefficients: np.ndarray
    """One for each member, and a last one that stretches the blend itself."""
    offset: np.ndarray
    span: np.ndarray | None
    """The least and the greatest targets, past which no value is pushed. None for probabilities."""

    @property
    def members(self) -> np.ndarray:
        """The positions of those that it needs."""
        return np.flatnonzero(self.coefficients[:-1])

    def among(self, positions: Sequence[int]) -> "Correction":
        """For a layer that keeps only these members."""
        return replace(self, coefficients=self.coefficients[[*positions, -1]])

    def __call__(self, blend: np.ndarray, outputs: Mapping[int, np.ndarray]) -> np.ndarray:
        terms = _terms(blend, [outputs[at] for at in self.members], in_logs=self.span is None)
        step = sum(float(share) * term for share, term in zip(self.coefficients[[*self.members, -1]], terms))
        if self.span is None:
            odds = blend * softmax(step, axis=1)
            return odds / odds.sum(axis=1, keepdims=True)
        return np.clip(blend + step + self.offset, np.minimum(self.span[0], blend), np.maximum(self.span[1], blend))


def fit_correction(
    blend: np.ndarray, outputs: Sequence[np.ndarray], is_blended: np.ndarray, rows: np.ndarray, data: Dataset
) -> tuple[Correction, np.ndarray]:
    """The correction, and the blend with each of these rows corrected by one that was fitted without it."""
    sample = rows[:: len(rows) * data.n_outputs // MOST_CELLS + 1]
    y, seen, weights = data.y[sample], blend[sample], data.weights(sample)[:, None]
    weights = weights / weights.mean()
    terms = _terms(seen, [output[sample] for output in outputs], in_logs=y.ndim == 1)
    # The slope and the curvature of the log likelihood are sums over rows of these errors and precisions.
    if y.ndim == 1:
        errors, precisions = weights * ((y[:, None] == np.arange(data.n_outputs)) - seen), weights * seen
        terms -= (terms * seen).sum(axis=2, keepdims=True)
        bias, means, span = np.zeros(0), np.zeros((len(terms), 0)), None
    else:
        noise = np.mean(weights * (y - seen) ** 2) or 1.0
        furthest = FURTHEST_ERROR * np.sqrt(noise)
        errors, precisions = weights * np.clip(y - seen, -furthest, furthest) / noise, weights / noise
        bias, means = np.mean(weights * (y - seen), axis=0), np.mean(weights * terms, axis=1)
        terms -= means[:, None]
        span = np.array([y.min(axis=0), y.max(axis=0)])

    part = np.full(len(data), -1)
    part[rows] = data.plan.parts(PARTS, rows, salt=5)
    slopes, curvatures = [], []
    for each in range(PARTS):
        own = part[sample] == each
        own_terms = terms[:, own].astype(np.float64)
        slopes.append(np.tensordot(own_terms, errors[own]))
        curvatures.append(np.tensordot(own_terms * precisions[own], own_terms, ([1, 2], [1, 2])))

    def fitted_without(left_out: int | None) -> Correction:
        others = [each for each in range(PARTS) if each != left_out]
        curvature, slope = (np.sum([sums[each] for each in others], axis=0) for sums in (curvatures, slopes))
        coefficients = _ridge(curvature, slope, is_free=np.append(is_blended, True))
        return Correction(coefficients, bias - coefficients @ means, span)

    corrected = blend.copy()
    for each in np.unique(part[rows]):
        own, correction = part == each, fitted_without(each)
        corrected[own] = correction(blend[own], {at: outputs[at][own] for at in correction.members})
    return fitted_without(None), corrected


def _terms(blend: np.ndarray, outputs: Sequence[np.ndarray], in_logs: bool) -> np.ndarray:
    """Each output's difference from the blend, and then the blend."""
    terms = np.stack([*outputs, blend])
    if in_logs:
        terms = np.log(terms + FLOOR)
    terms[:-1] -= terms[-1]
    return terms


def _ridge(curvature: np.ndarray, slope: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """One Newton step, after taking out, one by one, the terms that do not pay their fee."""
    # The second part keeps twin members apart where an almost exact fit makes the curvature huge.
    curvature = curvature + np.diag(STIFFNESS + 1e-9 * curvature.diagonal())
    kept, coefficients = np.arange(len(slope)), np.zeros(len(slope))
    while True:
        inverse = np.linalg.inv(curvature[np.ix_(kept, kept)])
        solution = inverse @ slope[kept]
        worth = np.where(is_free[kept], np.inf, solution**2 / inverse.diagonal() / 2)
        if worth.min() >= ENTRY_FEE:
            coefficients[kept] = solution
            return coefficients
        kept = np.delete(kept, worth.argmin())
