"""The Optuna study: proposes members, and learns from what each added to the ensemble."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import cycle
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from automl_forest.contract.recipe import Member, digest
from automl_forest.contract.specs import Component, Params
from automl_forest.search.menu import Menu

CHANGES = {"parameters": 0.6, "stage": 0.25, "learner": 0.15}
"""What a trial changes in its parent, and how often."""
REDRAWN_SHARE = 0.35
"""A change of parameters draws one of them anew, and this share of the others."""


class Trials:
    """A trial is one member: its learner, parameters, stages and layer. Its value is its gain in percent.

    A search has time for dozens of trials, and so few, drawn from the whole space, seldom reach the starting
    configurations. So each takes most of its choices from a parent that has proved useful.
    """

    def __init__(self, menu: Menu, seed: int, earlier: list[FrozenTrial]) -> None:
        self._menu = menu
        self._choices: dict[str, BaseDistribution] = {"learner": CategoricalDistribution(menu.learners)}
        self._choices |= {_switch(name): CategoricalDistribution([False, True]) for name in menu.stages}
        self.name = f"members-{digest(self._choices)[:6]}"
        """Optuna cannot change a study's choices, so a run that resumes with other plugins stores a new one."""
        self._rng = np.random.default_rng([seed, len(earlier)])
        self._stages_in_turn = cycle(self._rng.permutation(menu.stages))
        # Most parameters belong to one learner, so each is modelled on the trials that have it.
        self._sampler = _Heir(n_startup_trials=5, multivariate=False, seed=seed + len(earlier))
        with quiet():
            self.study = optuna.create_study(study_name=self.name, direction="maximize", sampler=self._sampler)
        for trial in earlier:
            self.remember(trial.user_attrs["row"], trial.value)

    def ask(self, parents: Sequence[tuple[float, Member]], change: str | None = None) -> tuple[optuna.Trial, Member]:
        """A trial that has chosen its learner and its stages, and its parent, drawn by weight."""
        weights = np.array([weight for weight, _ in parents])
        parent = parents[self._rng.choice(len(parents), p=weights / weights.sum())][1]
        kept, _, _ = self._replay(parent.learner, parent.params, parent.stages)
        own = [name for name in kept if name not in self._choices]
        change = change or str(self._rng.choice(list(CHANGES), p=list(CHANGES.values())))
        if change == "stage" and self._menu.stages:
            kept[_switch(next(self._stages_in_turn))] ^= True
        else:
            n_redrawn = 1 + self._rng.binomial(max(0, len(own) - 1), REDRAWN_SHARE)
            for name in ["learner", *own] if change == "learner" else self._rng.permutation(own)[:n_redrawn]:
                del kept[name]
        self._sampler.kept = kept
        trial = self.study.ask(dict(self._choices))
        trial.set_user_attr("parent", parent.key_at(0))
        return trial, parent

    def member(self, trial: optuna.Trial, parent: Member) -> Member:
        """Draw the parameters of the latest trial. This runs the plugins' spaces, which may raise."""
        registry, learner = self._menu.registry, trial.params["learner"]
        stages = {
            # A stage that keeps its parameters need not be fitted again.
            name: parent.stages[name] if name in parent.stages else _draw(registry.stage(name), trial)
            for name in dict.fromkeys([*parent.stages, *self._menu.stages])
            if trial.params.get(_switch(name))
        }
        _, _, unsearched = self._replay(learner, parent.params if learner == parent.learner else {}, ())
        return self._menu.member(learner, {**unsearched, **_draw(registry.learner(learner), trial)}, stages)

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
        params, distributions, _ = self._replay(row["learner"], row["params"], row["stages"])
        trial = optuna.trial.create_trial(
            state=TrialState.PRUNED if gain is None else TrialState.COMPLETE,
            value=gain,
            params=params,
            distributions=distributions,
            user_attrs={"row": row},
        )
        self.study.add_trial(trial)
        return trial

    def _replay(
        self, learner: str, params: Params, stages: Collection[str]
    ) -> tuple[dict[str, Any], dict[str, BaseDistribution], Params]:
        """A member's choices in the study's terms, their distributions, and its parameters that no space sets."""
        sampler = _Heir(seed=0)
        sampler.kept = {"learner": learner} | {_switch(name): name in stages for name in self._menu.stages}
        sampler.kept |= {f"{learner}.{name}": value for name, value in params.items()}
        with quiet():
            trial = optuna.create_study(sampler=sampler).ask(dict(self._choices))
        drawn: Params = {}
        with suppress(Exception):  # A broken space is reported when a trial draws from it.
            drawn = _draw(self._menu.registry.learner(learner), trial)
        own = {name: value for name, value in trial.params.items() if sampler.keeps(name, trial.distributions[name])}
        unsearched = {name: value for name, value in params.items() if name not in drawn}
        return own, {name: trial.distributions[name] for name in own}, unsearched


class _Heir(optuna.samplers.TPESampler):
    """Samples only what is not kept. Unlike an enqueued value, a kept one gives way where a range has moved."""

    kept: Params

    def keeps(self, name: str, distribution: BaseDistribution) -> bool:
        return name in self.kept and _holds(distribution, self.kept[name])

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        if self.keeps(param_name, param_distribution):
            return self.kept[param_name]
        return super().sample_independent(study, trial, param_name, param_distribution)


class _Scoped:
    """A trial that puts a component's name before each parameter's, so that spaces cannot clash."""

    def __init__(self, trial: optuna.Trial, scope: str) -> None:
        self._trial, self._scope = trial, scope

    def __getattr__(self, attribute: str) -> Callable[..., Any]:
        method = getattr(self._trial, attribute)
        if not attribute.startswith("suggest_"):
            return method
        return lambda name, *arguments, **options: method(f"{self._scope}.{name}", *arguments, **options)


def _switch(stage: str) -> str:
    return f"with_{stage}"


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
