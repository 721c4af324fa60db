"""The network in ONNX."""

import numpy as np

from automl_forest.contract.tensor import Array

from .columns import CLIP, Columns
from .estimators import MLP
from .network import Weights
from .objectives import Classes


def mlp(model: MLP, X: Array) -> Array:
    weights = model.weights_
    x = _inputs(model.columns_, weights, X) * weights["scale"]
    for layer in range(model.depth):
        x = x @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
        x = x * (0.5 + 0.5 * x / np.sqrt(1 + x * x))
    outputs = x @ weights["head"] + weights["head_bias"]
    return outputs.softmax() if isinstance(model.objective_, Classes) else model.objective_.predict(outputs)


def _inputs(columns: Columns, weights: Weights, X: Array) -> Array:
    scaled = (X[:, columns.numeric] - columns.centre) / columns.spread
    scaled = np.where(np.isnan(scaled), 0, scaled)
    numbers = (scaled / np.sqrt(1 + np.square(scaled / CLIP))).astype(np.float32)
    codes = X[:, columns.categorical]
    slots = np.where((codes >= 0) & (codes < columns.last_slot), codes + 1, 0) + columns.first_slot
    vectors = (slots.pick(columns.starts)[:, columns.owner] + columns.offset).pick(weights["table"])
    parts = [_periodic(weights, numbers), vectors, numbers, columns.gaps(X)]
    return np.concatenate(parts, axis=1, dtype=np.float64)


def _periodic(weights: Weights, numbers: Array) -> Array:
    n_columns, n_outputs, _ = weights["mixture"].shape
    if not n_columns * n_outputs:
        return numbers[:, :0]
    waves = np.sin(weights["frequency"] * numbers.astype(np.float64).T[:, None] + weights["phase"])
    return (weights["mixture"] @ waves).reshape(n_columns * n_outputs, -1).T
