"""Reads the user's shape, windows, stride and pooling, and chooses what is left open."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .grain import Grain, Pair

Size = int | Sequence[int]
SHARES = (1 / 16, 1 / 8, 1 / 4)
"""How much of the length or area the default windows cover."""
STRIDES = {1: 200, 2: 14}
"""By number of axes: about how many default strides span one axis."""
CELLS = 4
"""The most cells that default pooling leaves along one axis."""


def split_shape(shape: Sequence[int], n_features: int) -> tuple[tuple[int, ...], int]:
    """The one or two axes to slide along, and the number of channels."""
    axes = _whole_numbers("shape", shape, lengths=(1, 2, 3))
    n_channels, remainder = divmod(n_features, math.prod(axes[:2]))
    if remainder or axes[2:] not in ((), (n_channels,)):
        raise ValueError(f"Rows of {n_features} features cannot have the shape {axes}.")
    return axes[:2], n_channels


def plan_grains(
    axes: tuple[int, ...], n_channels: int, windows: Sequence[Size] | None, stride: Size | None, pool: Size | None
) -> list[Grain]:
    """A grain for each window."""

    def pair(name: str, size: Any) -> Pair:
        sizes = _whole_numbers(name, [size] * len(axes) if np.ndim(size) == 0 else size, lengths=(len(axes),))
        return (1, sizes[0]) if len(sizes) == 1 else (sizes[0], sizes[1])

    if windows is None:
        scales = [share ** (1 / len(axes)) for share in SHARES]
        windows = sorted({tuple(max(1, round(axis * scale)) for axis in axes) for scale in scales})
    if not len(windows):
        raise ValueError("windows must hold at least one size.")
    image = pair("shape", axes)
    steps = pair("stride", [max(1, axis // STRIDES[len(axes)]) for axis in axes] if stride is None else stride)
    grains = []
    for size in windows:
        window = pair("A window", size)
        if (room := np.subtract(image, window)).min() < 0:
            raise ValueError(f"The window {size} does not fit in the shape {axes}.")
        fewest = (room // steps // CELLS + 1)[-len(axes) :]
        grains.append(Grain(image, n_channels, window, steps, pair("pool", fewest if pool is None else pool)))
    return grains


def _whole_numbers(name: str, values: Any, lengths: tuple[int, ...]) -> tuple[int, ...]:
    if len(values) not in lengths or not all(isinstance(value, int | np.integer) and value > 0 for value in values):
        count = " or ".join(map(str, lengths))
        raise ValueError(f"{name} must be {count} positive whole numbers, not {values!r}.")
    return tuple(map(int, values))
