"""The network: embeddings, a learned scale for each input, then fully connected layers."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from .columns import Columns
from .embeddings import Learn, look_up, periodic
from .layers import Backward, Parameter, activate, linear, scale

Weights = dict[str, np.ndarray]
WAVES, WAVE_OUTPUTS = 8, 3
BLOCK_ROWS = 512
VECTOR_RATE = 0.3


def initial_weights(
    columns: Columns, hidden: list[int], baseline: np.ndarray, frequency: float, rng: np.random.Generator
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
        "mixture": rng.normal(0, 0.6 / WAVES**0.5, (n_numbers, n_mixed, n_waves)),
        "table": np.concatenate([np.empty(0), *tables], axis=None),
        "scale": np.ones(n_inputs),
        "head": rng.normal(0, 0.1 / hidden[-1] ** 0.5, (hidden[-1], len(baseline))),
        "head_bias": baseline,
    }
    for layer, (n_in, n_out) in enumerate(pairwise([n_inputs, *hidden])):
        weights[f"weight{layer}"] = rng.normal(0, (2 / max(n_in, 1)) ** 0.5, (n_in, n_out))
        weights[f"bias{layer}"] = np.zeros(n_out)
    return {name: value.astype(np.float32) for name, value in weights.items()}


class Network:
    """Computes with the given arrays, in their precision. Training changes them in place."""

    def __init__(self, columns: Columns, weights: Weights) -> None:
        self.columns, self.weights = columns, weights
        self.waves = (
            Parameter(weights["frequency"], decay=0),
            Parameter(weights["phase"], decay=0),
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

    def __call__(
        self, X: np.ndarray, dropout: Callable[[np.ndarray], tuple[np.ndarray, Backward]] | None = None
    ) -> tuple[np.ndarray, Learn]:
        """The outputs for raw rows, and a function that takes their gradient to the parameters."""
        tape: list[Backward] = []

        def record(output: np.ndarray, backward: Backward) -> np.ndarray:
            tape.append(backward)
            return output

        numbers = self.columns.numbers(X)
        waves, learn_waves = periodic(numbers, *self.waves)
        vectors, learn_vectors = look_up(self.columns.positions(X), self.table)
        x = record(*scale(np.hstack([waves, vectors, numbers, self.columns.gaps(X)]), self.scale))
        for layer in self.hidden:
            x = record(*linear(x, *layer))
            x = record(*activate(x))
            if dropout:
                x = record(*dropout(x))

        def learn(gradient: np.ndarray) -> None:
            for backward in reversed(tape):
                gradient = backward(gradient)
            if waves.size:
                learn_waves(gradient[:, : waves.shape[1]])
            if vectors.size:
                learn_vectors(gradient[:, waves.shape[1] :][:, : vectors.shape[1]])

        return record(*linear(x, *self.head)), learn

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The outputs for any number of rows, in blocks that fit in the cache."""
        return np.vstack([self(X[start : start + BLOCK_ROWS])[0] for start in range(0, len(X), BLOCK_ROWS)])


def _affine(weight: np.ndarray, bias: np.ndarray, rate: float = 1, rotate: bool = False) -> tuple[Parameter, Parameter]:
    """Wide layers take small steps, so that one learning rate suits every width."""
    rate /= max(len(weight), 64) ** 0.5
    return Parameter(weight, rate, rotate=rotate), Parameter(bias, VECTOR_RATE, decay=0)
