import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn import datasets, ensemble, tree
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from automl_forest.contract.specs import Problem, build
from automl_forest_plugins import forests
from automl_forest_plugins.forests import plugin

SUPERVISED = [
    getattr(forests, kind + task)
    for kind in ["RandomForest", "ExtraTrees", "CompletelyRandomForest"]
    for task in ["Classifier", "Regressor"]
]
ONE_FULL_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}


@pytest.fixture
def random():
    return np.random.default_rng(0)


@parametrize_with_checks(
    [forest(10) for forest in [*SUPERVISED, forests.UnsupervisedForest]],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows change the bags and the bins.",
        "check_class_weight_classifiers": "No weight outvotes a pure leaf; see the test below.",
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("min_samples_leaf", [1, 40])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("target", ["two classes", "five classes", "one output", "three outputs"])
def test_a_tree_is_scikit_learns_tree(random, target, gaps, min_samples_leaf):
    X = random.integers(0, 50, (1500, 4)).astype(np.float32)
    signal = X @ random.normal(size=(4, 3)) + random.normal(0, 10, (1500, 3))
    X[random.random(X.shape) < 0.1 * gaps] = np.nan
    weights = random.uniform(0.1, 3, 1500)
    limits = {"max_depth": 3, "min_samples_leaf": min_samples_leaf}
    if "classes" in target:
        y = pd.qcut(signal[:, 0], 2 if target == "two classes" else 5, labels=False)
        ours, theirs, method = forests.RandomForestClassifier, tree.DecisionTreeClassifier, "predict_proba"
    else:
        y = signal[:, 0] if target == "one output" else signal
        ours, theirs, method = forests.RandomForestRegressor, tree.DecisionTreeRegressor, "predict"
    ours = ours(**ONE_FULL_TREE, **limits).fit(X, y, weights)
    theirs = theirs(random_state=0, **limits).fit(X, y, weights)
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-4)


@pytest.mark.parametrize(
    "name", ["RandomForestClassifier", "ExtraTreesClassifier", "RandomForestRegressor", "ExtraTreesRegressor"]
)
def test_forests_score_like_scikit_learns(name):
    if "Classifier" in name:
        X, y = datasets.load_digits(return_X_y=True)
    else:
        X, y = datasets.make_friedman1(1800, noise=1, random_state=0)
    ours, theirs = (
        getattr(library, name)(60, bootstrap=True, oob_score=True, random_state=0).fit(X[::2], y[::2])
        for library in (forests, ensemble)
    )
    assert ours.score(X[1::2], y[1::2]) == pytest.approx(theirs.score(X[1::2], y[1::2]), abs=0.015)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.02)
    assert np.corrcoef(ours.feature_importances_, theirs.feature_importances_)[0, 1] > 0.9


def test_class_weights_are_sample_weights():
    X, y = datasets.load_wine(return_X_y=True)
    forest = forests.RandomForestClassifier(10, max_depth=2, random_state=0)
    plain = forest.fit(X, y).predict_proba(X)
    by_row = forest.fit(X, y, np.where(y == 1, 9, 1)).predict_proba(X)
    by_class = forest.set_params(class_weight={1: 9}).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(by_class, by_row)
    assert by_class[:, 1].mean() > plain[:, 1].mean()


def test_one_split_parts_any_set_of_categories(random):
    X = random.integers(0, 8, (2000, 1)) * 1000
    y = np.isin(X[:, 0], [0, 3000, 4000, 7000])
    stump = forests.RandomForestClassifier(**ONE_FULL_TREE, max_depth=1)
    assert stump.fit(X, y, categorical=[0]).score(X, y) == 1
    assert stump.fit(X, y).score(X, y) < 0.8


def test_thousands_of_categories_are_learnt(random):
    X = random.integers(0, 3000, (40_000, 1))
    y = random.normal(size=3000)[X[:, 0]] + random.normal(0, 0.3, len(X))
    forest = forests.RandomForestRegressor(20, random_state=0).fit(X[5000:], y[5000:], categorical=[True])
    assert forest.score(X[:5000], y[:5000]) > 0.75
    unseen, gap = forest.predict([[99_999], [np.nan]])
    assert unseen == gap == pytest.approx(y.mean(), abs=0.5)


def test_categories_do_not_leak_labels_out_of_bag(random):
    X, y = random.integers(0, [200, 600], (3000, 2)), random.integers(0, 2, 3000)
    forest = forests.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y, categorical=[0, 1])
    assert forest.score(X, y) > 0.9
    assert roc_auc_score(y, forest.oob_decision_function_[:, 1]) == pytest.approx(0.5, abs=0.04)


def test_bags_keep_groups_whole(random):
    groups = np.arange(300).repeat(6)
    X = random.normal(size=(300, 5))[groups] + random.normal(0, 0.01, (1800, 5))
    y = random.normal(size=300)[groups]
    forest = forests.RandomForestRegressor(40, oob_score=True, random_state=0)
    assert forest.fit(X, y).oob_score_ > 0.9
    assert forest.fit(X, y, groups=groups.astype(str)).oob_score_ < 0.05


