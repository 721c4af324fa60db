"""Trees spelt out in terms of the original features, for code that reads them."""

from typing import NamedTuple

import numpy as np

from .forest import Forest


class Structure(NamedTuple):
    """The nodes of all trees, end to end, each tree in depth-first order.

    At a split, a row goes to the next node if its value is at most ``threshold``, and else to ``right``.
    The leaf that ``apply`` gives for tree ``t`` is node ``roots[t] + leaf``.
    """

    roots: np.ndarray
    feature: np.ndarray
    """-1 at leaves."""
    threshold: np.ndarray
    """Infinite where a split parts gaps from values. For a categorical feature, it bounds the rank."""
    right: np.ndarray
    """-1 at leaves."""
    missing_left: np.ndarray
    """Whether NaN goes left, at splits on numeric features."""
    codes: dict[int, np.ndarray]
    """For each categorical feature its sorted codes, then NaN to stand for gaps and all other codes."""
    ranks: dict[int, np.ndarray]
    """For each categorical feature, trees by codes: the value that the tree gives to the code."""


def describe(forest: Forest) -> Structure:
    """Spell out a forest's trees."""
    binner, trees = forest.binner, forest.trees
    is_split, column, cut = trees.nodes["is_split"] > 0, trees.nodes["column"], trees.nodes["cut"]
    spans = list(map(slice, binner.code_starts[:-1], binner.code_starts[1:]))
    threshold = cut.astype(np.float32)
    numeric = is_split & (column >= len(spans))
    threshold[numeric] = binner.edges[binner.edge_starts[column[numeric]] + cut[numeric]]
    return Structure(
        roots=trees.roots,
        feature=np.where(is_split, binner.features.astype(np.int32)[column], -1),
        threshold=threshold,
        right=np.where(is_split, np.arange(len(cut)) + trees.nodes["link"], -1),
        missing_left=binner.gap_bins[column] <= cut,
        codes={int(feature): binner.codes[span] for feature, span in zip(binner.features, spans)},
        ranks={int(feature): trees.ranks[:, span] for feature, span in zip(binner.features, spans)},
    )
