"""Differentiable building blocks.

A layer returns its output and a function that takes the gradient of that output, records the gradients
of the layer's parameters and returns the gradient of its input. Nothing about a batch is kept on a
layer, so one can be used twice in a step, or from several threads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from automl_forest_plugins.compiled import inlined, lean_kernel

from .product import quickest_product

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
    """Whether this matrix is worth a change of basis; see `optimiser.Basis`."""
    gradient: np.ndarray | None = None

    def add_gradient(self, gradient: np.ndarray) -> None:
        """Add to the gradient of this step."""
        self.gradient = gradient if self.gradient is None else self.gradient + gradient


@dataclass
class Dropout:
    """Drops this share of a layer's outputs, to the nearest 1/256."""

    share: float
    rng: np.random.Generator

    def draw(self, shape: tuple[int, ...]) -> tuple[np.ndarray, int]:
        """A random byte for each value, and the least that keeps it."""
        size = prod(shape)
        draws = self.rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size].reshape(shape)
        return draws, min(round(self.share * 256), 255)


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


def hidden(
    x: np.ndarray, weight: Parameter, bias: Parameter, dropout: Dropout | None, transposes: bool = False
) -> tuple[np.ndarray, Backward]:
    """`linear`, `activate` and dropout in one. With ``transposes``, the gradient of the input has the rows last."""
    output = quickest_product(x, weight.value)
    slope = np.empty_like(output)
    draws, threshold = dropout.draw(output.shape) if dropout else (np.zeros(output.shape, np.uint8), 0)
    _gate_and_drop(output, bias.value, draws, threshold, slope)

    def backward(gradient: np.ndarray) -> np.ndarray:
        by_sum, by_bias = np.empty_like(slope), np.zeros_like(bias.value)
        _through_gate(gradient, slope, by_sum, by_bias)
        bias.add_gradient(by_bias)
        weight.add_gradient(quickest_product(x.T, by_sum))
        if transposes:
            return quickest_product(weight.value, by_sum.T)
        return quickest_product(by_sum, weight.value.T)

    return output, backward


@inlined(fastmath={"contract"})
def _rectify(x: float) -> tuple[float, float]:
    """The value and the slope."""
    half, one = np.float32(0.5), np.float32(1)
    inverse = one / np.sqrt(one + x * x)
    lean = half * x * inverse
    return x * (half + lean), half + lean + lean * inverse * inverse


@lean_kernel
def _gate(x: np.ndarray, output: np.ndarray, slope: np.ndarray) -> None:
    for i in range(len(x)):
        output[i], slope[i] = _rectify(x[i])


@lean_kernel
def gate_in_place(x: np.ndarray, bias: np.ndarray) -> None:
    """Add the bias and `activate`, with no thought for gradients."""
    for row in range(len(x)):
        for unit in range(len(bias)):
            x[row, unit], _ = _rectify(x[row, unit] + bias[unit])


@lean_kernel
def _gate_and_drop(x: np.ndarray, bias: np.ndarray, draws: np.ndarray, threshold: int, slope: np.ndarray) -> None:
    boost, lowest = np.float32(256 / (256 - threshold)), np.uint8(threshold)
    for row in range(len(x)):
        for unit in range(len(bias)):
            value, rise = _rectify(x[row, unit] + bias[unit])
            factor = boost if draws[row, unit] >= lowest else np.float32(0)
            x[row, unit], slope[row, unit] = factor * value, factor * rise


@lean_kernel
def _through_gate(gradient: np.ndarray, slope: np.ndarray, by_sum: np.ndarray, by_bias: np.ndarray) -> None:
    for row in range(len(slope)):
        for unit in range(len(by_bias)):
            value = gradient[row, unit] * slope[row, unit]
            by_sum[row, unit] = value
            by_bias[unit] += value
