"""The start of every fit: one schema, one class list, one split plan and one metric."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor

from automl_forest import custom_metrics
from automl_forest.engine.dataset import Dataset, Loss
from automl_forest.engine.scoring import Scorer
from automl_forest.errors import AutoForestError, listing
from automl_forest.input.leaks import leaking_features
from automl_forest.input.schema import Schema, as_raw
from automl_forest.input.splits import plan_splits
from automl_forest.input.target import read_classes, read_groups, read_values, read_weights
from automl_forest.registry import Registry
from automl_forest.specs import Learner, Stage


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


def enlist(items: Any, registry: Registry, kind: str) -> list[str]:
    """The names of these learners or stages. Estimators among them are registered under their class's name."""
    names = []
    for item in items if isinstance(items, Sequence) and not isinstance(items, str) else [items]:
        if isinstance(item, str):
            names.append(getattr(registry, kind)(item).name)
            continue
        if isinstance(item, Learner | Stage):
            spec = item
        else:
            estimator = item() if isinstance(item, type) else item
            if not hasattr(estimator, "fit"):
                raise AutoForestError(f"A {kind} must be a name or a scikit-learn estimator, not {item!r}.")
            name = base = type(estimator).__name__
            while name in registry.names(kind):
                name = f"{base}_{len(registry.names(kind))}"
            spec = _describe(estimator, name, registry, kind)
        registry.add([spec], "the caller")
        names.append(spec.name)
    return names


def _describe(estimator: Any, name: str, registry: Registry, kind: str) -> Learner | Stage:
    """An estimator of a plugin's own class is treated as that plugin describes; any other, with care."""

    def builder(**params: Any) -> Any:
        return clone(estimator).set_params(**copy.deepcopy(params))

    def is_its_class(candidate: object) -> bool:
        own = type(estimator)
        return candidate in (own, f"{own.__module__}:{own.__qualname__}")

    def its_cost(like: Learner | Stage) -> Any:
        cost = like.cost
        return None if cost is None else lambda problem, _: cost(problem, estimator.get_params())

    if kind == "learner":
        learners = map(registry.learner, registry.names(kind))
        like = next(
            (each for each in learners if is_its_class(each.classifier) or is_its_class(each.regressor)), Learner(name)
        )
        return Learner(
            name,
            classifier=None if is_regressor(estimator) else builder,
            regressor=None if is_classifier(estimator) else builder,
            form=like.form,
            out_of_bag=like.out_of_bag,
            cost=its_cost(like),
        )
    stages = map(registry.stage, registry.names(kind))
    # A transformer that ignores y loses only time by being treated as supervised; the reverse would leak.
    unknown = Stage(name, transformer=builder, supervised=True)
    twin = next((each for each in stages if is_its_class(each.transformer)), unknown)
    supervised = twin.supervised(estimator.get_params()) if callable(twin.supervised) else twin.supervised
    return Stage(
        name,
        transformer=builder,
        form=twin.form,
        supervised=supervised,
        replaces_input=twin.replaces_input,
        needs_every_column=twin.needs_every_column,
        cost=its_cost(twin),
    )
