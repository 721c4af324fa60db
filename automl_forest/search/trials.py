"""The Optuna study: proposes members, and learns from what each added to the ensemble."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from automl_forest.recipe import Member, digest
from automl_forest.search.menu import Menu
from automl_forest.specs import Component, Params


class Trials:
    """A trial is one member: its learner, parameters, stages and layer. Its value is its gain in percent."""

    def __init__(self, menu: Menu, seed: int, earlier: list[FrozenTrial]) -> None:
        self._menu = menu
        combinations = ["+".join(name for name in each.stages if name in menu.stages) for each in menu.portfolio()]
        self._choices = {
            "learner": CategoricalDistribution(menu.learners),
            "stages": CategoricalDistribution(list(dict.fromkeys(["", *combinations, *menu.stages]))),
        }
        self.name = f"members-{digest([each.choices for each in self._choices.values()])[:6]}"
        """Optuna cannot change a study's choices, so a run that resumes with other plugins stores a new one."""
        # Most parameters belong to one learner, so each is modelled on the trials that have it.
        sampler = optuna.samplers.TPESampler(n_startup_trials=5, multivariate=False, seed=seed + len(earlier))
        with quiet():
            self.study = optuna.create_study(study_name=self.name, direction="maximize", sampler=sampler)
        self._space = cache(self._distributions)
        for trial in earlier:
            self.remember(trial.user_attrs["row"], trial.value)

    def ask(self) -> optuna.Trial:
        """A trial that has chosen its learner and its stages."""
        return self.study.ask(dict(self._choices))

    def member(self, trial: optuna.Trial) -> Member:
        """Draw the parameters. This runs the plugins' spaces, which may raise."""
        registry, learner = self._menu.registry, trial.params["learner"]
        names = filter(None, trial.params["stages"].split("+"))
        stages = {name: _draw(registry.stage(name), trial) for name in names}
        return self._menu.member(learner, _draw(registry.learner(learner), trial), stages)

    def reject(self, trial: optuna.Trial) -> None:
        """For a proposal that is not run: too dear, or tried before."""
        self.study.tell(trial, state=TrialState.PRUNED)

    def withdraw(self, trial: optuna.Trial) -> None:
        """For a proposal that only comes too early. The sampler ignores failed trials, and would shun pruned ones."""
        self.study.tell(trial, state=TrialState.FAIL)

    def tell(self, trial: optuna.Trial | None, row: dict[str, Any], gain: float | None) -> FrozenTrial:
        if trial is None:
            return self.remember(row, gain)
        trial.set_user_attr("row", row)
        with quiet():
            return self.study.tell(trial, gain, TrialState.PRUNED if gain is None else TrialState.COMPLETE)

    def remember(self, row: dict[str, Any], gain: float | None) -> FrozenTrial:
        """Enter a member that this study did not draw, with those of its parameters that lie in its space."""
        known = row["learner"] in self._menu.learners
        space = self._choices | (self._space(row["learner"]) if known else {})
        values = {f"{row['learner']}.{name}": value for name, value in row["params"].items()}
        values |= {
            "learner": row["learner"],
            "stages": "+".join(name for name in row["stages"] if name in self._menu.stages),
        }
        params = {name: values[name] for name in space if name in values and _holds(space[name], values[name])}
        trial = optuna.trial.create_trial(
            state=TrialState.PRUNED if gain is None else TrialState.COMPLETE,
            value=gain,
            params=params,
            distributions={name: space[name] for name in params},
            user_attrs={"row": row},
        )
        self.study.add_trial(trial)
        return trial

    def _distributions(self, learner: str) -> dict[str, BaseDistribution]:
        with quiet():
            trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
        with suppress(Exception):  # A broken space is reported when a trial draws from it.
            _draw(self._menu.registry.learner(learner), trial)
        return trial.distributions


class _Scoped:
    """A trial that puts a component's name before each parameter's, so that spaces cannot clash."""

    def __init__(self, trial: optuna.Trial, scope: str) -> None:
        self._trial, self._scope = trial, scope

    def __getattr__(self, attribute: str) -> Callable[..., Any]:
        method = getattr(self._trial, attribute)
        if not attribute.startswith("suggest_"):
            return method
        return lambda name, *arguments, **options: method(f"{self._scope}.{name}", *arguments, **options)


def _draw(component: Component, trial: optuna.Trial) -> Params:
    return component.space(_Scoped(trial, component.name))  # type: ignore[arg-type]


def _holds(distribution: BaseDistribution, value: Any) -> bool:
    try:
        optuna.trial.create_trial(value=0, params={"it": value}, distributions={"it": distribution})
    except (TypeError, ValueError):
        return False
    return True


@contextmanager
def quiet() -> Iterator[None]:
    """Optuna logs every step by default. The user's own setting is put back afterwards."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(before, logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
