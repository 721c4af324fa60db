"""Differentiable building blocks.

A layer returns its output and a function that takes the gradient of that output, records the gradients
of the layer's parameters and returns the gradient of its input. Nothing about a batch is kept on a
layer, so one can be used twice in a step, or from several threads.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from automl_forest_plugins.compiled import kernel

Backward = Callable[[np.ndarray], np.ndarray]


@dataclass
class Parameter:
    """A C-ordered array to learn, and how the optimiser should treat it."""

    value: np.ndarray
    rate: float = 1.0
    """Multiplies the learning rate."""
    decay: float = 1.0
    """Multiplies the weight decay."""
    rotate: bool = False
    """Whether this matrix is worth a change of basis; see `optimiser.Soap`."""
    gradient: np.ndarray | None = None

    def add_gradient(self, gradient: np.ndarray) -> None:
        """Add to the gradient of this step."""
        self.gradient = gradient if self.gradient is None else self.gradient + gradient


def linear(x: np.ndarray, weight: Parameter, bias: Parameter | None = None) -> tuple[np.ndarray, Backward]:
    """A linear or affine map of each row."""

    def backward(gradient: np.ndarray) -> np.ndarray:
        weight.add_gradient(x.T @ gradient)
        if bias:
            bias.add_gradient(gradient.sum(axis=0))
        return gradient @ weight.value.T

    output = x @ weight.value
    if bias:
        output += bias.value
    return output, backward


def scale(x: np.ndarray, factor: Parameter) -> tuple[np.ndarray, Backward]:
    """A learned factor for each column: a soft selection of features."""

    def backward(gradient: np.ndarray) -> np.ndarray:
        factor.add_gradient(np.einsum("ij,ij->j", x, gradient))
        return gradient * factor.value

    return x * factor.value, backward


def activate(x: np.ndarray) -> tuple[np.ndarray, Backward]:
    """A smooth rectifier shaped like SiLU, with an algebraic gate that is cheap and never underflows."""
    output, slope = np.empty_like(x, order="C"), np.empty_like(x, order="C")
    _gate(x.ravel(), output.ravel(), slope.ravel())
    return output, lambda gradient: gradient * slope


@kernel(fastmath=True, error_model="numpy")
def _gate(x: np.ndarray, output: np.ndarray, slope: np.ndarray) -> None:
    half, one = np.float32(0.5), np.float32(1)
    for i in range(len(x)):
        inverse = one / np.sqrt(one + x[i] * x[i])
        gate = half + half * x[i] * inverse
        output[i] = x[i] * gate
        slope[i] = gate + half * x[i] * inverse * inverse * inverse


def drop(x: np.ndarray, share: float, rng: np.random.Generator) -> tuple[np.ndarray, Backward]:
    """Dropout, to the nearest 1/256: one random byte decides each value."""
    threshold = min(round(share * 256), 255)
    draws = rng.bit_generator.random_raw(x.size // 8 + 1).view(np.uint8)[: x.size].reshape(x.shape)
    mask = (draws >= threshold).astype(x.dtype)
    mask *= 256 / (256 - threshold)
    return x * mask, lambda gradient: gradient * mask
