"""Blends recorded configurations as a search would."""

from automl_forest.contract.recipe import Member
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.predictor import FittedMember
from automl_forest.ensemble.stack import Stack


def blend(table, recorded):
    """The stack of these configurations, and its prediction of the test rows."""
    candidates = [
        Candidate(Member("recorded", seed=at), 0, FittedMember([], None), each.oof, each.seconds, [])
        for at, each in enumerate(recorded)
    ]
    stack = Stack.blend(candidates, table.prepared.data, table.prepared.scorer, corrects=True)
    return stack, stack.model().layers[0].blend(dict(enumerate(each.test for each in recorded)), below=None)
