"""Puts an out-of-fold score in context: how sure it is, and what guessing would score."""

import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from automl_forest.contract.errors import MetricError
from automl_forest.data.dataset import Dataset, pick
from automl_forest.data.scoring import Decision, Scorer, covered

MOST_DRAWS, FEWEST_DRAWS = 40, 10
DRAWN_ROWS = 5_000
USUAL_SECONDS, MOST_SECONDS = 0.15, 0.75
"""A slow metric gets only the fewest draws, and a very slow one no margin."""
PERIODS = 20
STANDARD_ERRORS = 1.96


def evaluate(data: Dataset, oof: np.ndarray, scorer: Scorer, decision: Decision | None) -> dict[str, Any]:
    """The ``baseline`` with its ``guess``, and the score's 95% ``margin``, as far as the metric can give them."""
    oof, scorer = _decided(oof, scorer, decision)
    found: dict[str, Any] = {}
    for measure in (_baseline, _margin):
        try:
            with warnings.catch_warnings(action="ignore"):
                found |= measure(data, oof, scorer)
        except MetricError:  # The user's own metric need not be defined for a constant, or for some of the rows.
            continue
    return found


def judged_rows(data: Dataset, oof: np.ndarray) -> np.ndarray:
    """Those with an out-of-fold prediction and, unless that leaves none, with any weight."""
    rows = covered(oof)
    weighted = data.trainable(rows)
    return weighted if len(weighted) else rows


def score_by(decision: Decision | None, data: Dataset, oof: np.ndarray, scorer: Scorer) -> float:
    """The score where labels follow this rule."""
    oof, scorer = _decided(oof, scorer, decision)
    return scorer.score(data, oof)


def figure(score: float | None) -> str:
    """A score as the terminal and the report both write it."""
    return "" if score is None else f"{score:.0f}" if 1e4 <= abs(score) < 1e15 else f"{score:.5g}"


def in_context(diagnostics: dict[str, Any]) -> str:
    """What `evaluate` found, for the terminal."""
    parts = []
    if "margin" in diagnostics:
        parts.append(f"95% margin: {margin_figure(diagnostics['margin'])}")
    if "baseline" in diagnostics:
        parts.append(f"Baseline (always {diagnostics['guess']}): {figure(diagnostics['baseline'])}")
    return ". ".join(parts)


def margin_figure(margin: float) -> str:
    """A margin is itself an estimate, good for two digits."""
    return figure(float(f"{margin:.2g}"))


def _decided(oof: np.ndarray, scorer: Scorer, decision: Decision | None) -> tuple[np.ndarray, Scorer]:
    """For a metric of labels, vectors that are sure of the rule's label, and a scorer that tunes no rule of its own."""
    if decision is None or scorer.metric.takes != "labels":
        return oof, scorer
    is_label = decision(np.nan_to_num(oof))[:, None] == np.arange(oof.shape[1])
    return np.where(np.isnan(oof), oof, is_label), replace(scorer, metric=replace(scorer.metric, decision="likeliest"))


def _baseline(data: Dataset, oof: np.ndarray, scorer: Scorer) -> dict[str, Any]:
    rows = covered(oof)
    scores = {
        guess: scorer.score(data, np.broadcast_to(constant, oof.shape), rows)
        for guess, constant in _guesses(data, rows, scorer).items()
    }
    guess = (max if scorer.metric.greater_is_better else min)(scores, key=scores.__getitem__)
    return {"baseline": scores[guess], "guess": guess} if np.isfinite(scores[guess]) else {}


def _guesses(data: Dataset, rows: np.ndarray, scorer: Scorer) -> dict[str, np.ndarray]:
    """The best constant predictions, by what they are called."""
    y, weights, classes = data.y[rows], pick(data.training_weight, rows), scorer.target.classes
    weights = weights if weights is not None and weights.any() else None
    if classes is not None:
        counts = np.bincount(y, weights, data.n_outputs)
        if scorer.metric.takes != "labels":
            return {"the classes' shares": counts / counts.sum()}
        commonest = np.argsort(-counts, kind="stable")[:2]  # F1 is best served by the rarer of two.
        return {f"the class {classes[at]}": (np.arange(data.n_outputs) == at).astype(float) for at in commonest}
    if (quantile := data.loss.quantile) is None:
        return {"the mean": np.average(y, axis=0, weights=weights)}
    name = "the median" if quantile == 0.5 else f"the {quantile:g} quantile"
    return {name: np.quantile(y, quantile, axis=0, weights=weights, method="inverted_cdf")}


def _margin(data: Dataset, oof: np.ndarray, scorer: Scorer) -> dict[str, Any]:
    """By subsampling: the scores of random parts of the rows scatter in a known ratio to that of the whole."""
    rows = covered(oof)
    units = _independent_units(data, rows)
    n_units = int(units.max()) + 1
    n_drawn = min(n_units // 2, max(2, n_units * DRAWN_ROWS // len(rows)))
    rng, started = np.random.default_rng(0), time.monotonic()
    scores: list[float] = []
    while n_drawn > 1 and len(scores) < MOST_DRAWS:
        if time.monotonic() - started > (MOST_SECONDS if len(scores) < FEWEST_DRAWS else USUAL_SECONDS):
            break
        is_drawn = np.zeros(n_units, bool)
        is_drawn[rng.choice(n_units, n_drawn, replace=False)] = True
        scores.append(scorer.score(data, oof, rows[is_drawn[units]]))
    if len(scores) < FEWEST_DRAWS or not np.isfinite(scores).all():
        return {}
    return {"margin": STANDARD_ERRORS * float(np.std(scores, ddof=1) * np.sqrt(n_drawn / (n_units - n_drawn)))}


def _independent_units(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Rows of one period or group err together, so they are drawn together."""
    if data.plan.ordered:
        return np.unique(data.plan.parts(PERIODS, rows), return_inverse=True)[1]
    if data.plan.groups is not None:
        return np.unique(data.plan.groups[rows], return_inverse=True)[1]
    return np.arange(len(rows))
