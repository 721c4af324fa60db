"""The network: embeddings, a learned scale for each input, then fully connected layers."""

from itertools import pairwise

import numpy as np

from .columns import Columns, Rows
from .embeddings import WAVE_OUTPUTS, Learn, look_up, periodic
from .layers import Dropout, Parameter, gate_in_place, hidden, linear, scale
from .product import product

Weights = dict[str, np.ndarray]
WAVES = 8
BLOCK_ROWS = 240
VECTOR_RATE, MATRIX_RATE, WAVE_RATE = 0.2, 2 / 3, 2 / 3


def initial_weights(
    columns: Columns, widths: list[int], baseline: np.ndarray, frequency: float, rng: np.random.Generator
) -> Weights:
    """Random weights for a network whose outputs start near ``baseline``."""
    n_numbers = len(columns.numeric)
    n_waves, n_mixed = (WAVES, WAVE_OUTPUTS) if frequency else (0, 0)
    # A column with few categories starts out one-hot encoded.
    tables = [np.eye(n, width, -1) if n == width + 1 else rng.normal(0, 0.1, (n, width)) for n, width in columns.shapes]
    n_inputs = n_numbers * (1 + n_mixed) + len(columns.gappy) + len(columns.owner)
    weights = {
        "frequency": rng.normal(0, frequency, (n_numbers, n_waves, 1)),
        "phase": rng.uniform(-np.pi, np.pi, (n_numbers, n_waves, 1)),
        "mixture": rng.normal(0, 0.2 / WAVES**0.5, (n_numbers, n_mixed, n_waves)),
        "table": np.concatenate([np.empty(0), *tables], axis=None),
        "scale": np.ones(n_inputs),
        "head": rng.normal(0, 0.1 / widths[-1] ** 0.5, (widths[-1], len(baseline))),
        "head_bias": baseline,
    }
    for layer, (n_in, n_out) in enumerate(pairwise([n_inputs, *widths])):
        weights[f"weight{layer}"] = rng.normal(0, (4 / max(n_in, 1)) ** 0.5, (n_in, n_out))
        weights[f"bias{layer}"] = np.zeros(n_out)
    return {name: value.astype(np.float32) for name, value in weights.items()}


class Network:
    """Computes with the given arrays, in their precision. Training changes them in place."""

    def __init__(self, columns: Columns, weights: Weights) -> None:
        self.columns, self.weights = columns, weights
        self.waves = (
            Parameter(weights["frequency"], WAVE_RATE, decay=0),
            Parameter(weights["phase"], WAVE_RATE, decay=0),
            Parameter(weights["mixture"], VECTOR_RATE, decay=2),
        )
        # Thousands of categories, each seen a few times, are the first thing to be memorised.
        table_decay = min(1 + len(weights["table"]) / 2000, 10)
        self.table = Parameter(weights["table"], VECTOR_RATE, table_decay)
        self.scale = Parameter(weights["scale"], VECTOR_RATE, decay=0)
        depth = sum(name.startswith("weight") for name in weights)
        self.hidden = [_affine(weights[f"weight{i}"], weights[f"bias{i}"], rotate=True) for i in range(depth)]
        self.head = _affine(weights["head"], weights["head_bias"], rate=2)

    @property
    def parameters(self) -> list[Parameter]:
        """Everything that is learned."""
        return [*self.waves, self.table, self.scale, *self.head, *(p for pair in self.hidden for p in pair)]

    def __call__(self, rows: Rows, dropout: Dropout | None = None) -> tuple[np.ndarray, Learn]:
        """The outputs, and a function that takes their gradient to the parameters."""
        x, learn_inputs = self._embed(rows)
        tape = []
        for depth, layer in enumerate(self.hidden):
            x, backward = hidden(x, *layer, dropout, transposes=depth == 0)
            tape.append(backward)
        outputs, through_head = linear(x, *self.head)

        def learn(gradient: np.ndarray) -> None:
            gradient = through_head(gradient)
            for backward in reversed(tape):
                gradient = backward(gradient)
            learn_inputs(gradient)

        return outputs, learn

    def predict(self, rows: Rows) -> np.ndarray:
        """The outputs for any number of rows, in blocks that fit in the cache."""
        return np.concatenate([self._predict_block(block) for block in rows.blocks(BLOCK_ROWS)])

    def _predict_block(self, rows: Rows) -> np.ndarray:
        x, _ = self._embed(rows)
        for weight, bias in self.hidden:
            x = product(x, weight.value)
            gate_in_place(x, bias.value)
        weight, bias = self.head
        return product(x, weight.value) + bias.value

    def _embed(self, rows: Rows) -> tuple[np.ndarray, Learn]:
        """The scaled inputs of the first layer: waves, category vectors, numbers and marks of gaps."""
        columns = self.columns
        n_numbers, n_mixed, _ = self.weights["mixture"].shape
        inputs = np.empty((len(self.scale.value), len(rows.numbers)), self.scale.value.dtype)
        waves = slice(n_numbers * n_mixed)
        vectors = slice(waves.stop, waves.stop + len(columns.owner))
        numbers = inputs[vectors.stop :]
        numbers[:] = rows.numbers.T
        parts = []
        if waves.stop:
            parts.append((waves, periodic(numbers[:n_numbers], *self.waves, inputs[waves])))
        if len(columns.owner):
            parts.append((vectors, look_up(rows.starts, columns.owner, columns.offset, self.table, inputs[vectors])))
        scaled, through_scale = scale(inputs.T, self.scale)

        def learn(gradient: np.ndarray) -> None:
            gradient = np.ascontiguousarray(through_scale(gradient.T).T)
            for part, learn_part in parts:
                learn_part(gradient[part])

        return scaled, learn


def _affine(weight: np.ndarray, bias: np.ndarray, rate: float = 1, rotate: bool = False) -> tuple[Parameter, Parameter]:
    """Wide layers take small steps, so that one learning rate suits every width."""
    rate *= MATRIX_RATE / max(len(weight), 64) ** 0.5
    return Parameter(weight, rate, rotate=rotate), Parameter(bias, VECTOR_RATE, decay=0)
