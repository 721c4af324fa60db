"""Registers the learners and stages that the user passes as estimators, and keeps them in recipes."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Builder, Learner, Params, Problem, Stage
from automl_forest.model import estimator_json
from automl_forest.training.stages import is_supervised


@dataclass(frozen=True)
class Clones:
    """A builder that copies the user's estimator."""

    estimator: Any

    def __call__(self, **params: Any) -> Any:
        return clone(self.estimator).set_params(**copy.deepcopy(params))


def register(items: Any, registry: Registry, kind: str) -> list[str]:
    """The names of these learners or stages. Estimators among them are registered under their class's name."""
    is_list = isinstance(items, Sequence) and not isinstance(items, str)
    return [_register_item(item, registry, kind) for item in (items if is_list else [items])]


def estimators_of(members: Sequence[Member], registry: Registry) -> dict[str, dict[str, Any]]:
    """For a recipe: the class and parameters of each estimator that these members name, by kind and name."""
    learners = [registry.learner(member.learner) for member in members]
    stages = [registry.stage(name) for member in members for name in member.stages]
    builders = [("learner", each.name, each.classifier or each.regressor) for each in learners]
    builders += [("stage", each.name, each.transformer) for each in stages]
    written: dict[str, dict[str, Any]] = {}
    for kind, name, builder in builders:
        if isinstance(builder, Clones):
            written.setdefault(kind, {})[name] = estimator_json.write(builder.estimator)
    return written


def register_from_recipe(recipe: Mapping[str, Any], registry: Registry) -> None:
    """Make a recipe's estimators again, except those that the user has passed too."""
    for kind in ("learner", "stage"):
        for name, written in recipe.get("estimators", {}).get(kind, {}).items():
            if name not in registry.names(kind):
                try:
                    estimator = estimator_json.read(written, registry.packages)
                except AutoForestError as error:
                    raise AutoForestError(f"The recipe's {name} {error}; pass that estimator in {kind}s=.") from error
                _register(estimator, name, registry, kind)


def _register_item(item: Any, registry: Registry, kind: str) -> str:
    if isinstance(item, str):
        return getattr(registry, kind)(item).name
    if isinstance(item, Learner | Stage):
        if registry.specs.get((kind, item.name)) is not item:
            registry.add([item], "the caller")
        return item.name
    estimator = item() if isinstance(item, type) else item
    if not hasattr(estimator, "fit"):
        raise AutoForestError(f"A {kind} must be a name or a scikit-learn estimator, not {item!r}.")
    name = type(estimator).__name__
    if name in registry.names(kind):
        name = f"{name}_{len(registry.names(kind))}"
    _register(estimator, name, registry, kind)
    return name


def _register(estimator: Any, name: str, registry: Registry, kind: str) -> None:
    """An estimator of a plugin's own class is treated as that plugin describes; any other, with care."""
    describe = _as_learner if kind == "learner" else _as_stage
    registry.add([describe(estimator, name, registry)], "the caller")


def _as_learner(estimator: Any, name: str, registry: Registry) -> Learner:
    known = map(registry.learner, registry.names("learner"))
    like = next((each for each in known if _builds(estimator, each.classifier, each.regressor)), Learner(name))
    has_tags = hasattr(estimator, "__sklearn_tags__")
    return Learner(
        name,
        classifier=None if has_tags and is_regressor(estimator) else Clones(estimator),
        regressor=None if has_tags and is_classifier(estimator) else Clones(estimator),
        form=like.form,
        out_of_bag=like.out_of_bag,
        keeps_monotone=like.keeps_monotone,
        cost=_cost_of(estimator, like),
    )


def _as_stage(estimator: Any, name: str, registry: Registry) -> Stage:
    # A transformer that ignores y loses only time by being treated as supervised; the reverse would leak.
    unknown = Stage(name, transformer=Clones(estimator), supervised=True)
    known = map(registry.stage, registry.names("stage"))
    like = next((each for each in known if _builds(estimator, each.transformer)), unknown)
    return Stage(
        name,
        transformer=Clones(estimator),
        form=like.form,
        supervised=is_supervised(like, estimator.get_params()),
        replaces_input=like.replaces_input,
        needs_every_column=like.needs_every_column,
        keeps_monotone=like.keeps_monotone,
        cost=_cost_of(estimator, like),
    )


def _builds(estimator: Any, *builders: Builder | None) -> bool:
    """Whether any of the builders is the estimator's class, or names it."""
    own = type(estimator)
    return own in builders or f"{own.__module__}:{own.__qualname__}" in builders


def _cost_of(estimator: Any, like: Learner | Stage) -> Any:
    if (cost := like.cost) is None:
        return None

    def with_its_parameters(problem: Problem, _: Params) -> float:
        return cost(problem, estimator.get_params())

    return with_its_parameters
