"""What holds for any table. test_forests.py runs this file once more, with bounds checking on."""

import pickle
from typing import NamedTuple

import numba
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from automl_forest_plugins import forests
from automl_forest_plugins.forests.binning import Binner
from automl_forest_plugins.forests.predicting import find_leaves

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
ODD_VALUES = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-45, 0, 1, np.nextafter(np.float32(1), np.float32(2))]


class Case(NamedTuple):
    forest: object
    X: np.ndarray
    unseen: np.ndarray
    y: np.ndarray
    vectors: np.ndarray
    weights: np.ndarray
    categorical: np.ndarray

    def fit(self, **params):
        return self.forest.set_params(**params).fit(self.X, self.y, self.weights, self.categorical)


@st.composite
def cases(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows = draw(st.sampled_from([1, 2, 3, 9, 70, 300, 1200]))
    makers = {
        "constant": np.ones,
        "empty": lambda size: np.full(size, np.nan),
        "few": lambda size: random.integers(0, 4, size),
        "many": lambda size: random.normal(size=size),
        "gaps": lambda size: np.where(random.random(size) < 0.3, np.nan, random.normal(size=size)),
        "odd": lambda size: random.choice(ODD_VALUES, size),
        "category": lambda size: random.choice([0, 1, 2, -5, 70_000, np.nan], size),
        "wide category": lambda size: random.integers(0, 330, size),
    }
    kinds = draw(st.lists(st.sampled_from(list(makers)), min_size=1, max_size=5))
    table = np.column_stack([makers[kind](n_rows + 20) for kind in kinds]).astype(np.float32)
    table[-1] = np.nan
    task, width = draw(st.sampled_from(["Classifier", "Regressor"])), draw(st.sampled_from([1, 2, 3, 70]))
    if task == "Classifier":
        y = np.unique(random.integers(0, min(width, 1 + n_rows // 3), n_rows), return_inverse=True)[1]
        vectors = np.eye(y.max() + 1)[y]
    else:
        y = vectors = random.normal(size=(n_rows, width)).round(draw(st.sampled_from([0, 6])))
    weights = random.choice(draw(st.sampled_from([[1], [0, 1, 2], [1e-12, 0.3, 1e6]])), n_rows)
    weights[0] = 1
    forest = getattr(forests, draw(st.sampled_from(["RandomForest", "ExtraTrees"])) + task)(
        n_estimators=3,
        max_features=draw(st.sampled_from([1, "sqrt", None])),
        max_depth=draw(st.sampled_from([None, 1, 4])),
        min_samples_leaf=draw(st.sampled_from([1, 2, 7])),
        bootstrap=draw(st.booleans()),
        random_state=draw(st.integers(0, 99)),
    )
    categorical = np.array(["category" in kind for kind in kinds])
    return Case(forest, table[:n_rows], table[n_rows:], y, vectors, weights, categorical)


def values(forest, X):
    return getattr(forest, "predict_proba", forest.predict)(X)


def walk(structure, tree, row):
    """The leaf of a row and its depth, from the real-valued thresholds."""
    node, depth = structure.roots[tree], 0
    while (feature := structure.feature[node]) >= 0:
        value = row[feature]
        if feature in structure.codes:
            matches = np.flatnonzero(structure.codes[feature] == value)
            value = structure.ranks[feature][tree, matches[0] if len(matches) else -1]
        left = structure.missing_left[node] if np.isnan(value) else value <= structure.threshold[node]
        node, depth = node + 1 if left else structure.right[node], depth + 1
    return node - structure.roots[tree], depth


@quick
@given(cases())
def test_leaves_hold_enough_rows_and_their_weighted_mean(case):
    forest, counted = case.fit(bootstrap=False), case.weights > 0
    X, weights = case.X[counted], case.weights[counted]
    expected = 0
    for leaves in forest.apply(X).T:
        together = leaves[:, None] == np.unique(leaves)
        assert together.sum(axis=0).min() >= min(forest.min_samples_leaf, len(X))
        shares = together * weights[:, None] / (weights @ together)
        expected += together @ (shares.T @ case.vectors[counted]) / forest.n_estimators
    np.testing.assert_allclose(values(forest, X), expected, atol=1e-5)


@quick
@given(cases())
def test_without_limits_a_leaf_is_pure_or_its_rows_are_alike(case):
    case = case._replace(weights=None, categorical=None)
    forest = case.fit(bootstrap=False, max_depth=None, min_samples_leaf=1)
    bins = forest.forest_.binner.transform(case.X).bins.T
    _, first, leaf = np.unique(forest.apply(case.X)[:, 0], return_index=True, return_inverse=True)
    mixed = leaf[(case.vectors != case.vectors[first[leaf]]).any(axis=1)]
    varied = leaf[(bins != bins[first[leaf]]).any(axis=1)]
    assert not set(mixed) & set(varied)


@quick
@given(cases())
def test_the_structure_leads_to_the_same_leaves_within_the_depth_limit(case):
    forest, X = case.fit(), np.vstack([case.X[:20], case.unseen])
    structure = forest.structure()
    leaves, depths = np.array([[walk(structure, tree, row) for row in X] for tree in range(3)]).T
    np.testing.assert_array_equal(forest.apply(X), leaves)
    assert depths.max() <= (forest.max_depth or len(case.X))


@quick
@given(cases())
def test_a_row_scores_the_same_alone_and_after_saving(case):
    forest = case.fit()
    together = values(forest, case.unseen)
    assert np.isfinite(together).all()
    for n_parts in (len(case.unseen), len(case.unseen) // 3):
        parts = np.array_split(case.unseen, n_parts)
        np.testing.assert_array_equal(np.vstack([values(forest, part) for part in parts]), together)
    np.testing.assert_array_equal(values(pickle.loads(pickle.dumps(forest)), case.unseen), together)


@pytest.mark.filterwarnings("ignore")
@quick
@given(cases())
def test_a_rows_target_has_no_say_in_its_out_of_bag_value(case):
    def out_of_bag(y):
        forest = case._replace(y=y).fit(bootstrap=True, oob_score=True, n_estimators=40)
        return forest.oob_decision_function_[-1]

    assume(case.y.ndim == 1 and (case.y == case.y[-1]).sum() > 1 and len(case.y) > 3)
    other = np.append(case.y[:-1], (case.y[-1] + 1) % (case.y.max() + 1))
    np.testing.assert_array_equal(out_of_bag(case.y), out_of_bag(other))


@quick
@given(st.lists(st.floats(width=32, allow_nan=False), min_size=1, max_size=255))
def test_few_values_each_get_a_bin(numbers):
    X = np.array(numbers, np.float32)[:, None]
    bins = Binner(X, np.zeros(1, bool), 1).transform(X).bins[0]
    np.testing.assert_array_equal(bins, np.unique(X[:, 0], return_inverse=True)[1])


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="Checks that bounds checking reaches the kernels.")
def test_a_stray_index_is_caught():
    X = np.eye(4, dtype=np.float32)
    forest = forests.UnsupervisedForest(2).fit(X).forest_
    with pytest.raises(IndexError):
        too_few_rows = np.empty((3, 2), np.int32)
        find_leaves(forest.trees, forest.binner.transform(X), np.empty((4, 4), np.uint32), too_few_rows)
