"""Layers that turn each cell of a table into a few learned values. No gradient goes back to the table."""

from collections.abc import Callable

import numpy as np

from .layers import Parameter

Learn = Callable[[np.ndarray], None]


def periodic(x: np.ndarray, frequency: Parameter, phase: Parameter, mixture: Parameter) -> tuple[np.ndarray, Learn]:
    """Learned mixtures of learned waves of each number, which let a network draw sharp detail.

    ``frequency`` and ``phase`` are (columns, waves, 1), and ``mixture`` is (columns, outputs, waves).
    """
    n_columns, n_outputs, _ = mixture.value.shape
    columns = np.ascontiguousarray(x.T)  # With rows last, numpy's inner loops are long.
    angles = frequency.value * columns[:, None, :]
    angles += phase.value
    waves = np.sin(angles)

    def learn(gradient: np.ndarray) -> None:
        gradient = np.ascontiguousarray(gradient.T).reshape(n_columns, n_outputs, len(x))
        mixture.add_gradient(gradient @ waves.mT)
        by_angle = mixture.value.mT @ gradient
        by_angle *= np.cos(angles)
        frequency.add_gradient(by_angle @ columns[:, :, None])
        phase.add_gradient(by_angle @ np.ones((len(x), 1), by_angle.dtype))

    return (mixture.value @ waves).reshape(n_columns * n_outputs, len(x)).T, learn


def look_up(positions: np.ndarray, table: Parameter) -> tuple[np.ndarray, Learn]:
    """The entries of one flat table, which holds the vectors of all categories of all columns."""

    def learn(gradient: np.ndarray) -> None:
        total = np.zeros_like(table.value)
        np.add.at(total, positions.ravel(), gradient.ravel())
        table.add_gradient(total)

    return table.value.take(positions), learn
