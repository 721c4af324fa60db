"""The two layers that a ladder needs beyond those of the MLP: batch normalisation and the combinator."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from automl_forest_plugins.compiled import kernel
from automl_forest_plugins.mlp.layers import Parameter

EPSILON = 1e-6


@dataclass
class Normalised:
    """Batches, along the first axis, that were each brought to a mean of 0 and a deviation of 1."""

    values: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, batches: np.ndarray) -> "Normalised":
        mean = batches.mean(axis=1, keepdims=True)
        values = batches - mean
        deviation = np.sqrt(_mean_product(values, values) + EPSILON)
        values /= deviation
        return cls(values, mean, deviation)

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        """From the gradient of the values to that of the batches."""
        result = self.values * -_mean_product(gradient, self.values)
        result += gradient
        result -= gradient.mean(axis=1, keepdims=True)
        result /= self.deviation
        return result


def _mean_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("brc,brc->bc", a, b)[:, None] / a.shape[1]


def initial_combinator(width: int) -> np.ndarray:
    """The coefficients a1 to a5, each for the mean and then for the weight of the lateral signal."""
    coefficients = np.zeros((5, 2, 1, width), np.float32)
    coefficients[1] = 1
    return coefficients


def combine(
    lateral: np.ndarray, above: np.ndarray, coefficients: Parameter
) -> tuple[np.ndarray, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]]:
    """Denoise as (lateral - m) v + m, where m and v are each a1 sigmoid(a2 above + a3) + a4 above + a5."""
    a = coefficients.value
    # numpy's tanh is vectorised and numba's is not, so the sigmoids are made here.
    gates = above * (a[1] / 2)
    gates += a[2] / 2
    np.tanh(gates, out=gates)
    gates += 1
    gates /= 2
    estimate = np.empty_like(above)
    _combine(lateral, above, gates, a, estimate)

    def backward(gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        to_lateral, to_above, to_a = np.empty_like(above), np.empty_like(above), np.zeros_like(a)
        _combine_backward(lateral, above, gates, a, gradient, to_lateral, to_above, to_a)
        coefficients.add_gradient(to_a)
        return to_lateral, to_above

    return estimate, backward


@kernel(fastmath=True)
def _combine(z: np.ndarray, u: np.ndarray, gates: np.ndarray, a: np.ndarray, estimate: np.ndarray) -> None:
    for i in range(u.shape[0]):
        for j in range(u.shape[1]):
            m = a[0, 0, 0, j] * gates[0, i, j] + a[3, 0, 0, j] * u[i, j] + a[4, 0, 0, j]
            v = a[0, 1, 0, j] * gates[1, i, j] + a[3, 1, 0, j] * u[i, j] + a[4, 1, 0, j]
            estimate[i, j] = (z[i, j] - m) * v + m


@kernel(fastmath=True)
def _combine_backward(
    z: np.ndarray, u: np.ndarray, gates: np.ndarray, a: np.ndarray, gradient: np.ndarray,
    to_z: np.ndarray, to_u: np.ndarray, to_a: np.ndarray,
) -> None:  # fmt: skip
    width, one = u.shape[1], np.float32(1)
    to_part = np.empty((2, width), u.dtype)
    for i in range(u.shape[0]):
        # Each loop touches few enough arrays for the compiler to vectorise it.
        for j in range(width):
            to_z[i, j] = gradient[i, j] * (a[0, 1, 0, j] * gates[1, i, j] + a[3, 1, 0, j] * u[i, j] + a[4, 1, 0, j])
        for j in range(width):
            m = a[0, 0, 0, j] * gates[0, i, j] + a[3, 0, 0, j] * u[i, j] + a[4, 0, 0, j]
            to_part[1, j] = gradient[i, j] * (z[i, j] - m)
        for j in range(width):
            to_part[0, j], to_u[i, j] = gradient[i, j] - to_z[i, j], 0
        for part in range(2):
            g, gate = to_part[part], gates[part, i]
            for j in range(width):
                to_a[0, part, 0, j] += g[j] * gate[j]
                to_a[3, part, 0, j] += g[j] * u[i, j]
                to_a[4, part, 0, j] += g[j]
            for j in range(width):
                to_u[i, j] += g[j] * a[3, part, 0, j]
                g[j] *= a[0, part, 0, j] * gate[j] * (one - gate[j])
            for j in range(width):
                to_a[1, part, 0, j] += g[j] * u[i, j]
                to_a[2, part, 0, j] += g[j]
                to_u[i, j] += g[j] * a[1, part, 0, j]
