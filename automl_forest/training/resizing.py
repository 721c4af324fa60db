"""Makes a member train for longer, or for less long."""

from contextlib import AbstractContextManager, suppress
from dataclasses import replace

from automl_forest.contract.recipe import Member
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Problem


def ignoring_odd_parameters() -> AbstractContextManager[None]:
    """For a plugin's sums on the user's parameters, which may be anything, such as None. The fit will judge them."""
    return suppress(TypeError, ArithmeticError)


def resized(member: Member, registry: Registry, problem: Problem, factor: float) -> Member:
    """To take that many times as long, if its learner knows how."""
    resize = registry.learner(member.learner).resize
    with ignoring_odd_parameters():
        if resize and factor != 1:
            return replace(member, params=dict(resize(problem, member.params, factor)))
    return member
