"""What the conversions share: putting nodes in order, and sets of categories in tables. No loop is over nodes."""

from typing import NamedTuple

import numpy as np

from ..trees import NO_SET, SETS_PER_WORD, Shapes, Tables, Unconvertible, starts

GAP = -1
"""Stands among the codes for a missing category."""
MOST_WORDS = 2**22
"""Past 16 MB, the tables would outweigh the library's own model."""


class Sets(NamedTuple):
    """For some splits, the categories that go right: either those that are listed, or all but those."""

    columns: np.ndarray
    listed_go_left: np.ndarray
    owners: np.ndarray
    """For each of the listed codes, its set."""
    codes: np.ndarray


def in_preorder(roots: np.ndarray, left: np.ndarray, right: np.ndarray) -> tuple[Shapes, np.ndarray, np.ndarray]:
    """The shapes of linked trees, and which node each split and each leaf is. A leaf has a negative ``left``."""
    levels, nodes = [], roots
    while len(nodes := nodes[left[nodes] >= 0]):
        levels.append(nodes)
        nodes = np.concatenate([left[nodes], right[nodes]])
    n_leaves = np.ones(len(left), np.int32)
    for nodes in reversed(levels):
        n_leaves[nodes] = n_leaves[left[nodes]] + n_leaves[right[nodes]]

    # A node's place in preorder counts splits and leaves alike, and a subtree of n leaves takes 2n - 1 places.
    sizes = 2 * n_leaves - 1
    first_leaves, order = np.zeros(len(left), np.int32), np.empty(sizes[roots].sum(), np.intp)
    places = np.empty(len(left), np.intp)
    places[roots] = starts(sizes[roots])
    order[places[roots]] = roots
    for nodes in levels:
        lefts, rights = left[nodes], right[nodes]
        first_leaves[lefts], first_leaves[rights] = first_leaves[nodes], first_leaves[nodes] + n_leaves[lefts]
        places[lefts], places[rights] = places[nodes] + 1, places[nodes] + 1 + sizes[lefts]
        order[places[lefts]], order[places[rights]] = lefts, rights

    splits, leaves = order[left[order] >= 0], order[left[order] < 0]
    return Shapes(n_leaves[roots] - 1, first_leaves[splits], n_leaves[left[splits]], False), splits, leaves


def tabulate(sets: Sets, is_categorical: np.ndarray) -> tuple[Tables, np.ndarray]:
    """The tables, and each split's number in them. The sets are those of the marked splits, in order."""
    columns, counts = np.unique(sets.columns, return_counts=True)
    n_tables = -(-counts // SETS_PER_WORD)
    numbers = np.empty(len(sets.columns), np.int32)
    padding = starts(n_tables * SETS_PER_WORD - counts)  # Each column starts a new table.
    numbers[np.argsort(sets.columns, kind="stable")] = np.arange(len(numbers)) + padding.repeat(counts)
    tables, bits = numbers // SETS_PER_WORD, np.int32(1) << numbers % SETS_PER_WORD

    listed_in, slots = tables[sets.owners], sets.codes.astype(np.intp) - GAP
    sizes = np.full(n_tables.sum(), 2)
    np.maximum.at(sizes, listed_in, slots + 2)
    if sizes.sum() > MOST_WORDS:
        raise Unconvertible("too many categories")
    unlisted = np.zeros(len(sizes), np.int32)
    np.add.at(unlisted, tables, bits * sets.listed_go_left)
    listed = np.zeros(sizes.sum(), np.int32)
    np.add.at(listed, starts(sizes)[listed_in] + slots, bits[sets.owners])

    by_split = np.full(len(is_categorical), NO_SET, np.int32)
    by_split[is_categorical] = numbers
    return Tables(columns.repeat(n_tables), sizes, unlisted.repeat(sizes) ^ listed), by_split


def next_below(numbers: np.ndarray) -> np.ndarray:
    """The float32 just under each."""
    return np.nextafter(numbers, np.float32(-np.inf))
