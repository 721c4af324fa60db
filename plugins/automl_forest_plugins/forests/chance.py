"""Random draws inside kernels. Each tree has a stream of its own, so threads cannot change a result."""

import numpy as np

from automl_forest_plugins.compiled import inlined, lean_kernel


@inlined
def draw_below(stream: np.ndarray, limit: int) -> int:
    """A whole number in ``range(limit)``, from the high half of a 64-bit congruential generator."""
    stream[0] = stream[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (np.int64(stream[0] >> np.uint64(32)) * limit) >> 32  # type: ignore[return-value]


@lean_kernel
def draw_with_replacement(stream: np.ndarray, n_draws: int, counts: np.ndarray) -> None:
    """Add ``n_draws`` to ``counts``, each at a random place."""
    for _ in range(n_draws):
        counts[draw_below(stream, len(counts))] += 1
