"""Policy: how long a start trains."""

from dataclasses import replace

from automl_forest.contract.recipe import Member
from automl_forest.contract.registry import Registry
from automl_forest.contract.specs import Problem
from automl_forest.search.costs import claim_of_learner
from automl_forest.search.settings import SearchSettings
from automl_forest.training.resizing import resized


def sized_to_time(member: Member, registry: Registry, problem: Problem, settings: SearchSettings) -> Member:
    """Shortened as far as it takes to finish in a fit's share of the time, or lengthened if there is plenty."""
    if problem.seconds is None:
        return member
    room = problem.seconds / claim_of_learner(member, registry, replace(problem, seconds=None), settings)
    lengthening = min(max(room / settings.ample_time, 1.0), settings.most_lengthening)
    return resized(member, registry, problem, min(room, lengthening))
