"""A fitted forest: grows the trees, keeps them, and sends rows through them."""

import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from automl_forest.contract.storable import Storable
from automl_forest_plugins.threads import blocks, concatenate_on_threads, map_on_threads

from .bagging import Bagger
from .binning import Binned, Binner
from .growing import Grove, Grower
from .packing import pack, unpack
from .predicting import Trees, find_leaves, sum_values, sum_values_by_row
from .training import Rules, Table, Targets

GROVE_ROWS = 50_000
"""Small trees are grown several at a call, up to this many rows in all, so threads seldom need the GIL."""
BLOCK_ROWS = 4000
"""Enough rows to repay fetching a tree into the cache."""
ROWS_PER_THREAD = 400
"""Fewer do not repay starting one."""
FEW_ROWS = 8
"""Up to this many do not keep the processor busy on one tree."""
NO_BAGS = np.empty((0, 0), np.uint8)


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
        table, local = _lay_out(X, binner, n_threads), threading.local()

        def grow_some(block: slice) -> Grove:
            if not hasattr(local, "grower"):
                local.grower = Grower(table, targets, bagger, rules)
            return local.grower.grow(seeds[block])

        batches = blocks(len(seeds), max(1, GROVE_ROWS // len(X)), n_threads)
        nodes, mixed_values, *by_tree = zip(*map_on_threads(grow_some, batches, n_threads))
        sizes, gains, ranks, bags = map(np.concatenate, by_tree)
        roots, mixed_starts = (sizes.cumsum(axis=0) - sizes).T.copy()
        trees = Trees(
            nodes=concatenate_on_threads(nodes, n_threads),
            roots=roots,
            values=np.concatenate([targets.values, *mixed_values]),
            mixed_starts=mixed_starts + len(targets.values),
            ranks=ranks,
            n_classes=targets.n_classes,
        )
        shares = gains / gains.sum(axis=1, keepdims=True).clip(min=1e-300)
        return cls(binner, trees, np.bincount(binner.features, shares.sum(axis=0))), bags

    def sum_values(self, X: np.ndarray, n_threads: int, bags: np.ndarray = NO_BAGS) -> np.ndarray:
        """For each row, the sum of its leaves' values, leaving out the trees whose bag holds it."""
        sums = np.zeros((len(X), self.trees.values.shape[1]))
        if len(X) <= FEW_ROWS and not len(bags):
            sum_values_by_row(self.trees, self.binner.transform(X), np.empty_like(self.trees.roots), sums)
            return sums

        def add(rows: slice, binned: Binned, work: np.ndarray) -> None:
            sum_values(self.trees, binned, bags, rows.start, work, sums[rows])

        self._for_blocks(add, X, n_threads)
        return sums

    def find_leaves(self, X: np.ndarray, n_threads: int) -> np.ndarray:
        """Rows by trees: the place of the row's leaf among the tree's nodes."""
        leaves = np.empty((len(X), len(self.trees.roots)), np.int32)
        self._for_blocks(lambda rows, *block: find_leaves(self.trees, *block, leaves[rows]), X, n_threads)
        return leaves

    def _for_blocks(self, visit: Callable[[slice, Binned, np.ndarray], None], X: np.ndarray, n_threads: int) -> None:
        def prepare_and_visit(rows: slice) -> None:
            visit(rows, self.binner.transform(X[rows]), np.empty((4, rows.stop - rows.start), np.uint32))

        n_threads = max(1, min(n_threads, len(X) // ROWS_PER_THREAD))
        map_on_threads(prepare_and_visit, blocks(len(X), BLOCK_ROWS, n_threads), n_threads)

    def export_state(self) -> dict[str, Any]:
        return super().export_state() | {"trees": pack(self.trees)}

    def import_state(self, state: dict[str, Any]) -> None:
        super().import_state(state | {"trees": unpack(state["trees"])})


def _lay_out(X: np.ndarray, binner: Binner, n_threads: int) -> Table:
    by_column, levels = binner.transform(X, n_threads)
    by_row = np.empty(by_column.shape[::-1], np.uint8)
    map_on_threads(lambda rows: np.copyto(by_row[rows], by_column[:, rows].T), blocks(len(X), BLOCK_ROWS), n_threads)
    return Table(by_column, by_row, levels, binner.code_starts)
