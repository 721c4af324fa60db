"""A fitted forest: grows the trees, keeps them, and sends rows through them."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from automl_forest.storable import Storable

from .bagging import Bagger
from .binning import Binned, Binner
from .categories import fill_categories, rank_levels
from .growing import Rules, Tree, grow_tree
from .packing import pack, unpack
from .predicting import Trees, find_leaves, sum_values
from .splitting import Targets
from .threads import blocks, map_on_threads

BLOCK_ROWS = 4000
"""Enough rows to repay fetching a tree into the cache."""
ROWS_PER_THREAD = 128
"""Fewer do not repay starting one."""


class Forest(Storable):
    """Trees and the binning that they were grown on. Takes C-ordered float32 rows, and checks nothing."""

    def __init__(self, binner: Binner, trees: Trees, gains: np.ndarray) -> None:
        self.binner, self.trees, self.gains = binner, trees, gains

    @classmethod
    def grow(
        cls,
        X: np.ndarray,
        binner: Binner,
        targets: Targets,
        bagger: Bagger,
        rules: Rules,
        seeds: np.ndarray,
        n_threads: int,
    ) -> tuple[Self, np.ndarray]:
        """A forest with a tree per seed, and their bags as a bit per tree and row."""
        shared_bins, levels = binner.transform(X, n_threads)
        ranks = np.empty((len(seeds), len(binner.codes)), np.uint8)
        bags = np.empty((len(seeds), -(-len(X) // 8)), np.uint8)

        def grow_one(index: int) -> Tree:
            bins, stream = shared_bins, seeds[index : index + 1].copy()
            weights = bagger.draw(stream)
            in_bag = weights > 0
            rows, bags[index] = np.flatnonzero(in_bag), np.packbits(in_bag, bitorder="little")
            if len(levels):
                ranks[index] = rank_levels(levels, binner.code_starts, targets, rows, seeds[index])
                bins = shared_bins.copy()
                fill_categories(bins, levels, ranks[index])
            return grow_tree(bins, targets, rows, weights, rules, stream)

        nodes, mixed_values, gains = zip(*map_on_threads(grow_one, range(len(seeds)), n_threads))
        trees = Trees(
            nodes=np.concatenate(nodes),
            roots=np.cumsum([0, *map(len, nodes[:-1])]),
            values=np.concatenate([targets.values, *mixed_values]),
            mixed_starts=np.cumsum([len(targets.values), *map(len, mixed_values[:-1])]),
            ranks=ranks,
            n_classes=targets.n_classes,
        )
        shares = sum(gain / (gain.sum() or 1) for gain in gains)
        return cls(binner, trees, np.bincount(binner.features, shares)), bags

    def sum_values(self, X: np.ndarray, n_threads: int, bags: np.ndarray | None = None) -> np.ndarray:
        """For each row, the sum of its leaves' values, leaving out the trees whose bag holds it."""
        sums = np.zeros((len(X), self.trees.values.shape[1]))

        def add(rows: slice, binned: Binned, work: np.ndarray) -> None:
            skip = np.empty((0, 0), np.uint8) if bags is None else bags
            sum_values(self.trees, binned, skip, rows.start, work, sums[rows])

        self._for_blocks(add, X, n_threads)
        return sums

    def find_leaves(self, X: np.ndarray, n_threads: int) -> np.ndarray:
        """Rows by trees: the place of the row's leaf among the tree's nodes."""
        leaves = np.empty((len(X), len(self.trees.roots)), np.int32)
        self._for_blocks(lambda rows, *block: find_leaves(self.trees, *block, leaves[rows]), X, n_threads)
        return leaves

    def _for_blocks(
        self, visit: Callable[[slice, Binned, np.ndarray], None], X: np.ndarray, n_threads: int
    ) -> None:
        def prepare_and_visit(rows: slice) -> None:
            visit(rows, self.binner.transform(X[rows]), np.empty((3, rows.stop - rows.start), np.uint32))

        n_threads = max(1, min(n_threads, len(X) // ROWS_PER_THREAD))
        map_on_threads(prepare_and_visit, blocks(len(X), BLOCK_ROWS, n_threads), n_threads)

    def export_state(self) -> dict[str, Any]:
        return super().export_state() | {"trees": pack(self.trees)}

    def import_state(self, state: dict[str, Any]) -> None:
        super().import_state(state | {"trees": unpack(state["trees"])})
