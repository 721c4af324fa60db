"""How far a fit has come, by steps or by the clock, and the learning rate that goes with that."""

from collections.abc import Iterator

import numpy as np

from automl_forest.contract.monitor import Monitor

WARM_UP, COOL_DOWN = 0.05, 0.5


def rate_share(progress: float) -> float:
    """The share of the top learning rate: a short rise, a plateau, then a straight fall to zero."""
    return min(progress / WARM_UP, 1, (1 - progress) / COOL_DOWN)


def batches(n_rows: int, batch_size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Row numbers without end, shuffled anew for each epoch."""
    while True:
        order = rng.permutation(n_rows)
        yield from order[: n_rows - n_rows % batch_size].reshape(-1, batch_size)


def progress_by_step(n_steps: int, monitor: Monitor | None, n_rows: int) -> Iterator[float]:
    """The progress at each step, ending on 1. It hurries when time would run out before the steps do.

    ``n_rows`` is the number of rows that all the steps would see.
    """
    yield 0.5 / n_steps
    # The first step may have compiled the kernels, which must not use up the time for learning.
    started = monitor.time_used if monitor else 0
    last_report = len(monitor.X) / (len(monitor.X) + 2 * n_rows) if monitor else 0
    allowance = max(1 - started - last_report, 0.5)
    for step in range(2, n_steps):
        progress = max(step / n_steps, (monitor.time_used - started) / allowance if monitor else 0)
        if progress >= 1:
            break
        yield progress
    yield 1.0
