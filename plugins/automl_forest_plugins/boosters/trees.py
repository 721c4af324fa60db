"""The one form that all three libraries' trees are put into, and stored in."""

import io
import zlib
from typing import Any, Literal, NamedTuple

import numpy as np

Link = Literal["identity", "logistic", "softmax", "exp"]
SETS_PER_WORD = 31
"""The sign bit stays clear, so that a word with any bit set is above zero."""
NO_SET = -1


class Unconvertible(Exception):
    """The model has something that `Trees` cannot hold exactly, so its library has to predict."""


class Conditions(NamedTuple):
    """For each split, which rows go right: those above a threshold, or those in a set of categories."""

    columns: np.ndarray
    thresholds: np.ndarray
    gaps_go_right: np.ndarray
    sets: np.ndarray
    """The set's number in the `Tables`, which then overrules all the above; or `NO_SET`."""

    def take(self, splits: np.ndarray) -> "Conditions":
        return Conditions(*(field[splits] for field in self))


class Tables(NamedTuple):
    """Sets of categories. Set ``s`` is bit ``s % SETS_PER_WORD`` of the words of table ``s // SETS_PER_WORD``.

    A table has a word for a gap, then one for each code from 0, and a last one for all other codes.
    So one look-up of a row's code answers many splits.
    """

    columns: np.ndarray
    sizes: np.ndarray
    words: np.ndarray


class Shapes(NamedTuple):
    """How the splits make up trees. Splits are in preorder, and leaves are numbered from the left.

    A row starts at leaf 0. Each split in turn takes the rows that are at the first leaf under it, and moves
    those that go right to the first leaf on that side. In an oblivious tree, each split takes every row.
    """

    n_splits: np.ndarray
    """Of each tree."""
    first_leaves: np.ndarray
    steps: np.ndarray
    """The leaves on each split's left. Its right child is as many splits further on."""
    is_oblivious: bool


class Trees(NamedTuple):
    """A boosted model, whose prediction is the link of the bias plus a leaf from each tree."""

    shapes: Shapes
    conditions: Conditions
    tables: Tables
    values: np.ndarray
    """A row for each leaf, with one column or with one for each output."""
    outputs: np.ndarray
    """The first output that each tree adds to."""
    bias: np.ndarray
    link: Link


def starts(sizes: np.ndarray) -> np.ndarray:
    """Where parts of these sizes begin, laid end to end."""
    return np.cumsum(sizes) - sizes


def pack(trees: Trees) -> bytes:
    """The arrays one after another, compressed. The order of the fields is part of the model format."""
    shapes, conditions, tables, *others = trees
    file = io.BytesIO()
    for field in (*shapes, *conditions, *tables, *others):
        np.save(file, field, allow_pickle=False)
    return zlib.compress(file.getbuffer(), 1)


def unpack(packed: bytes) -> Trees:
    """The inverse of `pack`."""
    file = io.BytesIO(zlib.decompress(packed))

    def read(fields: tuple[str, ...]) -> list[Any]:
        arrays = [np.load(file, allow_pickle=False) for _ in fields]
        return [array if array.ndim else array.item() for array in arrays]

    shapes = Shapes(*read(Shapes._fields))
    conditions = Conditions(*read(Conditions._fields))
    tables = Tables(*read(Tables._fields))
    return Trees(shapes, conditions, tables, *read(Trees._fields[3:]))
