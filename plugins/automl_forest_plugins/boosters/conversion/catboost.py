"""Reads CatBoost's oblivious trees from its JSON export.

CatBoost splits on a category's target statistic (CTR). Where that depends on one column, such a split is
just a set of codes.
"""

import io
import json
import re
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import catboost
import numpy as np

from ..catboost import loss_name, output_kind, pool
from ..trees import Conditions, Link, Shapes, Trees, Unconvertible, starts
from .layout import GAP, Sets, tabulate

CLASS_LINKS: dict[str, Link] = {
    **dict.fromkeys(["Logloss", "CrossEntropy", "MultiClassOneVsAll"], "logistic"),
    "MultiClass": "softmax",
}
CODES_TO_TRY = (2**8, 2**12, 2**14, 2**16)
"""A model holds only the hashes of its categories, so codes are hashed until all of these are found."""
KEY_FACTOR = 0x4906BA494954CB65**2
"""A table of counts is keyed by a category's hash times this."""
EMPTY_BUCKET = str(2**64 - 1)
Json = dict[str, Any]


def convert(model: bytes, categorical: np.ndarray, has_classes: bool) -> Trees:
    """Imports CatBoost, since its binary format is not documented."""
    booster = catboost.CatBoost().load_model(stream=io.BytesIO(model))  # One read from a blob cannot be changed.
    link = read_link(booster, has_classes)
    leaf_values = booster.get_leaf_values()
    booster.set_leaf_values(np.zeros_like(leaf_values))  # Spelling them out would be half of the export's time.
    exported, chosen = export_json(booster)
    depths = np.log2(booster.get_tree_leaf_counts()).astype(np.int32)
    levels = np.arange(depths.sum()) - starts(depths).repeat(depths)
    shapes = Shapes(depths, np.zeros(len(levels), np.int32), (1 << levels).astype(np.int32), True)

    # Splits point into one list of conditions: the numbers' borders, then one-hot values, then the CTRs' borders.
    columns, thresholds, gaps_go_right = read_borders(exported, np.flatnonzero(~categorical))
    sets = _sets(exported, np.flatnonzero(categorical))
    n_sets = len(sets.columns)
    tables, numbers = tabulate(sets, np.arange(len(columns) + n_sets) >= len(columns))
    columns, thresholds, gaps_go_right = (np.pad(each, (0, n_sets)) for each in (columns, thresholds, gaps_go_right))
    conditions = Conditions(columns, thresholds, gaps_go_right, numbers)

    scale, bias = exported["scale_and_bias"]
    values = (scale * leaf_values).reshape((1 << depths).sum(), -1).astype(np.float32)
    biases = np.zeros(values.shape[1]) + (bias or 0)
    return Trees(shapes, conditions.take(chosen), tables, values, np.zeros_like(depths), biases, link)


def read_link(booster: catboost.CatBoost, has_classes: bool) -> Link:
    if not has_classes:
        return "exp" if output_kind(booster, has_classes) == "Exponent" else "identity"
    loss = loss_name(booster.get_all_params()["loss_function"])
    if loss not in CLASS_LINKS:
        raise Unconvertible("an unknown link")
    return CLASS_LINKS[loss]


def export_json(booster: catboost.CatBoost, rows: catboost.Pool | None = None) -> tuple[Json, np.ndarray]:
    """All but the trees, which are most of the text and slow to parse, and then the condition of each split."""
    with tempfile.TemporaryDirectory() as folder:
        booster.save_model(path := Path(folder) / "model", format="json", pool=rows)
        text = path.read_bytes()
    start, stop = text.find(b'"oblivious_trees"'), text.rfind(b'"scale_and_bias"')
    if not 0 < start < stop:
        raise Unconvertible("trees that are not symmetric")
    return json.loads(text[:start] + text[stop:]), np.array(re.findall(rb'"split_index":\s*(\d+)', text), int)


