"""Reads LightGBM's text, where each tree has a line of numbers for each of its arrays."""

import re

import numpy as np

from ..trees import Conditions, Link, Trees, Unconvertible, starts
from .layout import Sets, in_preorder, next_below, tabulate

LINKS: dict[str, Link] = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"], "identity"),
    **dict.fromkeys(["binary", "multiclassova", "cross_entropy"], "logistic"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
    "multiclass": "softmax",
}
# The bits of a decision type. With neither kind of gap, a gap is read as zero.
IS_CATEGORICAL, GAPS_GO_LEFT, ZERO_IS_GAP, NAN_IS_GAP = 1, 2, 4, 8
TINY = np.float32(1e-35)
"""LightGBM reads all from ``-TINY`` to ``TINY`` as zero."""


def convert(model: bytes, categorical: np.ndarray, has_classes: bool) -> Trees:
    """Needs no LightGBM."""
    header = model[: model.index(b"\n\n")].decode()
    settings = dict(line.partition("=")[::2] for line in header.splitlines())
    objective, *details = settings.get("objective", "custom").split()
    if objective not in LINKS or "sqrt" in details or b"\nis_linear=1" in model:
        raise Unconvertible("an unknown link, or linear leaves")
    kinds = _numbers(model, "decision_type")
    if (kinds & ZERO_IS_GAP).any():
        raise Unconvertible("zero stands for a gap")

    n_leaves = _numbers(model, "num_leaves")
    shapes, splits, leaves = in_preorder(*_links(model, n_leaves))
    columns, thresholds = _numbers(model, "split_feature"), _numbers(model, "threshold", np.float64)
    is_categorical = kinds & IS_CATEGORICAL > 0
    tables, sets = tabulate(_sets(model, columns[is_categorical]), is_categorical)
    gaps_go_right = np.where(kinds & NAN_IS_GAP, kinds & GAPS_GO_LEFT == 0, thresholds < 0)
    conditions = Conditions(columns, _rounded_down(thresholds), gaps_go_right, sets)

    n_outputs = int(settings["num_tree_per_iteration"])
    values = _numbers(model, "leaf_value", np.float64)[leaves - len(kinds), None]
    values *= float(dict(detail.split(":") for detail in details).get("sigmoid", 1))
    if "average_output" in settings:
        values /= len(n_leaves) // n_outputs
    outputs, bias = np.arange(len(n_leaves)) % n_outputs, np.zeros(n_outputs)
    return Trees(shapes, conditions.take(splits), tables, values.astype(np.float32), outputs, bias, LINKS[objective])


def _lines(model: bytes, name: str) -> list[bytes]:
    return re.findall(b"\n%s=(.*)" % name.encode(), model)


def _numbers(model: bytes, name: str, dtype: type = np.int32) -> np.ndarray:
    """The array of this name from every tree, end to end."""
    return np.fromstring(b" ".join(_lines(model, name)).strip(), dtype, sep=" ")


def _links(model: bytes, n_leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Roots and children, with all splits numbered before all leaves. LightGBM writes a tree's leaf i as ~i."""
    n_splits = n_leaves - 1
    first_split, first_leaf = starts(n_splits), n_splits.sum() + starts(n_leaves)

    def children(name: str) -> np.ndarray:
        own = _numbers(model, name)
        nodes = np.where(own < 0, first_leaf.repeat(n_splits) + ~own, first_split.repeat(n_splits) + own)
        return np.concatenate([nodes, np.full(n_leaves.sum(), -1)])

    return np.where(n_splits, first_split, first_leaf), children("left_child"), children("right_child")


def _sets(model: bytes, columns: np.ndarray) -> Sets:
    """Each categorical split has a run of 32-bit words, with a bit for each code that goes left."""
    n_words = np.diff(_numbers(model, "cat_boundaries"))
    n_words = n_words[n_words > 0]  # The others are where the next tree starts again from 0.
    words = _numbers(model, "cat_threshold", np.uint32)
    used = np.flatnonzero(words)
    word, bit = np.nonzero(words[used, None] >> np.arange(32, dtype=np.uint32) & 1)
    owners = np.arange(len(n_words)).repeat(n_words)[used[word]]
    return Sets(columns, np.ones(len(columns), bool), owners, 32 * (used[word] - starts(n_words)[owners]) + bit)


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """To float32, so that no float32 value changes sides."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
    return np.where((nearest > thresholds) | (nearest == -TINY), next_below(nearest), nearest)
