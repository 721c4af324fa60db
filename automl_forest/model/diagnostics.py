"""What a fit learns about its own model from held-out rows, summed up so that no training row is kept."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from automl_forest.contract.column import Column
from automl_forest.data.dataset import Dataset
from automl_forest.data.kinds.text import N_GRAM_WIDTH, Text
from automl_forest.data.preparation import Prepared
from automl_forest.data.scoring import Decision, Scorer, covered
from automl_forest.data.table import Table
from automl_forest.data.time_order import clocks
from automl_forest.ensemble.compaction.distance import Error
from automl_forest.ensemble.predictor import Model
from automl_forest.ensemble.stack import Stack
from automl_forest.model.evaluation import evaluate

BINS = 10
MOST_PERMUTED_COLUMNS = 500
PERMUTED_CELLS = 3_000
IMPORTANCE_ROWS, FEWEST_IMPORTANCE_ROWS = 600, 100
GRACE_SECONDS = 0.2
"""How long after their deadline importances may go on, to reach the fewest rows."""

Owners = list[tuple[Column, np.ndarray]]
"""Columns, each with the positions of its features."""


def summarise(
    data: Dataset, oof: np.ndarray, scorer: Scorer, decision: Decision | None, threshold: float | None
) -> dict[str, Any]:
    """The numbers behind the report's headline and its charts. ``threshold`` is the user's, if there is one."""
    found = evaluate(data, oof, scorer, decision)
    if data.loss.power is not None:
        found |= {"deviance": Error.of(data, oof).size, "power": data.loss.power}
    elif decision is None:
        found["rmse"] = Error.of(data, oof).size
    if data.plan.ordered:
        found["clocks"] = clocks(data)
    rows, target = covered(oof), scorer.target
    y, oof = data.y[rows], oof[rows]
    if decision is None:
        predicted, actual = (target.values(each).reshape(len(rows), -1)[:, 0] for each in (oof, y))
        bands = [band for band in np.array_split(np.argsort(predicted), 2 * BINS) if len(band)]
        residual = actual - predicted
        return found | {
            "residuals": np.array(
                [[predicted[band].mean(), *np.quantile(residual[band], [0.1, 0.5, 0.9])] for band in bands]
            ),
        }
    k = data.n_outputs
    judged = np.full(len(y), target.positive) if k == 2 else oof.argmax(axis=1)
    said, was = oof[np.arange(len(y)), judged], y == judged
    bands = [band for band in np.array_split(np.argsort(said), BINS) if len(band)]
    if k == 2:
        in_use = [decision.threshold(target.positive), *([] if threshold is None else [threshold])]
        found |= _by_threshold(y, said, in_use)
    return found | {
        "confusion": np.bincount(y * k + decision(oof), minlength=k * k).reshape(k, k).astype(np.int32),
        "calibration": np.array([[said[band].mean(), was[band].mean()] for band in bands]),
    }


def confusion_near(diagnostics: dict[str, Any], threshold: float, positive: int) -> tuple[float, np.ndarray]:
    """The nearest threshold at which two classes were counted, and the confusion matrix there."""
    thresholds, flagged = diagnostics["thresholds"], diagnostics["flagged"]
    at = np.abs(thresholds - threshold).argmin()
    confusion = np.column_stack([flagged[0] - flagged[at], flagged[at]])
    return float(thresholds[at]), confusion if positive else confusion[:, ::-1]


def _by_threshold(y: np.ndarray, probabilities: np.ndarray, in_use: list[float]) -> dict[str, np.ndarray]:
    """How many rows of each class reach each threshold. Quantiles serve a rare class, whose thresholds are small."""
    quantiles = np.quantile(probabilities, np.linspace(0.05, 0.95, 19))
    thresholds = np.unique([*np.arange(101) / 100, *quantiles, *in_use])
    ranked = [np.sort(probabilities[y == each]) for each in (0, 1)]
    flagged = np.column_stack([len(own) - np.searchsorted(own, thresholds) for own in ranked])
    return {"thresholds": thresholds, "flagged": flagged}


def importance_by_column(stack: Stack, prepared: Prepared, seconds: float) -> dict[str, float] | None:
    """`held_out_importance` by name, as far as the seconds allow."""
    schema, frame = prepared.schema, prepared.data.table.frame
    named = set() if frame is None else set(map(str, frame.columns))  # A frame stage may read one that is left out.
    owners = [(each, span) for each, span in zip(schema.columns, schema.spans) if each.is_used or each.name in named]
    rises = held_out_importance(stack, prepared.data, owners, time.monotonic() + seconds)
    return None if rises is None else {column.name: rise for (column, _), rise in zip(owners, rises.tolist())}


def held_out_importance(stack: Stack, data: Dataset, owners: Owners, deadline: float) -> np.ndarray | None:
    """How much the whole ensemble's loss rises when a column is shuffled, on rows that its fold never saw.

    Stops early at the deadline, and gives None if that leaves too few rows to tell.
    """
    if len(owners) > MOST_PERMUTED_COLUMNS:
        return None
    rng = np.random.default_rng(0)
    batch = PERMUTED_CELLS // (len(owners) + 1)
    losses: list[np.ndarray] = []
    n_done, n_needed = 0, min(FEWEST_IMPORTANCE_ROWS, sum(len(fold.held_out) for fold in data.plan.folds))
    for fold in reversed(range(len(data.plan.folds))):
        model, own = _fold_model(stack, fold), data.in_fold(fold).table
        if model is None:
            continue
        held_out = rng.permutation(data.plan.folds[fold].held_out)
        for start in range(0, len(held_out), batch):
            grace = GRACE_SECONDS if n_done < n_needed else 0
            if time.monotonic() > deadline + grace or n_done >= IMPORTANCE_ROWS:
                break
            rows = held_out[start : start + batch]
            table = _shuffled(own.take(rows), own.take(rng.choice(held_out, len(rows))), owners)
            loss = data.loss.per_row(np.concatenate([data.y[rows]] * (len(owners) + 1)), model.predict(table))
            losses.append(loss.reshape(-1, len(rows)) * data.weights(rows))
            n_done += len(rows)
    if n_done < n_needed:
        return None
    mean = np.concatenate(losses, axis=1).mean(axis=1)
    return (mean[1:] - mean[0]) / max(mean[0], 1e-30)


def _fold_model(stack: Stack, fold: int) -> Model | None:
    model = stack.model()
    for layer, level in zip(model.layers, stack.levels):
        models = [candidate.by_fold[fold] if candidate.by_fold else None for candidate in level.candidates]
        if None in models:
            return None
        layer.members = [replace(member, folds=[one]) for member, one in zip(layer.members, models) if one]
    return model


def _shuffled(table: Table, donors: Table, owners: Owners) -> Table:
    """The table, then one copy of it per column with that column taken from other rows."""
    values = np.tile(table.values, (len(owners) + 1, 1, 1))
    for copy, (_, features) in zip(values[1:], owners):
        copy[:, features] = donors.values[:, features]
    stacked = frame = None
    if table.sparse is not None:
        stacked = _shuffled_texts(table.sparse, donors.sparse, [isinstance(column, Text) for column, _ in owners])
    if table.frame is not None and donors.frame is not None:
        frame = _shuffled_frame(table.frame, donors.frame, [column.name for column, _ in owners])
    return Table(values.reshape(-1, values.shape[2]), table.categorical, stacked, frame)


def _shuffled_texts(n_grams: sparse.csr_matrix, donors: Any, are_texts: list[bool]) -> sparse.csr_matrix:
    """Each column of text has its own block of the n-grams."""
    copies, start = [n_grams], 0
    for is_text in are_texts:
        if is_text:
            end = start + N_GRAM_WIDTH
            copies.append(sparse.hstack([n_grams[:, :start], donors[:, start:end], n_grams[:, end:]], format="csr"))
            start = end
        else:
            copies.append(n_grams)
    return sparse.vstack(copies, format="csr")


def _shuffled_frame(frame: pd.DataFrame, donors: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    copies = {
        label: pd.concat([own, *(donors[label] if name == str(label) else own for name in names)], ignore_index=True)
        for label, own in frame.items()
    }
    return pd.DataFrame(copies)
