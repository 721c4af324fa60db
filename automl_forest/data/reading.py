"""From the user's table, through ``features=``, to a schema and the encoded table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.registry import Registry
from automl_forest.data.features import (
    FEATURES,
    FeatureMaker,
    batch_dependent_columns,
    check_order,
    fitted,
    is_transformer,
    transformed,
)
from automl_forest.data.frames import FrameReader
from automl_forest.data.names import find
from automl_forest.data.notes import column_notes, serial_date_warnings
from automl_forest.data.raw import Input
from automl_forest.data.recognition import IGNORE, read_declarations
from automl_forest.data.schema import Schema
from automl_forest.data.supervised import SupervisedColumns, supervised_names
from automl_forest.data.table import Table


@dataclass
class TrainingTable:
    """The training table as it was read, and what the user should be told about that."""

    schema: Schema
    table: Table
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    supervised: SupervisedColumns | None = None
    """Until these are cross-fitted, `table` has them from a fit on every label."""


def read_table(
    source: Input, columns: Mapping[Any, str] | None, registry: Registry, keep_all: bool, hidden: Sequence[str] = ()
) -> TrainingTable:
    """Frame stages get neither the ``hidden`` columns nor those that the user ignores."""
    kinds = registry.column_kinds()
    schema = Schema.learn(source, keep_all, columns, kinds)
    has_frame_stages = any(registry.stage(name).form == "frame" for name in registry.names("stage"))
    if has_frame_stages and not sparse.issparse(source.raw):
        declared = read_declarations(columns, source.names, kinds)
        ignored = [name for name, kind in declared.items() if kind == IGNORE]
        schema = replace(schema, frame_reader=FrameReader.learn(source, declared, [*hidden, *ignored]))
    table = schema.settled().encode(source)
    return TrainingTable(schema, table, column_notes(schema, source), serial_date_warnings(schema, source))


def read_with_features(
    source: Input,
    features: Any,
    y: np.ndarray,
    seed: int,
    columns: Mapping[Any, str] | None,
    registry: Registry,
    keep_all: bool,
) -> TrainingTable:
    """``columns`` may name those that ``features`` reads, and those that it returns."""
    if not (callable(features) or is_transformer(features)):
        raise AutoForestError(f"features must be a function of a data frame, or a transformer, not {features!r}.")
    if sparse.issparse(source.raw):
        raise AutoForestError("features needs named columns, which sparse input does not have.")
    kinds = registry.column_kinds()
    declared = read_declarations(_among(columns, source.names), source.names, kinds)
    reader = FrameReader.learn(source, declared)
    frame = reader.settled().read(source)
    code = fitted(features, frame, y, seed) if is_transformer(features) else features
    made = transformed(code, frame, FEATURES)
    check_order(code, frame, FEATURES)
    unsteady = batch_dependent_columns(code, frame, made, FEATURES)
    from_target = supervised_names(features, frame, made, y, seed) if is_transformer(features) else []

    read_declarations(columns, [*source.names, *made.columns], kinds)  # Refuses a name that neither table has.
    read = read_table(Input(made), _among(columns, made.columns.tolist()), registry, keep_all, from_target)
    read.supervised = SupervisedColumns.of(from_target, features, frame, read.schema)
    read.schema = replace(read.schema, maker=FeatureMaker(reader, code))
    parsed = [(column, cells) for column, cells in zip(reader.columns, source.columns) if column.is_used]
    if with_words := [column.name for column, cells in parsed if not cells.is_typed and column.unknown(cells)]:
        read.notes.append(f"Words among numbers reach features as gaps, in {listing(with_words)}.")
    if read.supervised:
        read.notes.append(f"Made from the target, and so fitted inside each fold: {listing(from_target)}.")
    if unsteady:
        read.warnings.append(
            f"{FEATURES} makes {listing(unsteady)} from other rows too, so a row's prediction will depend on its "
            "batch. A transformer can learn counts, means and categories in fit."
        )
    return read


def _among(columns: Any, names: list[str]) -> Any:
    if not isinstance(columns, Mapping):
        return columns
    return {name: kind for name, kind in columns.items() if find(str(name), names) is not None}
