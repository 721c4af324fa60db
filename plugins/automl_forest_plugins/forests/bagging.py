"""Chooses the rows that each tree learns from."""

from typing import NamedTuple

import numpy as np

from automl_forest_plugins.compiled import lean_kernel
from automl_forest_plugins.threads import blocks

from .chance import draw_below


class Bag(NamedTuple):
    """A bagger as its kernel takes it, with room for the bag of the tree at hand."""

    row_weights: np.ndarray
    groups: np.ndarray
    n_draws: int
    draws: np.ndarray
    """How often each group was drawn."""
    weights: np.ndarray
    """For every row; zero for those out of the bag."""


class Bagger(NamedTuple):
    """Draws whole groups with replacement. Without groups, each row is one."""

    weights: np.ndarray
    groups: np.ndarray | None
    n_groups: int
    n_draws: int | None
    """None gives every tree every row."""

    def new_bag(self) -> Bag:
        groups = np.arange(self.n_groups) if self.groups is None else self.groups
        room = np.empty(self.n_groups, np.uint32), np.empty_like(self.weights)
        return Bag(self.weights, groups.astype(np.uint32), self.n_draws or 0, *room)


@lean_kernel
def draw_bag(bag: Bag, stream: np.ndarray, rows: np.ndarray, bits: np.ndarray) -> int:
    """Write the rows that get some weight, also as a bit per row, and return how many they are."""
    n_rows = 0
    while n_rows == 0:
        for group in range(len(bag.draws)):
            bag.draws[group] = bag.n_draws == 0
        for _ in range(bag.n_draws):
            bag.draws[draw_below(stream, len(bag.draws))] += 1
        for row in range(len(bag.weights)):
            weight = bag.weights[row] = bag.row_weights[row] * np.float32(bag.draws[bag.groups[row]])
            rows[n_rows] = row
            n_rows += weight > 0
            bits[row >> 3] |= (weight > 0) << (row & 7)
    return n_rows


def count_out_of_bag(bags: np.ndarray, n_rows: int) -> np.ndarray:
    """For each row, the number of trees that did not see it."""
    counts = np.zeros(n_rows, np.int64)
    for trees in blocks(len(bags), 64):
        counts += np.unpackbits(~bags[trees], axis=1, count=n_rows, bitorder="little").sum(0, np.uint8)
    return counts
