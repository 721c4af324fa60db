"""Random draws inside kernels. Each tree has a stream of its own, so threads cannot change a result."""

import numpy as np

from automl_forest_plugins.compiled import inlined


@inlined
def draw_below(stream: np.ndarray, limit: int) -> np.int64:
    """A whole number in ``range(limit)``, from the high half of a 64-bit congruential generator."""
    stream[0] = stream[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (np.int64(stream[0] >> np.uint64(32)) * limit) >> 32


@inlined
def draw_noise(stream: np.ndarray) -> float:
    """A number from the uniform distribution with mean 0 and variance 1."""
    return (draw_below(stream, 2**30) / 2**30 - 0.5) * 12**0.5
