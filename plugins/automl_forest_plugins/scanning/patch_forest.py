"""A forest that was grown on patches, and reads them straight from the images."""

import math
from typing import Any

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest_plugins.compiled import lean_kernel
from automl_forest_plugins.forests.bagging import Bagger
from automl_forest_plugins.forests.binning import Binned, Binner
from automl_forest_plugins.forests.forest import Forest
from automl_forest_plugins.forests.growing import Rules
from automl_forest_plugins.forests.packing import pack, unpack
from automl_forest_plugins.forests.predicting import Trees
from automl_forest_plugins.forests.splitting import Targets
from automl_forest_plugins.instructions import either

from .grain import Grain

FULL = 2**16 - 1
"""Leaf values run from 0 to 1 and are kept in 16 bits, since they are most of the model."""
STEPS = 4
"""The steps that a patch takes before it is asked whether it has arrived."""


class AlreadyBinned(Binner):
    """Images are binned once, so their patches need no binning of their own."""

    def __init__(self, n_columns: int) -> None:
        self.features = np.arange(n_columns, dtype=np.uint32)
        self.codes = np.empty(0, np.float32)

    def transform(self, X: np.ndarray, n_threads: int = 1) -> Binned:
        return Binned(X.T, np.empty((0, len(X)), np.uint32))


class PatchForest(Storable):
    """A random or a completely-random forest, with a tree per seed. Patches are bytes, in Fortran order."""

    def __init__(
        self,
        patches: np.ndarray,
        targets: Targets,
        completely_random: bool,
        min_leaf: int,
        seeds: np.ndarray,
        n_threads: int,
    ) -> None:
        n_patches, width = patches.shape
        rules = Rules(
            n_candidates=1 if completely_random else math.isqrt(width),
            random_cuts=completely_random,
            max_depth=n_patches,
            min_split=2 * min_leaf,
            min_leaf=min_leaf,
        )
        bagger = Bagger(np.ones(n_patches, np.float32), None, n_patches, None if completely_random else n_patches)
        trees = Forest.grow(patches, AlreadyBinned(width), targets, bagger, rules, seeds, n_threads)[0].trees
        self.trees = trees._replace(values=(trees.values * FULL).round().astype(np.uint16))

    def scan(self, images: np.ndarray, grain: Grain) -> np.ndarray:
        """Images by cells by outputs: the mean over the trees and over the cell's positions."""
        sums = np.zeros((len(images), grain.n_cells, self.trees.values.shape[1]), np.float32)
        work = np.empty((2, len(grain.corners)), np.uint32)
        _scan(self.trees, images, grain.corners, grain.offsets, grain.cells, work, sums)
        sums /= np.bincount(grain.cells)[:, None] * (FULL * len(self.trees.roots))
        return sums

    def export_state(self) -> dict[str, Any]:
        return {"trees": pack(self.trees)}

    def import_state(self, state: dict[str, Any]) -> None:
        self.trees = unpack(state["trees"])


@lean_kernel
def _scan(
    trees: Trees,
    images: np.ndarray,
    corners: np.ndarray,
    offsets: np.ndarray,
    cells: np.ndarray,
    work: np.ndarray,
    sums: np.ndarray,
) -> None:
    walking, places, n_pure = work[0], work[1], trees.mixed_starts[0]
    for tree in range(len(trees.roots)):
        nodes, mixed_shift = trees.nodes[trees.roots[tree] :], trees.mixed_starts[tree] - n_pure
        for row in range(len(images)):
            image, n_walking = images[row], len(corners)
            for position in range(n_walking):
                walking[position], places[position] = position, 0
            # No branch depends on the pixels, so the processor overlaps the walks of many patches.
            while n_walking:
                n_left = 0
                for i in range(n_walking):
                    position = walking[i]
                    place, corner = np.uint64(places[position]), corners[position]
                    for _ in range(STEPS):
                        node = nodes[place]
                        pixel = image[corner + offsets[node.column]]
                        place += np.uint64(either(pixel > node.cut, node.link, node.is_split))
                    places[position], walking[np.uint64(n_left)] = place, position
                    n_left += nodes[place].is_split
                n_walking = n_left
            for position in range(len(corners)):
                link = nodes[places[position]].link
                leaf, cell = np.uint64(link + mixed_shift * (link >= n_pure)), cells[position]
                for output in range(sums.shape[2]):
                    sums[row, cell, output] += np.float32(trees.values[leaf, output])
