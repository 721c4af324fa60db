"""Registers the learners and stages that the user passes as estimators."""

import copy
from collections.abc import Sequence
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Learner, Stage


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
