"""A result with a much quicker model, and a record that says so."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.data.table import Table
from automl_forest.ensemble.compaction.costs import Costs
from automl_forest.ensemble.compaction.distance import Error
from automl_forest.ensemble.compaction.selection import Imitation, Selection, cheapest
from automl_forest.model.result import Result, with_weights

FEWEST_ROWS = 50
MOST_ROWS, MOST_CELLS = 2_000, 100_000
TIMED_ROWS = 500
HORIZON = 0.25
"""As a share of the time that the training rows span."""
DECILE_SPAN = 2.563
"""From the first decile of a normal distribution to its last, in standard deviations."""


def compact(result: Result, table: Table, tolerance: float, without: Collection[str], n_jobs: int = 1) -> Result:
    """The cheapest imitation on these rows that has none of the named learners and stages."""
    if len(table) < FEWEST_ROWS:
        raise AutoForestError(f"Compacting needs at least {FEWEST_ROWS} rows to compare models on, not {len(table)}.")
    n_rows = np.clip(MOST_CELLS // result.target.n_outputs, FEWEST_ROWS, MOST_ROWS)
    table = table.take(np.random.default_rng(0).permutation(len(table))[:n_rows])
    table = _in_the_future(table, result.diagnostics.get("clocks", ()))
    left_out = [
        (depth, at)
        for depth, layer in enumerate(result.recipe["layers"])
        for at, member in enumerate(layer)
        if _names(member) & set(without)
    ]
    costs = Costs.in_seconds(result.model, table.take(slice(TIMED_ROWS)))
    imitations = Selection(result.model, table, _error(result), costs, n_jobs, left_out).imitations(tolerance)
    if not imitations:
        raise AutoForestError(f"No member of the first layer is left without {listing(sorted(without))}.")
    chosen = cheapest(imitations, tolerance)
    return _with_model(result, chosen, _note(result, chosen, costs, len(table), tolerance, without))


def _in_the_future(table: Table, clocks: Iterable[np.ndarray]) -> Table:
    """Models that agree on the past can part ways after it, so a forecaster's past rows are moved past its end."""
    values = table.values.copy()
    for at, first, last in clocks:
        moments = values[:, int(at)]
        values[:, int(at)] = np.where(moments <= last, last + HORIZON * np.abs(moments - first), moments)
    return replace(table, values=values)


def _error(result: Result) -> Error:
    if result.target.task != "regression":
        return Error.of_probabilities(result.oof)
    if "deviance" in result.diagnostics:
        return Error.of_values(result.diagnostics["deviance"], result.diagnostics["power"])
    if "rmse" in result.diagnostics:
        return Error.of_values(result.diagnostics["rmse"])
    # Earlier files have only the first target's deciles. They miss heavy tails, so more is kept than need be.
    predicted, low, _, high = result.diagnostics["residuals"].T
    ends = predicted + np.array([low, high])
    spans = np.ptp(np.log1p(ends.clip(min=0)) if result.target.log else ends, axis=0)
    spreads = np.nanstd(result.oof, axis=0)
    return Error.of_values(np.sqrt(np.mean(spans**2)) / DECILE_SPAN * spreads / (spreads[0] or 1.0))


def _with_model(result: Result, chosen: Imitation, note: str) -> Result:
    def kept(layers: list[list[Any]]) -> list[list[Any]]:
        return [[layer[at] for at in positions] for layer, positions in zip(layers, chosen.positions)]

    model, keys, members = chosen.model, kept(result.keys), kept(result.recipe["layers"])
    names = {name for layer in members for member in layer for name in _names(member)}
    return replace(
        result,
        model=model,
        keys=keys,
        recipe=result.recipe | {"layers": members, "correction": any(layer.correction for layer in model.layers)},
        leaderboard=with_weights(result.leaderboard, model, keys),
        layer_scores=[*result.layer_scores[: len(keys) - 1], result.layer_scores[-1]],
        diagnostics=result.diagnostics | {"is_compacted": True},
        notes=[*result.notes, note],
        plugins={name: owner for name, owner in result.plugins.items() if name in names},
    )


def _note(
    result: Result, chosen: Imitation, costs: Costs, n_rows: int, tolerance: float, without: Collection[str]
) -> str:
    n_kept, n_all = len(chosen.model.folds), len(result.model.folds)
    speed = costs.total(result.model) / chosen.cost
    left_out = f", without {listing(sorted(without))}" if without else ""
    loss = _error(result).name
    excess = f", which is past the tolerance of {tolerance:.2%}" if chosen.distance > tolerance else ""
    return (
        f"Compacted to {n_kept} of {n_all} fitted models{left_out}: about {speed:.1f} times as quick. "
        f"Judged on {n_rows:,} rows, expect {chosen.distance:.2%} more {loss}{excess}. "
        "The out-of-fold scores, importances and interval widths are still those of the whole ensemble."
    )


def _names(member: dict[str, Any]) -> set[str]:
    return {member["learner"], *member["stages"]}
