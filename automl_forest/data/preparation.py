"""The start of every fit: one schema, one class list, one split plan and one metric."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

from automl_forest.contract.errors import AutoForestError, listing
from automl_forest.contract.registry import Registry
from automl_forest.data import custom_metrics
from automl_forest.data.dataset import Dataset, Loss
from automl_forest.data.fingerprint import fingerprint
from automl_forest.data.leaks import leaking_features
from automl_forest.data.monotone import monotone_notes, read_monotone
from automl_forest.data.raw import Input, Raw, as_raw
from automl_forest.data.reading import read_table, read_with_features
from automl_forest.data.repeats import copies
from automl_forest.data.schema import Schema
from automl_forest.data.scoring import Scorer
from automl_forest.data.splits import plan_splits, strata_of
from automl_forest.data.target import check_amounts, read_classes, read_groups, read_values, read_weights


@dataclass
class Prepared:
    """The training table in the engine's terms, and what the user should be told about it."""

    schema: Schema
    data: Dataset
    scorer: Scorer
    raw: Raw
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of X as the user gave it, which does not depend on how its columns were read."""
        return fingerprint(self.raw)


def prepare(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    X_unlabeled: Any = None,
    *,
    classifies: bool,
    metric: Any,
    cv: Any,
    seed: int,
    registry: Registry,
    choose_folds: Callable[[int, int, int], tuple[int, int]],
    stages: Iterable[str] = (),
    columns: Mapping[Any, str] | None = None,
    pos_label: Any = None,
    features: Any = None,
    monotone: Mapping[Any, int] | None = None,
) -> Prepared:
    """``choose_folds(rows, features, outputs)`` says into how many parts to cut, and how many to hold out."""
    known = custom_metrics.described(metric, registry, classifies)
    source = Input(as_raw(X))
    keep_all = any(registry.stage(name).needs_every_column for name in stages)
    # A fault of the table is named before one of the target, unless making the table takes the target.
    read = read_table(source, columns, registry, keep_all) if features is None else None
    n_rows = source.raw.shape[0]
    if classifies:
        target, y = read_classes(y, n_rows, pos_label, ordinal=bool(known and known.decision == "ordinal"))
    elif pos_label is None:
        target, y = read_values(y, n_rows, bool(known and known.log_target))
    else:
        raise AutoForestError("pos_label (--positive) needs two classes, but the task is regression.")
    known = known or custom_metrics.from_callable(metric, target.classes)
    read = read or read_with_features(source, features, y, seed, columns, registry, keep_all)
    schema, table, notes, warnings, supervised = read.schema, read.table, read.notes, read.warnings, read.supervised
    weight = training_weight = read_weights(sample_weight, n_rows)
    if known.row_weight:
        training_weight = read_weights(known.row_weight(y) * (1 if weight is None else weight), n_rows)
    check_amounts(y, known, training_weight)

    groups = read_groups(groups, n_rows)
    by_time = isinstance(cv, str) and cv == "time"
    if groups is None and not by_time and (copied := copies(table, y, strata_of(y))) is not None:
        count = f"{n_rows - copied.max() - 1:,} of {n_rows:,} rows are copies of others"
        if cv is None or isinstance(cv, Integral):
            groups = copied
            notes.append(f"{count}; each stays in one fold with its original.")
        else:
            warnings.append(f"{count}; the score is too good unless cv keeps each with its original.")
    n_parts, n_held_out = choose_folds(n_rows, table.values.shape[1], target.n_outputs)
    plan = plan_splits(cv, n_parts, source.raw, y, groups, seed)
    if cv is None or by_time:
        plan = replace(plan, folds=plan.folds[-n_held_out:])
    if supervised:
        plan = replace(plan, allows_bags=False)  # Each fold has a table of its own.
        supervised = supervised.cross_fitted(y, plan)
        table = supervised.placed(table, fold=None)

    names = schema.features
    if leaks := [names[at] for at in leaking_features(table.values, y) if names]:
        warnings.append(f"The target can be read from {listing(leaks)}; if that is a leak, leave it out.")
    loss, signs = Loss.of(known, y), read_monotone(monotone, schema, target)
    unlabeled = None if X_unlabeled is None else schema.encode(as_raw(X_unlabeled))
    data = Dataset(
        table,
        y,
        weight,
        training_weight,
        target.task,
        target.n_outputs,
        plan,
        loss,
        unlabeled,
        supervised=supervised,
        monotone=signs,
    )
    notes += monotone_notes(data, registry)
    if signs is not None and schema.maker:
        notes.append("monotone binds only the columns that it names; name those that features derives from them too.")
    return Prepared(schema, data, Scorer(known, target), source.raw, notes, warnings)
