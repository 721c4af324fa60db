"""Optuna's trials: each varies a member that has proved useful, or gives more of it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from itertools import cycle
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from automl_forest.contract.recipe import Member
from automl_forest.contract.specs import Component, Params, Problem
from automl_forest.search.records import Choices, Proposal, Record
from automl_forest.search.settings import SearchSettings
from automl_forest.search.space import SearchSpace
from automl_forest.search.study import as_trial, new_study
from automl_forest.training.resizing import resized


class Move(Enum):
    """How a trial differs from its parent."""

    PARAMETERS = "parameters"
    STAGE = "stage"
    LEARNER = "learner"
    LAYER = "layer"
    LONGER = "longer"
    SEED = "seed"


@dataclass(frozen=True)
class Parent:
    """A member that trials may vary."""

    member: Member
    depth: int = 0
    share: float = 0.0
    """Of the best blend."""
    weight: float = 1.0
    """How often it is drawn."""


@dataclass(frozen=True)
class _Inheritance:
    """What a member hands down to the trials that vary it."""

    choices: Choices
    unsearched: Params
    """Its parameters that its learner's space does not set."""


class Trials:
    """A trial is one member, made from a parent by one move. Optuna chooses the move, and what it draws anew.

    A search has time for dozens of trials, and so few, drawn from the whole space, seldom reach the starting
    configurations. So each takes most of its choices from its parent.
    """

    def __init__(self, space: SearchSpace, problem: Problem, settings: SearchSettings, seed: int) -> None:
        self._space, self._problem, self._settings = space, problem, settings
        self._structure = {"learner": CategoricalDistribution(space.learners)}
        self._structure |= {_switch(name): CategoricalDistribution([False, True]) for name in space.stages}
        self._rng = np.random.default_rng(seed)
        self._stages_in_turn = cycle(self._rng.permutation(space.stages).tolist())
        self._sampler = self._new_sampler(seed)
        self._study = new_study(self._sampler)
        self._n_records_heard = self._n_in_study = 0
        self._replaying_sampler = self._new_sampler(0)
        self._replays = new_study(self._replaying_sampler)
        self._inheritances: dict[str, _Inheritance] = {}

    def propose(self, records: Sequence[Record], parents: Sequence[Parent], n_layers: int, explores: bool) -> Proposal:
        """A variation of one of the parents, which are drawn by weight. One that explores ignores the results."""
        self._catch_up(records)
        weights = np.array([parent.weight for parent in parents])
        parent = parents[self._rng.choice(len(parents), p=weights / weights.sum())]
        self._sampler.inherited, self._sampler.explores = {}, explores
        self._sampler.moves = self._moves_for(parent, n_layers)
        trial = self._study.ask()
        move = Move(trial.suggest_categorical("move", [each.value for each in Move]))
        depth = parent.depth + 1 if move is Move.LAYER else parent.depth
        if same := self._same_choices(parent.member, move):
            self._withdraw(trial)
            own = self.choices_of(same)
            choices = Choices(own.params | trial.params, own.distributions | trial.distributions)
            return Proposal(same, depth, parent.member, choices, is_drawn=False)
        self._sampler.inherited = self._inherited_from(parent.member, move)
        return self._draw(trial, parent.member, depth)

    def propose_learner(self, name: str) -> Proposal:
        """A plain member of this learner, with parameters from its whole space."""
        self._sampler.inherited = {"learner": name} | {_switch(stage): False for stage in self._space.stages}
        return self._draw(self._study.ask(), Member(name), depth=0)

    def reseed(self, seed: int) -> None:
        """For a resumed search, which would otherwise draw again what the first call drew."""
        self._rng = np.random.default_rng(seed)
        self._sampler = self._study.sampler = self._new_sampler(seed)

    def choices_of(self, member: Member) -> Choices:
        """For a member that no trial drew: those of its parameters that lie in its space."""
        return self._inheritance(member).choices

    def _moves_for(self, parent: Parent, n_layers: int) -> list[Move]:
        member, space = parent.member, self._space
        # Steps or trees depend on chance. Any other learner might only repeat itself under a new seed.
        trains_in_parts = space.registry.learner(member.learner).resize is not None
        is_possible = {
            Move.PARAMETERS: True,
            Move.STAGE: bool(space.stages),
            Move.LEARNER: len(space.learners) > 1,
            Move.LAYER: parent.depth + 1 < n_layers,
            Move.LONGER: self._same_choices(member, Move.LONGER) != member,
            Move.SEED: trains_in_parts and parent.share >= self._settings.reseeded_share,
        }
        return [move for move in Move if is_possible[move]]

    def _same_choices(self, parent: Member, move: Move) -> Member | None:
        """The member, if the move draws nothing."""
        if move is Move.LONGER:
            return resized(parent, self._space.registry, self._problem, self._settings.lengthening)
        if move is Move.SEED:
            return replace(parent, seed=parent.seed + 1)
        if move is Move.LAYER:  # There the meta-features take the place of its own stages.
            return self._space.member(parent.learner, parent.params, {})
        return None

    def _draw(self, trial: optuna.Trial, parent: Member, depth: int) -> Proposal:
        for name, distribution in self._structure.items():
            trial.suggest_categorical(name, distribution.choices)
        try:
            member, error = self._member(trial, parent), None
        except Exception as raised:  # A plugin's space is broken.
            member, error = Member(trial.params["learner"], seed=int(self._rng.integers(2**31))), raised
        self._withdraw(trial)
        return Proposal(member, depth, parent, Choices(trial.params, trial.distributions), error, is_drawn=True)

    def _withdraw(self, trial: optuna.Trial) -> None:
        """The sampler ignores failed trials. It hears of this one again if it is run, and never if it is refused."""
        self._study.tell(trial, state=TrialState.FAIL)
        self._n_in_study += 1

    def _new_sampler(self, seed: int) -> "_InheritingSampler":
        # Most parameters belong to one learner, so each is modelled on the trials that have it.
        return _InheritingSampler(seed, n_startup_trials=self._settings.random_trials, multivariate=False)

    def _catch_up(self, records: Sequence[Record]) -> None:
        """Tell the sampler the new results. When it holds too many, it starts again from the best and the latest."""
        memory, new = self._settings.sampler_memory, records[self._n_records_heard :]
        if self._n_in_study + len(new) > 2 * memory:
            n_best = memory // 4
            n_earlier = max(0, len(records) - (memory - n_best))
            earlier, latest = records[:n_earlier], records[n_earlier:]
            finished = [record for record in earlier if record.worth is not None]
            new = [*sorted(finished, key=lambda record: -(record.worth or 0))[:n_best], *latest]
            self._study, self._n_in_study = new_study(self._sampler), 0
        self._study.add_trials([as_trial(record, record.worth) for record in new])
        self._n_records_heard, self._n_in_study = len(records), self._n_in_study + len(new)

    def _inherited_from(self, parent: Member, move: Move) -> dict[str, Any]:
        """The parent's choices, less those that this move changes."""
        choices = self._inheritance(parent).choices.params
        parameters = [name for name in choices if name not in self._structure]
        if move is Move.STAGE:
            switch = _switch(next(self._stages_in_turn))
            return choices | {switch: not choices[switch]}
        if move is Move.LEARNER:
            redrawn = ["learner", *parameters]
        else:
            n_redrawn = 1 + self._rng.binomial(max(0, len(parameters) - 1), self._settings.redrawn_share)
            redrawn = self._rng.permutation(parameters)[:n_redrawn].tolist()
        return {name: value for name, value in choices.items() if name not in redrawn}

    def _member(self, trial: optuna.Trial, parent: Member) -> Member:
        registry, drawn = self._space.registry, trial.params
        stages = {}
        for name in dict.fromkeys([*parent.stages, *self._space.stages]):
            if drawn.get(_switch(name)):
                # A stage that keeps its parameters need not be fitted again.
                stages[name] = parent.stages[name] if name in parent.stages else draw(registry.stage(name), trial)
        learner = drawn["learner"]
        unsearched = self._inheritance(parent).unsearched if learner == parent.learner else {}
        return self._space.member(learner, {**unsearched, **draw(registry.learner(learner), trial)}, stages)

    def _inheritance(self, member: Member) -> _Inheritance:
        """Found by running the learner's space with the member's own values."""
        key = member.key_at(0)
        if key not in self._inheritances:
            sampler = self._replaying_sampler
            sampler.inherited = {"learner": member.learner}
            sampler.inherited |= {_switch(name): name in member.stages for name in self._space.stages}
            sampler.inherited |= {f"{member.learner}.{name}": value for name, value in member.params.items()}
            trial, searched = self._replays.ask(dict(self._structure)), {}
            with suppress(Exception):  # A broken space is reported when a trial draws from it.
                searched = dict(draw(self._space.registry.learner(member.learner), trial))
            kept = {name: each for name, each in trial.distributions.items() if sampler.inherits(name, each)}
            params = {name: value for name, value in trial.params.items() if name in kept}
            unsearched = {name: value for name, value in member.params.items() if name not in searched}
            self._inheritances[key] = _Inheritance(Choices(params, kept), unsearched)
        return self._inheritances[key]


