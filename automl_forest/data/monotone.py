"""Reads ``monotone=``: from the user's column names to a direction for each feature."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from automl_forest.contract.errors import AutoForestError, how_to_declare, listing
from automl_forest.contract.registry import Registry
from automl_forest.data.dataset import Dataset
from automl_forest.data.kinds import Number
from automl_forest.data.names import require
from automl_forest.data.schema import Schema
from automl_forest.data.target import Target

OPTION = "monotone (--monotone)"


def read_monotone(monotone: Any, schema: Schema, target: Target) -> np.ndarray | None:
    """For each feature, 1 if the engine's last output may only rise with it, -1 if only fall, and else 0."""
    directions = _by_name(monotone, schema)
    if not directions:
        return None
    if target.task == "multiclass":
        raise AutoForestError(f"{OPTION} needs a number or two classes to predict, but there are {target.n_outputs}.")
    if schema.keeps_sparse:
        raise AutoForestError(f"{OPTION} cannot be kept on sparse input that is too wide to hold densely.")
    signs = np.zeros(len(schema.categorical), np.int8)
    for column, features in zip(schema.columns, schema.spans):
        if column.name not in directions or not column.is_used:
            continue
        if not isinstance(column, Number):
            raise AutoForestError(
                f"{OPTION} needs a column of numbers, but {column.name!r} is read as {type(column).__name__.lower()}; "
                f"give numbers in its order, or if it has them say {how_to_declare(column.name, 'number')}."
            )
        signs[features[0]] = directions[column.name]
    return signs if target.positive == 1 else -signs


def monotone_notes(data: Dataset, registry: Registry) -> list[str]:
    """What the constraints cost."""
    if data.monotone is None:
        return []
    specs = [*map(registry.learner, registry.names("learner")), *map(registry.stage, registry.names("stage"))]
    able = listing([spec.name for spec in specs if not spec.breaks_monotone(data.problem)], most=20)
    return [f"To stay monotone, the model has one layer and no correction, and can use only {able}."]


def _by_name(monotone: Any, schema: Schema) -> dict[str, int]:
    """Under the schema's own names, and without those that are left free."""
    if not isinstance(monotone, Mapping | None):
        raise AutoForestError(f"monotone must be a dict such as {{'age': 1, 'price': -1}}, not {monotone!r}.")
    names = [column.name for column in schema.columns]
    directions: dict[str, int] = {}
    for given, direction in (monotone or {}).items():
        name = require(str(given), names)
        if isinstance(direction, bool) or not isinstance(direction, Real) or direction not in (1, -1, 0):
            raise AutoForestError(f"{OPTION} takes 1 (rising), -1 (falling) or 0, but {name!r} has {direction!r}.")
        if directions.setdefault(name, int(float(direction))) != direction:
            raise AutoForestError(f"{OPTION} gives {name!r} two directions.")
    return {name: direction for name, direction in directions.items() if direction}
