"""Chooses the rows that each tree learns from."""

from dataclasses import dataclass

import numpy as np

from .chance import draw_with_replacement


@dataclass(frozen=True)
class Bagger:
    """Draws whole groups with replacement. Without groups, each row is one."""

    weights: np.ndarray
    groups: np.ndarray | None
    n_groups: int
    n_draws: int | None
    """None gives every tree every row."""

    def draw(self, stream: np.ndarray) -> np.ndarray:
        """The weight of each row in one tree: zero for those out of its bag, and never for all."""
        if self.n_draws is None:
            return self.weights
        while True:
            counts = np.zeros(self.n_groups, np.float32)
            draw_with_replacement(stream, self.n_draws, counts)
            weights = self.weights * (counts if self.groups is None else counts[self.groups])
            if weights.max() > 0:
                return weights