class _InheritingSampler(optuna.samplers.TPESampler):
    """Samples only what is not inherited. Unlike an enqueued value, an inherited one gives way if a range has moved."""

    def __init__(self, seed: int, **options: Any) -> None:
        super().__init__(seed=seed, **options)
        self.inherited: dict[str, Any] = {}
        self.explores = False
        self.moves: list[Move] = []
        """Those that the parent allows."""
        self._moves_by_chance = np.random.default_rng(seed)
        self._by_chance = optuna.samplers.RandomSampler(seed)

    def inherits(self, name: str, distribution: BaseDistribution) -> bool:
        return name in self.inherited and _holds(distribution, self.inherited[name])

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        if self.inherits(param_name, param_distribution):
            return self.inherited[param_name]
        sample = self._by_chance.sample_independent if self.explores else super().sample_independent
        value = sample(study, trial, param_name, param_distribution)
        if param_name == "move" and Move(value) not in self.moves:
            return self.moves[self._moves_by_chance.integers(len(self.moves))].value
        return value


class _Scoped:
    """A trial that puts a component's name before each parameter's, so that spaces cannot clash."""

    def __init__(self, trial: optuna.Trial, scope: str) -> None:
        self._trial, self._scope = trial, scope

    def __getattr__(self, attribute: str) -> Callable[..., Any]:
        method = getattr(self._trial, attribute)
        if not attribute.startswith("suggest_"):
            return method
        return lambda name, *arguments, **options: method(f"{self._scope}.{name}", *arguments, **options)


def draw(component: Component, trial: optuna.Trial) -> Params:
    return component.space(_Scoped(trial, component.name))  # type: ignore[arg-type]


def _switch(stage: str) -> str:
    return f"with_{stage}"


def _holds(distribution: BaseDistribution, value: Any) -> bool:
    try:
        optuna.trial.create_trial(value=0, params={"it": value}, distributions={"it": distribution})
    except (TypeError, ValueError):
        return False
    return True
