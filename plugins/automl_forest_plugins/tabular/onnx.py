"""The tabular stages in ONNX. Each function has the name of its stage."""

import numpy as np

from automl_forest.contract.tensor import Array
from automl_forest_plugins.tabular.arithmetic import LARGEST, OPERATIONS, Arithmetic
from automl_forest_plugins.tabular.log_target import LogTarget
from automl_forest_plugins.tabular.projections import Projections
from automl_forest_plugins.tabular.target_encoding import SALTS, TargetEncoding


def log_target(model: LogTarget, y: Array) -> Array:
    return model.inverse_transform(y)


def arithmetic(model: Arithmetic, X: Array) -> Array:
    columns = [OPERATIONS[operation](X[:, left], X[:, right]) for operation, left, right in model.pairs_.tolist()]
    for by, of, means in model.groups_:
        groups: Array = np.where(X[:, by] < len(means), X[:, by], len(means) - 1)
        columns.append(X[:, of] - groups.pick(means))
    features = np.column_stack([X[:, :0], *columns])
    return np.where(np.abs(features) < LARGEST, features, np.nan)


def projections(model: Projections, X: Array) -> Array:
    return (X - model.centre_) @ model.directions_


def target_encoding(model: TargetEncoding, X: Array) -> Array:
    if not len(model.keys_):
        return X[:, :0]
    columns, places = np.unique(model.keys_, return_inverse=True)
    mixed = (_bits(X[:, columns]) + SALTS[0]) * SALTS[1]
    hashed = mixed ^ mixed.apply("BitShift", np.uint64(29), direction="RIGHT")
    values: Array = np.arange(1, len(model.keys_) + 1, dtype=np.uint64)
    for part, salts in zip(places.T, np.where(model.keys_ < 0, 0, SALTS).T):
        values = values + hashed[:, part] * salts
    statistics = values.find(model.values_, default=0).pick(model.statistics_)
    return statistics.reshape(-1, statistics.like.size)[:, model.useful_]


def _bits(X: Array) -> Array:
    """Those of each float32, with infinity's for a gap. Few runtimes can reinterpret a value, so they are computed."""
    size = np.where(np.isnan(X), 2.0**128, np.abs(X).astype(np.float64))
    # At a power of two the exponent may come out one too low, which the carry from the fraction puts right.
    exponent = np.clip(np.floor(np.log(np.maximum(size, 2.0**-126)) / np.log(2)), -126, 127) + 126
    fraction = size * exponent.pick(2.0 ** (149 - np.arange(254)))
    return (exponent * 2**23 + fraction + (X < 0) * 2.0**31).astype(np.uint64)
