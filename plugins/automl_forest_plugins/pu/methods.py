"""Four ways from known positives and unlabelled rows to the probability of being positive.

All work on out-of-fold scores. They leave rows out by giving them no weight, and those rows are still scored.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from automl_forest.contract.storable import Storable

SPY_SHARE = 0.15
STRAY_SPIES = 0.1
"""The lowest-scoring spies are put down to noise."""
FEWEST_BAGGED = 200
SHRINKAGE = 0.02
"""Keeps the weights of a committee finite when its scores separate the rows."""


@dataclass(frozen=True)
class Evidence:
    """What every method starts from."""

    known: np.ndarray
    """Which rows are known positives."""
    first: Any
    """A model of having a label."""
    frequency: float
    """The share of all positives that are known."""
    fit: Callable[[np.ndarray, np.ndarray | None], Any]
    """Makes another model from labels and weights."""
    n_fits: int
    random: np.random.RandomState


@dataclass
class Committee(Storable):
    """Models whose log odds are weighted and summed."""

    models: list[Any]
    weights: np.ndarray
    """One per model, and then a bias."""
    ceiling: float = 1.0
    """The output that means certainty."""

    def probability(self, X: Any = None) -> np.ndarray:
        """For these rows or, out of fold, for the training rows."""
        return np.minimum(expit(_log_odds(self.models, X) @ self.weights[:-1] + self.weights[-1]) / self.ceiling, 1)


def elkan_noto(evidence: Evidence) -> Committee:
    """The chance of a label, divided by that of a positive."""
    return Committee([evidence.first], np.array([1.0, 0.0]), evidence.frequency)


def bagging(evidence: Evidence) -> Committee:
    """The mean of fits of the positives against small samples of the unlabelled rows."""
    known = evidence.known
    size = max(known.sum(), FEWEST_BAGGED)

    def bag() -> np.ndarray:
        return known + np.bincount(evidence.random.choice(np.flatnonzero(~known), size), minlength=len(known))

    return _calibrated([evidence.fit(known, bag()) for _ in range(evidence.n_fits)], evidence)


def spies(evidence: Evidence) -> Committee:
    """Hides some positives among the unlabelled, and fits again against the rows that score under them."""
    known = evidence.known
    hidden = evidence.random.permutation(np.flatnonzero(known))[: max(1, round(SPY_SHARE * known.sum()))]
    shown = known.copy()
    shown[hidden] = False
    scores = np.nan_to_num(evidence.fit(shown, None).oof_prediction_[:, 1], nan=1)
    # However low the spies score, the bottom of the unlabelled rows is negative.
    reliable = ~known & (scores <= max(np.quantile(scores[hidden], STRAY_SPIES), np.quantile(scores[~known], 0.1)))
    return _calibrated([evidence.fit(known, known / evidence.frequency + reliable)], evidence)


def non_negative(evidence: Evidence) -> Committee:
    """Boosts the learner on the non-negative logistic risk, for as long as that falls out of fold."""
    known, frequency = evidence.known, evidence.frequency

    def risk(log_odds: np.ndarray, is_known: np.ndarray) -> float:
        stands_for = is_known / frequency
        return -stands_for @ log_expit(log_odds) + max(0.0, (stands_for - 1) @ log_expit(-log_odds))

    models = [evidence.first]
    weights, least = _minimise(risk, _log_odds(models), known)
    while len(models) < evidence.n_fits:
        # The risk's gradient has the sign of the label, so a classifier can follow it by weights alone.
        gradient = np.abs(known / frequency - np.nan_to_num(Committee(models, weights).probability(), nan=0.5))
        more = [*models, evidence.fit(known, gradient + 1e-3)]
        new_weights, new_risk = _minimise(risk, _log_odds(more), known)
        if new_risk > least - 1 / frequency:  # Less than one known positive is worth.
            break
        models, weights, least = more, new_weights, new_risk
    return Committee(models, weights)


def _calibrated(models: list[Any], evidence: Evidence) -> Committee:
    """Scale the models' mean so that the probability, times the label frequency, best explains the labels."""

    def log_loss(log_odds: np.ndarray, known: np.ndarray) -> float:
        chance = (evidence.frequency * expit(log_odds)).clip(1e-9, 1 - 1e-9)
        return -np.log(np.where(known, chance, 1 - chance)).sum()

    (slope, bias), _ = _minimise(log_loss, _log_odds(models).mean(axis=1, keepdims=True), evidence.known)
    return Committee(models, np.append(np.full(len(models), slope / len(models)), bias))


def _minimise(
    loss: Callable[[np.ndarray, np.ndarray], float], columns: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, float]:
    """The best weights and bias for these columns of log odds, and their loss."""
    scored = ~np.isnan(columns).any(axis=1)
    columns, known = columns[scored], known[scored]

    def total(weights: np.ndarray) -> float:
        return loss(columns @ weights[:-1] + weights[-1], known) + SHRINKAGE * weights[:-1] @ weights[:-1]

    found = minimize(total, np.eye(columns.shape[1] + 1)[0], method="L-BFGS-B")
    return found.x, found.fun


def _log_odds(models: list[Any], X: Any = None) -> np.ndarray:
    chances = [(model.oof_prediction_ if X is None else model.predict_proba(X))[:, 1] for model in models]
    return logit(np.column_stack(chances).clip(1e-6, 1 - 1e-6))


METHODS = {method.__name__: method for method in (elkan_noto, bagging, spies, non_negative)}
