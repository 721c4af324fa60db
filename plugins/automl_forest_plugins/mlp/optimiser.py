"""Adam with decoupled weight decay, run in a better basis for weight matrices."""

from collections.abc import Iterable

import numpy as np

from automl_forest_plugins.compiled import lean_kernel

from .layers import Parameter
from .product import quickest_product

MEAN_MEMORY, SQUARE_MEMORY = np.float32(0.9), np.float32(0.95)
MAX_ROTATED_INPUTS = 512


class Adam:
    """The running moments of one array's gradient."""

    def __init__(self, value: np.ndarray) -> None:
        self.mean, self.square = np.zeros_like(value), np.zeros_like(value)
        self.steps = 0

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        """Take in a gradient, and return the step to subtract at a learning rate of 1."""
        self.steps += 1
        correction = (1 - float(SQUARE_MEMORY) ** self.steps) ** 0.5 / (1 - float(MEAN_MEMORY) ** self.steps)
        direction = np.empty_like(self.mean)
        _adam(gradient.ravel(), self.mean.ravel(), self.square.ravel(), correction, direction.ravel())
        return direction


class Soap(Adam):
    """Adam in the eigenbasis of a weight matrix's gradients, on the input side only (one-sided SOAP).

    A layer's inputs are strongly correlated, which slows plain Adam by more than the rotation costs.
    """

    def __init__(self, value: np.ndarray) -> None:
        super().__init__(value)
        self.basis = np.eye(len(value), dtype=value.dtype)
        self.covariance = np.zeros_like(self.basis)
        self.next_turn = 0

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        if self.steps % 4 == 0 or self.steps < 16:
            self.covariance += gradient @ gradient.T
        if self.steps == self.next_turn:
            self._turn()
        return quickest_product(self.basis, super().direction(quickest_product(self.basis.T, gradient)))

    def _turn(self) -> None:
        """Renew the basis: often at first, when it changes quickly, and then seldom."""
        basis = np.linalg.eigh(self.covariance).eigenvectors
        self.mean = basis.T @ (self.basis @ self.mean)
        self.basis = basis
        self.covariance *= 0.5
        self.next_turn += min(4 + self.steps, max(64, len(basis) // 2))


class Optimiser:
    """Moves parameters against the gradients that layers have left on them."""

    def __init__(self, parameters: Iterable[Parameter]) -> None:
        self.rules = [
            (p, Soap(p.value) if p.rotate and len(p.value) <= MAX_ROTATED_INPUTS else Adam(p.value)) for p in parameters
        ]

    def step(self, learning_rate: float, weight_decay: float = 0.0) -> None:
        """Update every parameter that has a gradient, and clear the gradients."""
        for parameter, rule in self.rules:
            if parameter.gradient is not None:
                kept = 1 / (1 + learning_rate * weight_decay * parameter.decay)
                direction = rule.direction(parameter.gradient)
                _descend(parameter.value.ravel(), direction.ravel(), learning_rate * parameter.rate, kept)
                parameter.gradient = None


@lean_kernel(fastmath=True)
def _adam(gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, correction: float, direction: np.ndarray) -> None:
    one, tiny = np.float32(1), np.float32(1e-16)
    for i in range(len(gradient)):
        g = gradient[i] + tiny  # Or an idle weight's moments would decay into slow denormal numbers.
        mean[i] = MEAN_MEMORY * mean[i] + (one - MEAN_MEMORY) * g
        square[i] = SQUARE_MEMORY * square[i] + (one - SQUARE_MEMORY) * g * g
        direction[i] = np.float32(correction) * mean[i] / (np.sqrt(square[i]) + np.float32(1e-8))


@lean_kernel(fastmath=True)
def _descend(value: np.ndarray, direction: np.ndarray, rate: float, kept: float) -> None:
    for i in range(len(value)):
        moved = np.float32(kept) * value[i] - np.float32(rate) * direction[i]
        value[i] = moved if abs(moved) > np.float32(1e-12) else np.float32(0)
