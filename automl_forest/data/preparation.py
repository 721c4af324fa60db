"""The start of every fit: one schema, one class list, one split plan and one metric."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from automl_forest.contract.errors import listing
from automl_forest.contract.registry import Registry
from automl_forest.data import custom_metrics
from automl_forest.data.dataset import Dataset, Loss
from automl_forest.data.leaks import leaking_features
from automl_forest.data.schema import Schema, as_raw
from automl_forest.data.scoring import Scorer
from automl_forest.data.splits import plan_splits
from automl_forest.data.target import read_classes, read_groups, read_values, read_weights


@dataclass
class Prepared:
    schema: Schema
    data: Dataset
    scorer: Scorer

    def notes(self) -> list[str]:
        """What the user should know about the columns."""
        by_reason: dict[str, list[str]] = {}
        for column in self.schema.columns:
            if not column.is_used:
                by_reason.setdefault(column.note, []).append(column.name)
        return [f"Left out ({reason}): {listing(names)}." for reason, names in by_reason.items()]

    def leaks(self) -> list[str]:
        features = self.schema.features
        return [features[at] for at in leaking_features(self.data.table.values, self.data.y) if features]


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
) -> Prepared:
    """``choose_folds(rows, features, outputs)`` says into how many parts to cut, and how many to hold out."""
    known = custom_metrics.described(metric, registry, classifies)
    raw = as_raw(X)
    schema = Schema.learn(raw, keep_all=any(registry.stage(name).needs_every_column for name in stages))
    n_rows = raw.shape[0]
    target, y = read_classes(y, n_rows) if classifies else read_values(y, n_rows, bool(known and known.log_target))
    known = known or custom_metrics.from_callable(metric, target.classes)
    table = schema.encode(raw)
    weight = training_weight = read_weights(sample_weight, n_rows)
    if known.row_weight:
        training_weight = read_weights(known.row_weight(y) * (1 if weight is None else weight), n_rows)
    n_parts, n_held_out = choose_folds(n_rows, table.values.shape[1], target.n_outputs)
    plan = plan_splits(cv, n_parts, raw, y, read_groups(groups, n_rows), seed)
    if cv is None or (isinstance(cv, str) and cv == "time"):
        plan = replace(plan, folds=plan.folds[-n_held_out:])
    loss = Loss(known.quantile if known.loss == "quantile" else None)
    unlabeled = None if X_unlabeled is None else schema.encode(as_raw(X_unlabeled))
    data = Dataset(table, y, weight, training_weight, target.task, target.n_outputs, plan, loss, unlabeled)
    return Prepared(schema, data, Scorer(known, target))
