"""Sends rows through `Trees`.

A block of rows is first turned into features: rows of int32 on which every condition is ``key & mask > cut``.
Then each split is a few vector instructions over the whole block, with no branch and no look-up.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from scipy.special import expit, softmax

from automl_forest_plugins.compiled import inlined, lean_kernel
from automl_forest_plugins.instructions import SCRATCH_LANES, either, scratch

from .trees import NO_SET, SETS_PER_WORD, Trees, starts

BLOCK_ROWS = SCRATCH_LANES
SPLITS_PER_WALK = 6
"""Sweeping a block over this many splits takes about as long as walking one row down a tree."""
LOWEST, HIGHEST = -(2**31), 2**31 - 1
LINKS = {
    "identity": lambda margins: margins,
    "logistic": expit,
    "exp": np.exp,
    "softmax": lambda margins: softmax(margins, axis=1),
}

FEATURE = np.dtype([("column", "u4"), ("gap_key", "i4"), ("first_word", "u4"), ("n_words", "u4")])
"""A column of numbers or, if it has words, a table of sets."""
SPLIT = np.dtype([("feature", "u4"), ("mask", "i4"), ("cut", "i4"), ("first_leaf", "i4"), ("step", "i4")])
TREE = np.dtype([("first_split", "u4"), ("n_splits", "u4"), ("first_value", "u4"), ("output", "u4")])


class Predictor:
    """Trees laid out for the kernel. It takes C-ordered float32 rows of the right width, and threads may share it."""

    def __init__(self, trees: Trees) -> None:
        self._features, self._splits = _features_and_splits(trees)
        self._trees = _directory(trees)
        self._words, self._values, self._is_oblivious = trees.tables.words, trees.values, trees.shapes.is_oblivious
        self._bias, self._link = trees.bias, LINKS[trees.link]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """A value or a probability for each row, or a column of them for each class."""
        margins = np.full((len(X), len(self._bias)), self._bias)
        keys, leaves = np.zeros((len(self._features), BLOCK_ROWS), np.int32), np.empty(BLOCK_ROWS, np.int32)
        # Writeable rows would make the kernel compile a second time.
        rows = X.view()
        rows.flags.writeable = False
        _add_leaves(
            rows,
            self._features,
            self._words,
            self._trees,
            self._splits,
            self._is_oblivious,
            self._values,
            keys,
            leaves,
            margins,
        )
        return self._link(margins if len(self._bias) > 1 else margins[:, 0])


def _features_and_splits(trees: Trees) -> tuple[np.ndarray, np.ndarray]:
    """A feature for each table, then one for each column and way for gaps that some split has."""
    conditions, tables = trees.conditions, trees.tables
    has_set, n_tables = conditions.sets != NO_SET, len(tables.sizes)
    pairs = 2 * conditions.columns + conditions.gaps_go_right
    is_used = np.bincount(pairs[~has_set], minlength=pairs.max(initial=0) + 1) > 0
    columns, gaps_go_right = np.divmod(np.flatnonzero(is_used), 2)

    features = np.zeros(n_tables + len(columns), FEATURE)
    features["column"] = np.concatenate([tables.columns, columns])
    features["first_word"][:n_tables], features["n_words"][:n_tables] = starts(tables.sizes), tables.sizes
    features["gap_key"][n_tables:] = np.where(gaps_go_right, HIGHEST, LOWEST)

    table, bit = np.divmod(conditions.sets, SETS_PER_WORD)
    splits = np.empty(len(pairs), SPLIT)
    splits["feature"] = np.where(has_set, table, n_tables + starts(is_used)[pairs])
    splits["mask"] = np.where(has_set, 1 << bit, -1)
    # Adding zero turns -0.0 into 0.0, which neither zero is above.
    splits["cut"] = np.where(has_set, 0, _ordered((conditions.thresholds + np.float32(0)).view(np.int32)))
    splits["first_leaf"], splits["step"] = trees.shapes.first_leaves, trees.shapes.steps
    return features, splits


def _directory(trees: Trees) -> np.ndarray:
    n_splits = trees.shapes.n_splits
    directory = np.empty(len(n_splits), TREE)
    directory["first_split"], directory["n_splits"] = starts(n_splits), n_splits
    directory["first_value"] = starts(2**n_splits if trees.shapes.is_oblivious else n_splits + 1)
    directory["output"] = trees.outputs
    return directory


@register_jitable
def _ordered(bits: Any) -> Any:
    """The bits of float32 numbers, made into integers that sort as the numbers do."""
    return bits ^ (bits >> 31 & HIGHEST)


@lean_kernel
def _add_leaves(
    X: np.ndarray,
    features: np.ndarray,
    words: np.ndarray,
    trees: np.ndarray,
    splits: np.ndarray,
    is_oblivious: bool,
    values: np.ndarray,
    keys: np.ndarray,
    leaves: np.ndarray,
    margins: np.ndarray,
) -> None:
    for start in range(0, len(X), BLOCK_ROWS):
        rows, sums = X[start : start + BLOCK_ROWS], margins[start : start + BLOCK_ROWS]
        for at in range(len(features)):
            _encode(rows, features[at], words, keys[at])
        for tree in trees:
            own = splits[tree.first_split : tree.first_split + tree.n_splits]
            if len(own) > SPLITS_PER_WALK * len(rows):
                for row in range(len(rows)):
                    leaves[row] = _walk(own, is_oblivious, keys, row)
            else:
                _sweep(own, is_oblivious, keys, leaves)
            _add(values[tree.first_value :], leaves, tree.output, sums)


@inlined
def _encode(rows: np.ndarray, feature: Any, words: np.ndarray, keys: np.ndarray) -> None:
    last = feature.n_words - 1
    for row in range(len(rows)):
        value = rows[row, feature.column]
        if not feature.n_words:
            keys[row] = feature.gap_key if np.isnan(value) else _ordered(np.float32(value).view(np.int32))
        elif np.isnan(value):
            keys[row] = words[feature.first_word]
        else:
            keys[row] = words[feature.first_word + (int(value) + 1 if 0 <= value < last else last)]


@inlined
def _sweep(splits: np.ndarray, is_oblivious: bool, keys: np.ndarray, leaves: np.ndarray) -> None:
    """Try every split on a whole block, even a short one: a fixed length compiles to straight vector code."""
    places = scratch()
    for row in range(BLOCK_ROWS):
        places[row] = 0
    for split in splits:
        own, mask, cut, first_leaf, step = keys[split.feature], split.mask, split.cut, split.first_leaf, split.step
        for row in range(BLOCK_ROWS):
            moves = (np.int32(own[row] & mask) > cut) & ((places[row] == first_leaf) | is_oblivious)
            places[row] += step if moves else np.int32(0)
    for row in range(BLOCK_ROWS):
        leaves[row] = places[row]


@inlined
def _walk(splits: np.ndarray, is_oblivious: bool, keys: np.ndarray, row: int) -> int:
    """One row's leaf, by trying only the splits on its path."""
    at = leaf = 0
    while at < len(splits):
        split = splits[np.uint64(at)]
        if split.first_leaf != leaf and not is_oblivious:
            break
        goes_right = keys[split.feature, row] & split.mask > split.cut
        leaf += either(goes_right, split.step, 0)
        at += 1 if is_oblivious else either(goes_right, split.step, 1)
    return leaf


@inlined
def _add(values: np.ndarray, leaves: np.ndarray, first_output: int, sums: np.ndarray) -> None:
    if values.shape[1] == 1:
        for row in range(len(sums)):
            sums[row, first_output] += values[np.uint32(leaves[row]), 0]
    else:
        for row in range(len(sums)):
            leaf = np.uint32(leaves[row])
            for output in range(values.shape[1]):
                sums[row, output] += values[leaf, output]
