"""Conformal prediction intervals from out-of-fold residuals.

A small additive model foretells the size of a row's error from its prediction and its features. Residuals are divided
by that spread, cross-fitted, and their quantiles are taken within bands of the prediction (Mondrian conformal
prediction), each tail by itself. So a width needs no member, and skewed errors give lopsided intervals.
"""

import math
from numbers import Real
from typing import Any, TypedDict

import numpy as np

from automl_forest.contract.errors import AutoForestError
from automl_forest.data.dataset import Dataset
from automl_forest.model.evaluation import judged_rows

MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 20_000, 1_000, 500_000
"""How many of the rows are used, for all targets together."""
MOST_BINS, BIN_ROWS = 16, 100
MOST_TERMS = 16
MOST_FEATURES = 400
"""How many are looked at for those terms, for all targets together."""
MOST_BANDS, BAND_ROWS = 5, 200
PARTS = 4
FLOOR = 0.1
"""Added to an error before its logarithm is taken, as a share of the mean error."""


class Errors(TypedDict):
    """What a model keeps about the errors of one target. Input 0 is the prediction, and the features follow."""

    inputs: list[int]
    edges: list[np.ndarray]
    effects: list[np.ndarray]
    """For each of those inputs, the edges of its bins and what each bin adds to the logarithm of the spread."""
    centres: np.ndarray
    scores: list[np.ndarray]
    """For each band, its median prediction and its sorted residuals in units of the spread."""
    never_negative: bool


def learn_errors(data: Dataset, oof: np.ndarray) -> list[Errors]:
    """For each target."""
    rows = judged_rows(data, oof)
    most = np.clip(MOST_CELLS // (data.table.values.shape[1] * data.n_outputs), FEWEST_ROWS, MOST_ROWS)
    rows = np.sort(np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False))
    values, parts = data.table.values[rows], data.plan.parts(PARTS, rows, salt=7)
    learned = []
    for y, own in zip(data.y.T, oof.T):
        features = _most_related(values, own[rows], max(MOST_TERMS, MOST_FEATURES // data.n_outputs))
        inputs = {0: own[rows]} | {at + 1: values[:, at].copy() for at in features}
        learned.append(_learn(inputs, y[rows], parts, bool(y.min() >= 0)))
    return learned


def interval(errors: Errors, values: np.ndarray, prediction: np.ndarray, coverage: Any) -> np.ndarray:
    """The low and the high end for each row, in the engine's terms. The prediction always lies between them."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise AutoForestError(f"The coverage must be a share between 0 and 1, such as 0.9, not {coverage!r}.")
    log_spread = np.zeros(len(prediction))
    for at, edges, effects in zip(errors["inputs"], errors["edges"], errors["effects"]):
        log_spread += effects[np.searchsorted(edges, values[:, at - 1] if at else prediction)]
    by_band = _quantiles(errors["scores"], (1 - float(coverage)) / 2)
    below, above = (np.exp(log_spread) * np.interp(prediction, errors["centres"], side) for side in by_band.T)
    lowest = np.minimum(prediction, 0) if errors["never_negative"] else -np.inf
    return np.column_stack([np.clip(prediction + below, lowest, prediction), prediction + above.clip(0)])


def _most_related(values: np.ndarray, prediction: np.ndarray, count: int) -> list[int]:
    """The features that correlate the most with the prediction. Choosing by the errors would flatter the scores."""
    if values.shape[1] <= count:
        return list(range(values.shape[1]))
    centred = np.nan_to_num(values).astype(float)
    centred -= centred.mean(axis=0)
    strengths = np.abs(prediction @ centred) / np.linalg.norm(centred, axis=0).clip(1e-30)
    return np.argsort(-strengths, kind="stable")[:count].tolist()


def _learn(inputs: dict[int, np.ndarray], y: np.ndarray, parts: np.ndarray, never_negative: bool) -> Errors:
    prediction, numbers = inputs[0], list(inputs)
    residuals = y - prediction
    sizes = np.log(np.abs(residuals) / (np.abs(residuals).mean() or 1.0) + FLOOR)
    edges = [_edges(each) for each in inputs.values()]
    bins = np.array([np.searchsorted(*pair) for pair in zip(edges, inputs.values())])
    log_spread = np.zeros(len(y))
    for part in range(PARTS):
        held_out = parts == part
        for at, effects in _additive_model(bins[:, ~held_out], sizes[~held_out]).items():
            log_spread[held_out] += effects[bins[at, held_out]]
    scores = residuals / np.exp(log_spread)
    bands = np.array_split(np.argsort(prediction, kind="stable"), np.clip(len(y) // BAND_ROWS, 1, MOST_BANDS))
    terms = _additive_model(bins, sizes)
    return Errors(
        inputs=[numbers[at] for at in terms],
        edges=[edges[at] for at in terms],
        effects=list(terms.values()),
        centres=np.array([np.median(prediction[band]) for band in bands]),
        scores=[np.sort(scores[band]) for band in bands],
        never_negative=never_negative,
    )


def _edges(values: np.ndarray) -> np.ndarray:
    """Of equally full bins. The last is infinite, which gives gaps a bin of their own."""
    known = np.sort(values[~np.isnan(values)])
    n_bins = min(max(len(values) // BIN_ROWS, 2), MOST_BINS, len(known))
    return np.append(np.unique(known[np.arange(1, n_bins) * len(known) // max(n_bins, 1)]), np.inf)


def _additive_model(bins: np.ndarray, sizes: np.ndarray) -> dict[int, np.ndarray]:
    """By input, an effect for each bin. The prediction comes first, then the features that explain most of the rest."""
    if not len(sizes):
        return {}
    rest = sizes - sizes.mean()
    terms = {0: _effects(bins[0], rest)[0]}
    rest -= terms[0][bins[0]]
    gains = np.array([_effects(each, rest)[1] for each in bins[1:]])
    for at in (np.argsort(-gains, kind="stable")[:MOST_TERMS] + 1).tolist():
        effects, gain = _effects(bins[at], rest)
        if gain > 0:
            terms[at] = effects
            rest -= effects[bins[at]]
    return terms


def _effects(bins: np.ndarray, rest: np.ndarray) -> tuple[np.ndarray, float]:
    """The bins' means, shrunk by how much of them chance explains (James and Stein), and what they gain beyond that."""
    counts, sums = np.bincount(bins, minlength=MOST_BINS + 1), np.bincount(bins, rest, MOST_BINS + 1)
    means = sums / (counts + BIN_ROWS / 10)
    explained, n_bins = float(means @ sums), np.count_nonzero(counts)
    by_chance = (n_bins + 2 * math.sqrt(n_bins)) * float(rest @ rest) / len(rest)
    gain = max(0.0, explained - by_chance)
    return means * gain / (explained or 1.0), gain


def _quantiles(bands: list[np.ndarray], tail: float) -> np.ndarray:
    """Each band's lowest and highest score but for this share. Bands that are too small to tell are pooled."""
    needed = math.ceil(1 / tail - 1e-6) - 1
    if min(map(len, bands)) < needed:
        bands = [np.sort(np.concatenate(bands))] * len(bands)
    if len(bands[0]) < needed:
        raise AutoForestError(
            f"A coverage of {1 - 2 * tail:g} needs {needed:,} out-of-fold errors, but the model has {len(bands[0]):,}."
        )
    ranks = [(len(scores) + 1) // (1 / tail - 1e-6) for scores in bands]
    return np.array([[scores[int(rank) - 1], scores[-int(rank)]] for scores, rank in zip(bands, ranks)])
