"""Codes under the two smooth penalties, by preconditioned conjugate gradients."""

import numpy as np

from automl_forest_plugins.compiled import kernel

TOLERANCE = 1e-6
"""The gradient at which a row is done, as a share of its largest correlation."""
MAX_STEPS = 2000
LINE_STEPS = 3


@kernel(fastmath=True, error_model="numpy")
def majorising_curvature(value: float, logarithmic: bool, epsilon: float) -> float:
    """The curvature of the parabola that touches the penalty at `value` and lies above it elsewhere."""
    return 2 / (1 + value * value) if logarithmic else 1 / np.sqrt(value * value + epsilon)


@kernel(fastmath=True, error_model="numpy")
def conjugate_gradients(
    gram: np.ndarray, correlations: np.ndarray, alpha: float, logarithmic: bool, epsilon: float, codes: np.ndarray
) -> None:
    """Improve each row of `codes` under ``log(1 + s**2)``, or else under ``sqrt(s**2 + epsilon)``."""
    k = len(gram)
    norms = np.diag(gram).copy()
    for row in range(len(codes)):
        code = codes[row]
        tolerance = TOLERANCE * np.abs(correlations[row]).max()
        residual = correlations[row] - gram @ code
        direction, scaled = np.zeros(k), np.zeros(k)
        previous = 1.0
        for _ in range(MAX_STEPS):
            steepest = product = repeated = 0.0
            for j in range(k):
                weight = alpha * majorising_curvature(code[j], logarithmic, epsilon)
                pull = residual[j] - weight * code[j]
                repeated += pull * scaled[j]
                scaled[j] = pull / (norms[j] + weight)
                product += pull * scaled[j]
                steepest = max(steepest, abs(pull))
            if steepest <= tolerance or product == 0:
                break
            momentum = max(0.0, (product - repeated) / previous)  # Polak and Ribière's rule
            previous = product
            for j in range(k):
                direction[j] = scaled[j] + momentum * direction[j]
            image = gram @ direction
            # Each move minimises a parabola above the objective, so none can overshoot.
            for _ in range(LINE_STEPS):
                slope = curvature = 0.0
                for j in range(k):
                    weight = alpha * majorising_curvature(code[j], logarithmic, epsilon)
                    slope += direction[j] * (residual[j] - weight * code[j])
                    curvature += direction[j] * (image[j] + weight * direction[j])
                for j in range(k):
                    code[j] += slope / curvature * direction[j]
                    residual[j] -= slope / curvature * image[j]
