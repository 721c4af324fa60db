"""Moves a blend towards some members and away from others.

An average keeps the errors that its members share, such as being too smooth. A member that has more of such an
error shows which way to go. So the blend's residuals are regressed on each member's difference from it, in values, in
log probabilities or in log ratios, with a ridge penalty that keeps the step small where the evidence is weak.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from automl_forest.contract.storable import Storable
from automl_forest.data.dataset import Dataset
from automl_forest.ensemble.forward import expanding_windows

RIDGE_PENALTY = 80.0
"""One over the variance that a coefficient is expected to have."""
FLOOR = 1e-3
"""Members disagree wildly, and to no purpose, about the logarithms of smaller probabilities."""
SMALLEST_GAIN = 0.5
"""The log likelihood that a member with no weight in the blend must add, since it slows prediction."""
LARGEST_RESIDUAL = 3.0
"""In standard deviations, so that a few outlying targets do not set the coefficients."""
LARGEST_FACTOR = 2.0
"""For the level of counts or amounts, so that a stretch of rows without events does not set it to zero."""
MOST_CELLS = 500_000
PARTS = 5
TINY = 1e-30


@dataclass
class Correction(Storable):
    """A linear model of a blend's residuals."""

    coefficients: np.ndarray
    """One for each member, and a last one that stretches the blend itself."""
    offset: np.ndarray
    span: np.ndarray | None
    """The least and the greatest targets, past which no value is pushed. None for probabilities."""
    multiplies: bool = False
    """Whether it models the logarithm of a ratio, as for counts and amounts, which so stay positive."""

    @property
    def members(self) -> np.ndarray:
        """The positions of those that it needs."""
        return np.flatnonzero(self.coefficients[:-1])

    def among(self, positions: Sequence[int]) -> "Correction":
        """For a layer that keeps only these members."""
        return replace(self, coefficients=self.coefficients[[*positions, -1]])

    def __call__(self, blend: np.ndarray, outputs: Mapping[int, np.ndarray]) -> np.ndarray:
        own = [outputs[at] for at in self.members]
        terms = _log_ratios(blend, own) if self.multiplies else _terms(blend, own, in_logs=self.span is None)
        step = sum(float(share) * term for share, term in zip(self.coefficients[[*self.members, -1]], terms))
        if self.span is None:
            odds = blend * softmax(step, axis=1)
            return odds / odds.sum(axis=1, keepdims=True)
        moved = blend * np.exp(step + self.offset) if self.multiplies else blend + step + self.offset
        return np.clip(moved, np.minimum(self.span[0], blend), np.maximum(self.span[1], blend))


def fit_correction(
    blend: np.ndarray, outputs: Sequence[np.ndarray], is_blended: np.ndarray, rows: np.ndarray, data: Dataset
) -> tuple[Correction, np.ndarray]:
    """The correction, and the blend with each of these rows corrected by one that was fitted without it."""
    regression = _Regression(blend, outputs, is_blended, rows, data)
    if data.plan.ordered:
        every_member = np.ones_like(is_blended)  # Which of them the blend uses was chosen on later rows too.
        held_out = [
            (rows[later], _Regression(blend, outputs, every_member, rows[earlier], data).solve())
            for earlier, later in expanding_windows(data.plan, rows)
        ]
    else:
        held_out = [(rows[regression.part == each], regression.solve(without=each)) for each in range(PARTS)]
    corrected = blend.copy()
    for own, correction in held_out:
        corrected[own] = correction(blend[own], {at: outputs[at][own] for at in correction.members})
    return regression.solve(), corrected