def test_rows_that_no_tree_left_out_get_the_mean():
    forest = forests.RandomForestRegressor(5, oob_score=True)
    with pytest.warns(UserWarning, match="4 rows were in the bag of every tree"):
        forest.fit(np.eye(4), [1, 2, 3, 6], groups=np.zeros(4))
    np.testing.assert_allclose(forest.oob_prediction_, 3, rtol=1e-6)


def test_a_gap_first_seen_at_prediction_counts_as_the_median():
    X = np.arange(101.0)[:, None]
    forest = forests.ExtraTreesRegressor(5, random_state=0).fit(X, X[:, 0] ** 2)
    assert forest.predict([[np.nan]]) == forest.predict([[50]])


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-100), (0, 1e100)])
def test_the_units_of_the_target_do_not_matter(offset, scale):
    X, y = datasets.make_friedman1(600, random_state=0)
    forest = forests.ExtraTreesRegressor(20, random_state=0).fit(X[:400], offset + scale * y[:400])
    assert r2_score(y[400:], (forest.predict(X[400:]) - offset) / scale) > 0.75


def test_an_outlier_does_not_blur_the_other_targets():
    X, y = datasets.make_friedman1(600, random_state=0)
    y[0] = 1e12
    forest = forests.RandomForestRegressor(**ONE_FULL_TREE).fit(X, y)
    np.testing.assert_allclose(forest.predict(X), y, rtol=1e-5)


@pytest.mark.parametrize("forest", SUPERVISED[:4])
def test_threads_change_nothing(random, forest):
    X, y = random.integers(0, 400, (9000, 20)).astype(float), random.integers(0, 3, 9000)
    one, three = (
        forest(12, bootstrap=True, max_features=3, n_jobs=n_jobs, random_state=0).fit(X, y, categorical=[2])
        for n_jobs in (1, 3)
    )
    np.testing.assert_array_equal(one.apply(X), three.apply(X))
    np.testing.assert_array_equal(one.predict(X), three.predict(X))
    np.testing.assert_array_equal(one.feature_importances_, three.feature_importances_)


def test_a_saved_node_takes_under_two_bytes(random):
    X, y = random.normal(size=(3000, 8)), random.integers(0, 10, 3000)
    forest = forests.RandomForestClassifier(20, random_state=0).fit(X, y)
    assert len(pickle.dumps(forest)) < 2 * len(forest.structure().feature)


def test_an_unsupervised_forest_gives_each_distinct_row_a_leaf(random):
    X = random.integers(0, 4, (300, 4))
    leaves = forests.UnsupervisedForest(5, random_state=0).fit(X).apply(X)
    assert {len(np.unique(column)) for column in leaves.T} == {len(np.unique(X, axis=0))}


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"n_estimators": 0}, {}, "n_estimators must be a whole number of at least 1, not 0"),
        ({"max_depth": 2.5}, {}, "max_depth must be"),
        ({"max_features": "half"}, {}, "max_features must be"),
        ({"max_features": 1.5}, {}, "max_features must be"),
        ({"min_samples_split": 1}, {}, "min_samples_split must be"),
        ({"oob_score": True}, {}, "oob_score needs bootstrap"),
        ({"max_samples": 0.5}, {}, "max_samples needs bootstrap"),
        ({}, {"sample_weight": [1, -1, 1]}, "row 1 has -1"),
        ({}, {"sample_weight": [0, 0, 0]}, "weight above zero"),
        ({}, {"groups": [0, 1]}, "groups must have one value for each of the 3 rows"),
        ({}, {"categorical": [5]}, "categorical must be"),
        ({}, {"categorical": [1]}, "feature 1 must hold whole numbers, but holds 0.5"),
    ],
)
def test_bad_input_is_named(params, arguments, message):
    with pytest.raises(ValueError, match=message):
        forests.ExtraTreesClassifier(**params).fit([[0, 0.5], [1, 1], [2, 1]], [0, 1, 1], **arguments)


@pytest.mark.parametrize("learner", list(plugin.learners()), ids=lambda learner: learner.name)
@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_learners_build_and_fit(learner, task):
    X, y = datasets.load_iris(return_X_y=True)
    problem = Problem(task, *X.shape)
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
    for params in [learner.space(trial), *(start.params for start in learner.portfolio(problem))]:
        forest = build(learner.builder(task), {**params, "bootstrap": True, "oob_score": True})
        assert forest.set_params(random_state=0).fit(X, y).oob_score_ > 0.6


def test_the_properties_hold_with_bounds_checking(pytestconfig, tmp_path):
    cache = pytestconfig.cache.mkdir("checked_kernels") if hasattr(pytestconfig, "cache") else tmp_path
    properties = Path(__file__).with_name("test_forests_properties.py")
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", properties]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout
