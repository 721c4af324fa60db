"""CatBoost's statistics of combined columns (CTRs) in ONNX. Each becomes a column, found by the row's hash."""

import io
from math import isqrt

import catboost
import numpy as np

from automl_forest.contract.tensor import Array

from .conversion.catboost import (
    KEY_FACTOR,
    Json,
    codes_by_key,
    export_json,
    read_borders,
    read_counts,
    read_link,
    read_statistics,
)
from .conversion.layout import GAP
from .trees import NO_SET, Conditions, Shapes, Tables, Trees

MIXER = np.uint64(isqrt(KEY_FACTOR))


def with_statistics(model: bytes, categorical: np.ndarray, has_classes: bool, X: Array) -> tuple[Trees, Array]:
    """Trees that only compare numbers, and the rows with a column added for each one-hot value and each CTR."""
    booster = catboost.CatBoost().load_model(stream=io.BytesIO(model))
    exported, chosen = export_json(booster)
    features, numbers, hashes = exported["features_info"], X[:, ~categorical], _hashes(X[:, categorical])
    added = [
        (hashes[:, feature["feature_index"]] == value, [0.5])
        for feature in features.get("categorical_features", [])
        for value in feature.get("values", [])
    ]
    added += [(_ctr(ctr, exported, numbers, hashes), ctr["borders"]) for ctr in features.get("ctrs", [])]

    columns, thresholds, gaps_go_right = read_borders(exported, np.flatnonzero(~categorical))
    owners = X.shape[1] + np.arange(len(added)).repeat([len(borders) for _, borders in added])
    conditions = Conditions(
        np.concatenate([columns, owners]),
        np.concatenate([thresholds, *(borders for _, borders in added)], dtype=np.float32),
        np.pad(gaps_go_right, (0, len(owners))),
        np.full(len(columns) + len(owners), NO_SET),
    )
    depths, unused = np.log2(booster.get_tree_leaf_counts()).astype(int), np.empty(0, int)
    scale, bias = exported["scale_and_bias"]
    values = (scale * booster.get_leaf_values()).reshape((1 << depths).sum(), -1).astype(np.float32)
    trees = Trees(
        Shapes(depths, unused, unused, is_oblivious=True),
        conditions.take(chosen),
        Tables(unused, unused, unused),
        values,
        np.zeros_like(depths),
        np.zeros(values.shape[1]) + (bias or 0),
        read_link(booster, has_classes),
    )
    return trees, np.column_stack([X, *(column for column, _ in added)])


def _hashes(codes: Array) -> Array:
    by_hash = codes_by_key(codes.graph.n_codes + 1, 1)
    in_order = np.array(sorted(by_hash, key=by_hash.__getitem__), np.uint64).astype(np.int64)
    places: Array = np.where(np.isnan(codes), GAP, codes) - GAP
    return places.pick(in_order)


def _ctr(ctr: Json, exported: Json, numbers: Array, hashes: Array) -> Array:
    key: Array = np.uint64(0)
    for element in ctr["elements"]:
        key = MIXER * (key + MIXER * _element(element, exported, numbers, hashes).astype(np.uint64))
    table = exported["ctr_data"][ctr["identifier"]]
    keys, counts = read_counts(table)
    counts = np.pad(counts, ((0, 1), (0, 0)))  # The last is for unseen combinations.
    places = key.find(keys, default=len(keys))
    return places.pick(read_statistics(ctr, counts, table["counter_denominator"]).astype(np.float32))


def _element(element: Json, exported: Json, numbers: Array, hashes: Array) -> Array:
    """A part of a combination: a category, whether it is a certain one, or whether a number is above a border."""
    if element["combination_element"] == "cat_feature_value":
        return hashes[:, element["cat_feature_index"]]
    if element["combination_element"] == "cat_feature_exact_value":
        return hashes[:, element["cat_feature_index"]] == element["value"]
    number = numbers[:, element["float_feature_index"]]
    gaps = exported["features_info"]["float_features"][element["float_feature_index"]]["nan_value_treatment"]
    return ~(number <= element["border"]) if gaps == "AsTrue" else number > element["border"]
