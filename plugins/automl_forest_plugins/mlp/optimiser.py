"""Adam with decoupled weight decay, and two rules for weight matrices that work in a better basis."""

from collections.abc import Iterable

import numpy as np

from automl_forest_plugins.compiled import lean_kernel

from .layers import Parameter
from .product import quickest_product

MEAN_MEMORY, SQUARE_MEMORY = np.float32(0.9), np.float32(0.95)
MOMENTUM, MUON_STEP = np.float32(0.95), np.float32(0.2)
"""Muon's steps are about as long as Adam's are on noisy gradients, so that one learning rate suits both."""
TINY = np.float32(1e-16)
"""Added to gradients, or an idle weight's moments would decay into slow denormal numbers."""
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


class Basis:
    """The eigenbasis of a weight matrix's gradients, on the input side only.

    A layer's inputs are strongly correlated, which slows plain Adam by more than the rotation costs.
    """

    def __init__(self, value: np.ndarray) -> None:
        self.vectors = np.eye(len(value), dtype=value.dtype)
        self.covariance = np.zeros_like(self.vectors)
        self.steps = self.next_turn = 0

    def follow(self, gradient: np.ndarray) -> None:
        """Take in a gradient. The basis is renewed often at first, when it changes quickly, and then seldom."""
        if self.steps % 4 == 0 or self.steps < 16:
            self.covariance += quickest_product(gradient, gradient.T)
        if self.steps == self.next_turn:
            self.vectors = np.ascontiguousarray(np.linalg.eigh(self.covariance).eigenvectors)
            self.covariance *= 0.5
            self.next_turn += min(4 + self.steps, max(64, len(self.vectors) // 2))
        self.steps += 1

    def enter(self, matrix: np.ndarray) -> np.ndarray:
        return quickest_product(self.vectors.T, matrix)

    def leave(self, matrix: np.ndarray) -> np.ndarray:
        return quickest_product(self.vectors, matrix)


class Soap(Adam):
    """Adam in the eigenbasis (one-sided SOAP)."""

    def __init__(self, value: np.ndarray) -> None:
        super().__init__(value)
        self.basis = Basis(value)

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        basis, before = self.basis, self.basis.vectors
        basis.follow(gradient)
        if basis.vectors is not before:
            self.mean = basis.enter(quickest_product(before, self.mean))
        return basis.leave(super().direction(basis.enter(gradient)))


class Muon:
    """Nesterov momentum that moves equally far along each eigenvector.

    This is Muon with a recent eigenbasis in place of its Newton-Schulz iteration, which takes 15 products a step.
    """

    def __init__(self, value: np.ndarray) -> None:
        self.momentum, self.basis = np.zeros_like(value), Basis(value)

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        ahead = np.empty_like(self.momentum)
        _nesterov(gradient.ravel(), self.momentum.ravel(), ahead.ravel())
        self.basis.follow(ahead)
        rotated = self.basis.enter(ahead)
        _equalise_rows(rotated)
        return self.basis.leave(rotated)


MATRIX_RULES: dict[str, type[Soap | Muon]] = {"soap": Soap, "muon": Muon}


class Optimiser:
    """Moves parameters against the gradients that layers have left on them."""

    def __init__(self, parameters: Iterable[Parameter], matrix_rule: str = "soap") -> None:
        def rule(parameter: Parameter) -> Adam | Muon:
            rotates = parameter.rotate and len(parameter.value) <= MAX_ROTATED_INPUTS
            return MATRIX_RULES[matrix_rule](parameter.value) if rotates else Adam(parameter.value)

        self.rules = [(parameter, rule(parameter)) for parameter in parameters]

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
    one = np.float32(1)
    for i in range(len(gradient)):
        g = gradient[i] + TINY
        mean[i] = MEAN_MEMORY * mean[i] + (one - MEAN_MEMORY) * g
        square[i] = SQUARE_MEMORY * square[i] + (one - SQUARE_MEMORY) * g * g
        direction[i] = np.float32(correction) * mean[i] / (np.sqrt(square[i]) + np.float32(1e-8))


@lean_kernel(fastmath=True)
def _nesterov(gradient: np.ndarray, momentum: np.ndarray, ahead: np.ndarray) -> None:
    for i in range(len(gradient)):
        momentum[i] = MOMENTUM * momentum[i] + gradient[i] + TINY
        ahead[i] = gradient[i] + MOMENTUM * momentum[i]


@lean_kernel(fastmath=True)
def _equalise_rows(matrix: np.ndarray) -> None:
    n_columns = matrix.shape[1]
    for row in range(len(matrix)):
        total = np.float32(0)
        for column in range(n_columns):
            total += matrix[row, column] ** 2
        factor = MUON_STEP / np.float32(np.sqrt(total / n_columns) + 1e-12)
        for column in range(n_columns):
            matrix[row, column] *= factor


@lean_kernel(fastmath=True)
def _descend(value: np.ndarray, direction: np.ndarray, rate: float, kept: float) -> None:
    for i in range(len(value)):
        moved = np.float32(kept) * value[i] - np.float32(rate) * direction[i]
        value[i] = moved if abs(moved) > np.float32(1e-12) else np.float32(0)
