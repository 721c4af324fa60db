"""The network in ONNX."""

import numpy as np

from automl_forest.contract.tensor import Array

from .columns import CLIP, Columns
from .estimators import MLP
from .network import Weights
from .objectives import Classes, Histogram, Values


def mlp(model: MLP, X: Array) -> Array:
    weights = model.weights_
    x = _inputs(model.columns_, weights, X) * weights["scale"]
    for layer in range(model.depth):
        x = x @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
        x = x * (0.5 + 0.5 * x / np.sqrt(1 + x * x))
    outputs = x @ weights["head"] + weights["head_bias"]
    objective = model.objective_
    if isinstance(objective, Classes):
        return outputs.softmax()
    if isinstance(objective, Histogram):
        return Values.predict(objective, outputs.softmax() @ objective.centres[:, None])
    return objective.predict(outputs)


def _inputs(columns: Columns, weights: Weights, X: Array) -> Array:
    numbers = _numbers(columns, X).astype(np.float32)
    codes = X[:, columns.categorical]
    slots = np.where((codes >= 0) & (codes < columns.last_slot), codes + 1, 0) + columns.first_slot
    vectors = (slots.pick(columns.starts)[:, columns.owner] + columns.offset).pick(weights["table"])
    parts = [_periodic(weights, numbers), vectors, numbers, columns.gaps(X)]
    return np.concatenate(parts, axis=1, dtype=np.float64)


def _numbers(columns: Columns, X: Array) -> Array:
    scaled = (X[:, columns.numeric] - columns.centre) / columns.spread
    scaled = np.where(np.isnan(scaled), 0, scaled)
    if columns.knots is None:
        return scaled / np.sqrt(1 + np.square(scaled / CLIP))
    starts, ends = columns.knots[:, :-1], columns.knots[:, 1:]
    return columns.lowest + (columns.slopes * (np.clip(scaled[:, :, None], starts, ends) - starts)).sum(axis=2)


def _periodic(weights: Weights, numbers: Array) -> Array:
    n_columns, n_outputs, _ = weights["mixture"].shape
    if not n_columns * n_outputs:
        return numbers[:, :0]
    waves = np.sin(weights["frequency"] * numbers.astype(np.float64).T[:, None] + weights["phase"])
    return (weights["mixture"] @ waves).reshape(n_columns * n_outputs, -1).T
