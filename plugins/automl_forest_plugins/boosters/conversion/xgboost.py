"""Reads XGBoost's UBJSON, where each tree's arrays lie whole, each behind its name, type and length."""

import json
import re

import numpy as np
from scipy.special import logit

from ..trees import Conditions, Link, Trees, Unconvertible, starts
from .layout import GAP, Sets, in_preorder, next_below, tabulate

LINKS: dict[str, Link] = {
    **dict.fromkeys(["reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror", "reg:quantileerror"], "identity"),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], "logistic"),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], "exp"),
    "multi:softprob": "softmax",
}
TYPES = {b"U": ">u1", b"l": ">i4", b"L": ">i8", b"d": ">f4"}


def convert(model: bytes, categorical: np.ndarray, has_classes: bool) -> Trees:
    """Needs no XGBoost."""
    links = [LINKS[name] for name in _texts(model, "name") if name in LINKS]
    n_nodes = np.array(_texts(model, "num_nodes"), int)
    n_outputs = max(1, int(_texts(model, "num_class")[0]))
    is_plain = set(_texts(model, "num_parallel_tree") + _texts(model, "num_target")) == {"1"}
    if not links or not is_plain or set(_texts(model, "size_leaf_vector")) != {"1"} or b"weight_drop" in model:
        raise Unconvertible("an unknown link, several trees or values for one output, or DART")

    roots, left, right = starts(n_nodes), _numbers(model, "left_children"), _numbers(model, "right_children")
    offsets = roots.repeat(n_nodes)
    shapes, splits, leaves = in_preorder(roots, np.where(left < 0, -1, left + offsets), right + offsets)
    columns, cuts = _numbers(model, "split_indices"), _numbers(model, "split_conditions")
    gaps_go_right, is_categorical = _numbers(model, "default_left") == 0, _numbers(model, "split_type") == 1
    tables, sets = tabulate(_sets(model, columns[is_categorical], gaps_go_right[is_categorical]), is_categorical)
    # A value that equals its cut goes right. A leaf keeps its value in the place of a cut.
    conditions = Conditions(columns, next_below(cuts), gaps_go_right, sets).take(splits)
    outputs, bias = np.arange(len(roots)) % n_outputs, _bias(model, links[0]) + np.zeros(n_outputs)
    return Trees(shapes, conditions, tables, cuts[leaves, None], outputs, bias, links[0])


def _texts(model: bytes, name: str) -> list[str]:
    """Every string under this key."""
    found = re.finditer(name.encode() + b"SL(.{8})", model, re.DOTALL)
    return [model[each.end() : each.end() + int.from_bytes(each[1])].decode() for each in found]


def _numbers(model: bytes, name: str) -> np.ndarray:
    """The array of this name from every tree, end to end."""
    found = list(re.finditer(name.encode() + rb"\[\$(.)#L(.{8})", model, re.DOTALL))
    if not found or found[0][1] not in TYPES:
        raise Unconvertible(f"no typed array {name}")
    dtype = np.dtype(TYPES[found[0][1]])
    parts = [model[each.end() : each.end() + int.from_bytes(each[2]) * dtype.itemsize] for each in found]
    return np.frombuffer(b"".join(parts), dtype).astype(dtype.newbyteorder("="))


def _sets(model: bytes, columns: np.ndarray, gaps_go_right: np.ndarray) -> Sets:
    """Each categorical split lists the codes that go right."""
    with_gap = np.flatnonzero(gaps_go_right)
    owners = np.concatenate([np.arange(len(columns)).repeat(_numbers(model, "categories_sizes")), with_gap])
    codes = np.concatenate([_numbers(model, "categories"), np.full(len(with_gap), GAP)])
    return Sets(columns, np.zeros(len(columns), bool), owners, codes)


def _bias(model: bytes, link: Link) -> np.ndarray:
    """XGBoost stores it as a prediction, except under a softmax."""
    score = np.array(json.loads(_texts(model, "base_score")[0]), np.float32).astype(np.float64)
    if link == "logistic":
        return logit(score)
    return np.log(score) if link == "exp" else score