def read_borders(exported: Json, numeric: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column, the threshold and the way of gaps, for each border of each number."""
    features = exported["features_info"].get("float_features", [])
    borders = [(feature, border) for feature in features for border in feature["borders"] or []]
    return (
        np.array([numeric[feature["feature_index"]] for feature, _ in borders], np.int32),
        np.array([border for _, border in borders], np.float32),
        np.array([feature["nan_value_treatment"] == "AsTrue" for feature, _ in borders], bool),
    )


def _sets(exported: Json, columns: np.ndarray) -> Sets:
    """Each set lists the codes that go the other way than an unseen one."""
    found = [*_one_hot_sets(exported), *_ctr_sets(exported)]
    return Sets(
        columns=np.array([columns[feature] for feature, _, _ in found], np.int32),
        listed_go_left=np.array([unseen_go_right for _, unseen_go_right, _ in found], bool),
        owners=np.arange(len(found)).repeat([len(codes) for _, _, codes in found]),
        codes=np.concatenate([np.empty(0, int), *(codes for _, _, codes in found)]),
    )


def _one_hot_sets(exported: Json) -> Iterator[tuple[int, bool, np.ndarray]]:
    for feature in exported["features_info"].get("categorical_features", []):
        for hashed in feature.get("values", []):
            yield feature["feature_index"], False, _codes([hashed % 2**64], factor=1)


def read_counts(table: Json) -> tuple[list[int], np.ndarray]:
    """The keys in a CTR's hash table, and a row of counts for each."""
    entries = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
    entries = entries[entries[:, 0] != EMPTY_BUCKET]
    return [int(key) for key in entries[:, 0]], entries[:, 1:].astype(np.float32)


def _ctr_sets(exported: Json) -> Iterator[tuple[int, bool, np.ndarray]]:
    ctrs = exported["features_info"].get("ctrs", [])
    if any(len(ctr["elements"]) > 1 for ctr in ctrs):
        raise Unconvertible("statistics of combined columns")
    for ctr in ctrs:
        table = exported["ctr_data"][ctr["identifier"]]
        keys, counts = read_counts(table)
        codes = _codes(keys, KEY_FACTOR)
        seen = read_statistics(ctr, counts, table["counter_denominator"])
        [unseen] = read_statistics(ctr, np.zeros((1, counts.shape[1]), np.float32), table["counter_denominator"])
        for border in np.array(ctr["borders"], np.float32):
            yield ctr["elements"][0]["cat_feature_index"], unseen > border, codes[(seen > border) != (unseen > border)]


def read_statistics(ctr: Json, counts: np.ndarray, n_counted: int) -> np.ndarray:
    """From each category's count of rows in each class, or in all. In float32, as CatBoost works it out."""
    total, target = counts.sum(axis=1), ctr["target_border_idx"]
    if ctr["ctr_type"] == "Borders":
        part = counts[:, target + 1 :].sum(axis=1)
    elif ctr["ctr_type"] == "Buckets":
        part = counts[:, target]
    elif ctr["ctr_type"] == "Counter":
        part, total = total, np.float32(n_counted)
    else:
        raise Unconvertible("an unknown statistic")
    return ((part + ctr["prior_numerator"]) / (total + ctr["prior_denomerator"]) + ctr["shift"]) * ctr["scale"]


def _codes(keys: list[int], factor: int) -> np.ndarray:
    """The codes whose hashes, times the factor and in 64 bits, are these keys."""
    for n_codes in CODES_TO_TRY:
        by_key = codes_by_key(n_codes, factor)
        if all(key in by_key for key in keys):
            return np.array([by_key[key] for key in keys], int)
    raise Unconvertible("a category whose hash is unknown")


@cache
def codes_by_key(n_codes: int, factor: int) -> dict[int, int]:
    """CatBoost tells its hashes only in the export of a model, so a tiny one is made for the purpose."""
    is_categorical, codes = np.ones(1, bool), np.arange(GAP, n_codes, dtype=np.float32)[:, None]
    stump = catboost.CatBoost({"iterations": 1, "thread_count": 1, "verbose": False, "allow_writing_files": False})
    stump.fit(pool(codes[:2], is_categorical, np.arange(2)))
    listed = export_json(stump, pool(codes, is_categorical))[0]["features_info"]["cat_features_hash"]
    if len(listed) < len(codes):
        raise Unconvertible("two codes share a hash")
    hashes = np.array([each["hash"] for each in listed], np.uint32).view(np.int32).tolist()
    return {hashed * factor % 2**64: int(each["value"]) for hashed, each in zip(hashes, listed)}
