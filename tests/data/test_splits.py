import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from automl_forest.contract.errors import AutoForestError
from automl_forest.data.splits import plan_splits

rows = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=8, max_size=80).map(np.array)


@settings(derandomize=True, deadline=None)
@given(rows, st.integers(2, 6))
def test_folds_cover_each_row_once_and_spread_the_classes(table, k):
    y = table[:, 0]
    folds = plan_splits(k, 5, None, y, None, 0).folds
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(len(y)))
    assert np.ptp([np.bincount(y[fold.held_out], minlength=4) for fold in folds], axis=0).max() <= 1


@settings(derandomize=True, deadline=None)
@given(rows.filter(lambda table: len(set(table[:, 1])) > 1))
def test_groups_stay_whole_in_outer_and_inner_folds(table):
    y, groups = table.T
    plan = plan_splits(None, 3, None, y, groups, 0)
    for train, held_out in plan.folds:
        assert not set(groups[train]) & set(groups[held_out])
        for inner in plan.split(3, train):
            assert not set(groups[train][inner.train]) & set(groups[train][inner.held_out])


@pytest.mark.parametrize("groups", [None, np.arange(60) // 4, np.arange(60) // 8 + np.arange(60) % 2])
def test_time_order_never_trains_on_the_future(groups):
    plan = plan_splits("time", 4, None, np.arange(60) % 2, groups, 0)
    assert plan.folds and not plan.allows_bags
    for train, held_out in plan.folds:
        assert train.max() < held_out.min()
        assert groups is None or not set(groups[train]) & set(groups[held_out])


@pytest.mark.parametrize(("cv", "message"), [(1, "at least 2"), ([([0, 1], [1, 2])], "none in both")])
def test_bad_plans_are_refused(cv, message):
    with pytest.raises(AutoForestError, match=message):
        plan_splits(cv, 5, np.zeros((6, 1)), np.arange(6) % 2, None, 0)
