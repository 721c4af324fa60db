"""The boosters in ONNX."""

import zlib

import numpy as np
from sklearn.base import is_classifier

from automl_forest.contract.tensor import Array, NotExportable
from automl_forest_plugins.onnx_trees import Nodes, summed

from .estimators import Booster
from .predicting import LINKS
from .trees import NO_SET, SETS_PER_WORD, Conditions, Tables, Trees, Unconvertible, starts, unpack


def booster(model: Booster, X: Array) -> Array:
    trees, X = (unpack(model.trees_), X) if model.trees_ else _from_library(model, X)
    X, conditions = _with_sets(X, trees.conditions, trees.tables)
    margins = (_oblivious if trees.shapes.is_oblivious else _branching)(trees, conditions, X) + trees.bias
    output = margins.softmax() if trees.link == "softmax" else LINKS[trees.link](margins)
    return model._finish(output if len(trees.bias) > 1 else output[:, 0])


def _from_library(model: Booster, X: Array) -> tuple[Trees, Array]:
    """Of the models that only their library predicts, a search makes just CatBoost's with combined categories."""
    if model.library != "catboost" or not model.model_:
        raise NotExportable("its options make trees that only its library can predict")
    from .onnx_catboost import with_statistics

    try:
        return with_statistics(zlib.decompress(model.model_), model.categorical_, is_classifier(model), X)
    except Unconvertible as error:
        raise NotExportable(f"it has {error}") from error


def _with_sets(X: Array, conditions: Conditions, tables: Tables) -> tuple[Array, Conditions]:
    """The rows with a column added for each set, above zero for its members, and conditions that read those."""
    has_set = conditions.sets != NO_SET
    if not has_set.any():
        return X, conditions
    codes, last = X[:, tables.columns], tables.sizes - 1
    slots = np.where(np.isnan(codes), 0, np.where((codes >= 0) & (codes < last), codes + 1, last))
    words = (slots + starts(tables.sizes)).pick(tables.words)
    bits = words[:, :, None] & (1 << np.arange(SETS_PER_WORD, dtype=np.int32))
    columns = np.where(has_set, X.shape[1] + conditions.sets, conditions.columns)
    X = np.concatenate([X, bits.reshape(-1, len(last) * SETS_PER_WORD)], axis=1, dtype=np.float32)
    return X, conditions._replace(columns=columns, thresholds=np.where(has_set, 0, conditions.thresholds))


def _branching(trees: Trees, conditions: Conditions, X: Array) -> Array:
    """In preorder, a split comes after the splits before it and after the leaves to its left."""
    shapes, n_splits = trees.shapes, trees.shapes.n_splits.astype(int)
    splits = np.arange(n_splits.sum()) + starts(n_splits + 1).repeat(n_splits) + shapes.first_leaves
    n_nodes = len(splits) + len(trees.values)

    def by_node(of_splits: np.ndarray) -> np.ndarray:
        filled = np.full(n_nodes, -1, np.result_type(of_splits, np.int8))
        filled[splits] = of_splits
        return filled

    fields = splits + 1, splits + 2 * shapes.steps, conditions.columns, conditions.thresholds, ~conditions.gaps_go_right
    nodes = Nodes(starts(2 * n_splits + 1), *map(by_node, fields))
    values = np.zeros(n_nodes)
    values[nodes.left < 0] = trees.values[:, 0]
    return summed(X.astype(np.float64), nodes, values, trees.outputs[nodes.trees], len(trees.bias))


def _oblivious(trees: Trees, conditions: Conditions, X: Array) -> Array:
    """Each level gives a bit of the leaf's number. The rows are the last axis, so that whole runs are copied."""
    depths = trees.shapes.n_splits.astype(int)
    never = [0, np.inf, False]  # For the levels that a tree lacks.
    distinct, chosen = np.unique(np.vstack([np.column_stack(conditions[:3]), never]), axis=0, return_inverse=True)
    columns, thresholds, gaps_go_right = distinct.T
    values = X.T[columns.astype(int)]
    holds = (values > thresholds[:, None].astype(np.float32)) | (np.isnan(values) & (gaps_go_right[:, None] > 0))
    bits, places = holds.astype(np.int32), 0
    for level in reversed(range(max(depths.max(), 1))):
        places = 2 * places + bits[chosen[np.where(level < depths, starts(depths) + level, -1)]]
    return (places + starts(2**depths)[:, None]).pick(trees.values).sum(axis=0, dtype=np.float64)