class _Regression:
    """The gradient and the Hessian of the log likelihood, summed by parts of the rows so that one can be left out."""

    def __init__(
        self, blend: np.ndarray, outputs: Sequence[np.ndarray], is_blended: np.ndarray, rows: np.ndarray, data: Dataset
    ) -> None:
        self.part = data.plan.parts(PARTS, rows, salt=5)
        self._is_free = np.append(is_blended, True)
        stride = len(rows) * data.n_outputs // MOST_CELLS + 1
        sample = rows[::stride]
        y, blend, weights = data.y[sample], blend[sample], data.weights(sample)[:, None]
        weights = weights / (weights.mean() or 1.0)
        outputs, power = [output[sample] for output in outputs], data.loss.power
        self._multiplies = power is not None
        terms = np.stack(_log_ratios(blend, outputs)) if power else _terms(blend, outputs, data.is_classification)
        if data.is_classification:
            is_true_class = y[:, None] == np.arange(data.n_outputs)
            residuals, precisions = weights * (is_true_class - blend), weights * blend
            terms -= (terms * blend).sum(axis=2, keepdims=True)
            self._bias, self._term_means, self._span = np.zeros(0), np.zeros((len(terms), 0)), None
        elif power is not None:
            precisions = weights * blend ** (2 - power) + TINY
            factor = np.clip(np.average(y / blend, axis=0, weights=precisions), 1 / LARGEST_FACTOR, LARGEST_FACTOR)
            excess = y / blend / factor - 1
            precisions /= np.mean(precisions * excess**2, axis=0) + TINY  # Pearson's estimate of the dispersion
            residuals = precisions * excess
            self._bias, self._term_means = np.log(factor), (precisions * terms).sum(axis=1) / precisions.sum(axis=0)
            terms -= self._term_means[:, None]
            self._span = np.maximum([y.min(axis=0), y.max(axis=0)], data.loss.floor)
        else:
            variance = np.mean(weights * (y - blend) ** 2) or 1.0
            largest = LARGEST_RESIDUAL * np.sqrt(variance)
            residuals, precisions = weights * np.clip(y - blend, -largest, largest) / variance, weights / variance
            self._bias, self._term_means = np.mean(weights * (y - blend), axis=0), np.mean(weights * terms, axis=1)
            terms -= self._term_means[:, None]
            self._span = np.array([y.min(axis=0), y.max(axis=0)])
        self._gradients, self._hessians = [], []
        for each in range(PARTS):
            own = self.part[::stride] == each
            own_terms = terms[:, own].astype(np.float64)
            self._gradients.append(np.tensordot(own_terms, residuals[own]))
            self._hessians.append(np.tensordot(own_terms * precisions[own], own_terms, ([1, 2], [1, 2])))

    def solve(self, without: int | None = None) -> Correction:
        parts = [each for each in range(PARTS) if each != without]
        hessian = np.sum([self._hessians[each] for each in parts], axis=0)
        gradient = np.sum([self._gradients[each] for each in parts], axis=0)
        coefficients = _ridge(hessian, gradient, self._is_free)
        return Correction(coefficients, self._bias - coefficients @ self._term_means, self._span, self._multiplies)


def _terms(blend: np.ndarray, outputs: Sequence[np.ndarray], in_logs: bool) -> np.ndarray:
    """Each output's difference from the blend, and then the blend."""
    terms = np.stack([*outputs, blend])
    if in_logs:
        terms = np.log(terms + FLOOR)
    terms[:-1] -= terms[-1]
    return terms


def _log_ratios(blend: np.ndarray, outputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The terms for counts and amounts. An output is taken halfway to the blend, or one near zero would dominate."""
    return [*(2 * np.log((1 + output / blend) / 2) for output in outputs), np.log(blend)]


def _ridge(hessian: np.ndarray, gradient: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """One Newton step, after backward elimination of the terms that gain too little."""
    # The second part keeps twin members apart where an almost exact fit makes the Hessian huge.
    hessian = hessian + np.diag(RIDGE_PENALTY + 1e-9 * hessian.diagonal())
    kept, coefficients = np.arange(len(gradient)), np.zeros(len(gradient))
    while True:
        inverse = np.linalg.inv(hessian[np.ix_(kept, kept)])
        solution = inverse @ gradient[kept]
        gain = np.where(is_free[kept], np.inf, solution**2 / inverse.diagonal() / 2)
        if gain.min() >= SMALLEST_GAIN:
            coefficients[kept] = solution
            return coefficients
        kept = np.delete(kept, gain.argmin())
