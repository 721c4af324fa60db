"""Where one window goes on an image. A sequence is an image one pixel high."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from automl_forest.contract.storable import Storable

Pair = tuple[int, int]


@dataclass
class Grain(Storable):
    """One window size. Each pair is down, then across; images are flat, with channels last."""

    image: Pair
    n_channels: int
    window: Pair
    stride: Pair
    pool: Pair

    @cached_property
    def corners(self) -> np.ndarray:
        """For each position of the window, where its patch starts in the image."""
        return self._in_image(self._positions * self.stride).astype(np.uint32)

    @cached_property
    def offsets(self) -> np.ndarray:
        """For each value of a patch, how far it lies from the corner."""
        pixels = self._in_image(_grid(self.window))
        return np.add.outer(pixels, np.arange(self.n_channels)).ravel().astype(np.uint32)

    @cached_property
    def cells(self) -> np.ndarray:
        """For each position, the cell that it is pooled into."""
        down, across = (self._positions // self.pool).T
        return (down * (across[-1] + 1) + across).astype(np.uint32)

    @property
    def n_cells(self) -> int:
        return int(self.cells[-1]) + 1

    def sample(
        self, images: np.ndarray, rows: np.ndarray, most: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """At most so many different patches of those rows, and the row that each is from."""
        total = len(rows) * len(self.corners)
        chosen = np.sort(random.choice(total, min(most, total), replace=False, shuffle=False))
        owners, positions = np.divmod(chosen, len(self.corners))
        starts = rows[owners] * images.shape[1] + self.corners[positions]
        patches = np.empty((len(chosen), len(self.offsets)), np.uint8, order="F")
        for column, offset in zip(patches.T, self.offsets):
            images.ravel()[offset:].take(starts, out=column)
        return patches, rows[owners]

    def export_state(self) -> dict[str, Any]:
        return asdict(self)  # without the cached arrays

    @property
    def _positions(self) -> np.ndarray:
        return _grid(np.subtract(self.image, self.window) // self.stride + 1)

    def _in_image(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels[:, 0] * self.image[1] + pixels[:, 1]) * self.n_channels


def _grid(size: Pair | np.ndarray) -> np.ndarray:
    return np.indices(tuple(size)).reshape(2, -1).T
