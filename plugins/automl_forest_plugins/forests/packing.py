"""The form in which trees are saved: about two bytes a node, since their order implies their links."""

from typing import Any

import numpy as np

from automl_forest_plugins.compiled import lean_kernel
from automl_forest_plugins.instructions import either

from .growing import LEAF_CUT, NODE
from .predicting import Trees


def pack(trees: Trees) -> dict[str, Any]:
    """Plain, narrow arrays that hold all there is to the trees."""
    is_split = trees.nodes["is_split"].astype(bool)
    return trees._asdict() | {
        "nodes": {
            "is_split": np.packbits(is_split),
            "columns": _narrow(trees.nodes["column"][is_split]),
            "cuts": trees.nodes["cut"][is_split],
            # Mixed leaves are numbered in order, so it is enough to mark them.
            "labels": _narrow(np.minimum(trees.nodes["link"][~is_split], trees.mixed_starts[0])),
        }
    }


def unpack(packed: dict[str, Any]) -> Trees:
    """The inverse of `pack`."""
    parts = packed["nodes"]
    nodes = np.empty(len(parts["cuts"]) + len(parts["labels"]), NODE)
    is_split = np.unpackbits(parts["is_split"], count=len(nodes))
    columns, cuts = _padded(parts["columns"], np.uint16), _padded(parts["cuts"], np.uint8)
    _fill(nodes, is_split, columns, cuts, _padded(parts["labels"], np.uint32))
    _link(nodes, int(packed["mixed_starts"][0]), np.empty(len(cuts), np.int64))
    # Read-only arrays would make the kernels compile a second time.
    arrays = {name: np.require(packed[name], requirements="W") for name in Trees._fields[1:-1]}
    return Trees(nodes=nodes, n_classes=packed["n_classes"], **arrays)


def _padded(numbers: np.ndarray, dtype: type) -> np.ndarray:
    """Of one type, so that the kernel is compiled once, and with a spare item for it to read ahead."""
    return np.concatenate([numbers, np.zeros(1, dtype)], dtype=dtype, casting="unsafe")


def _narrow(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


@lean_kernel
def _fill(nodes: np.ndarray, is_split: np.ndarray, columns: np.ndarray, cuts: np.ndarray, labels: np.ndarray) -> None:
    n_splits = 0
    for place in range(len(nodes)):
        node, splits = nodes[place], is_split[place] > 0
        node.is_split, node.link = splits, labels[place - n_splits]
        node.column, node.cut = either(splits, columns[n_splits], 0), either(splits, cuts[n_splits], LEAF_CUT)
        n_splits += splits


@lean_kernel
def _link(nodes: np.ndarray, n_pure: int, waiting: np.ndarray) -> None:
    n_waiting = n_mixed = 0
    for place in range(len(nodes)):
        if nodes[place].is_split:
            waiting[n_waiting] = place
            n_waiting += 1
            continue
        if nodes[place].link == n_pure:
            nodes[place].link += n_mixed
            n_mixed += 1
        if n_waiting:  # What follows a leaf is the right child of the latest split that lacks one...
            n_waiting -= 1
            nodes[waiting[n_waiting]].link = place + 1 - waiting[n_waiting]
        else:  # ...or else the next tree.
            n_mixed = 0
