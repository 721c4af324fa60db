"""The fitted layers."""

import numpy as np

from automl_forest.contract.storable import Storable

from .tree_map import TreeMap

HEAD_RATE = 0.1


class LinearHead(Storable):
    """An affine top layer. It starts orthonormal, so that every output has directions of its own below."""

    def __init__(self, n_inputs: int, n_outputs: int, rng: np.random.Generator) -> None:
        left, _, right = np.linalg.svd(rng.normal(size=(n_inputs, n_outputs)), full_matrices=False)
        self.weight, self.bias = left @ right, np.zeros(n_outputs)

    def __call__(self, hidden: np.ndarray) -> np.ndarray:
        """The outputs for the last hidden layer."""
        return hidden @ self.weight + self.bias

    def step_below(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient for the hidden layer, scaled so that a step moves the outputs by no more than it."""
        return (gradient @ self.weight.T / np.linalg.norm(self.weight, 2) ** 2).astype(np.float32)

    def descend(self, hidden: np.ndarray, gradient: np.ndarray, weight: np.ndarray) -> None:
        """One gradient step, sized by a bound on the curvature so that it cannot overshoot."""
        shares = weight / len(weight)
        rate = HEAD_RATE / (1 + shares @ np.einsum("ij,ij->i", hidden, hidden))
        self.weight = self.weight - rate * hidden.T @ (shares[:, None] * gradient)
        self.bias = self.bias - rate * shares @ gradient


class Stack(Storable):
    """Maps of trees, each feeding the next, with or without a linear head on top."""

    def __init__(self, maps: list[TreeMap], head: LinearHead | None) -> None:
        self.maps, self.head = maps, head

    @property
    def hidden_width(self) -> int:
        """The width of the last hidden layer."""
        return self.maps[-1 if self.head else -2].values.shape[1]

    def hidden(self, X: np.ndarray) -> list[np.ndarray]:
        """The hidden layers, from the bottom up."""
        layers = [X]
        for trees in self.maps if self.head else self.maps[:-1]:
            layers.append(trees(layers[-1]))
        return layers[1:]

    def top(self, hidden: np.ndarray) -> np.ndarray:
        """The outputs for the last hidden layer."""
        return (self.head or self.maps[-1])(hidden)
