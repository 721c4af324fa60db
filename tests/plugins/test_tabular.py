import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder
from support import classifier, regressor

from automl_forest_plugins.tabular.arithmetic import OPERATIONS, Arithmetic
from automl_forest_plugins.tabular.log_target import LogTarget
from automl_forest_plugins.tabular.lookup import Lookup
from automl_forest_plugins.tabular.projections import Projections
from automl_forest_plugins.tabular.target_encoding import TargetEncoding

rng = np.random.default_rng(0)


def test_target_encoding_matches_scikit_learn():
    X = rng.integers(40, size=(500, 1)).astype(np.float32)
    y = X[:, 0] % 5 + rng.normal(size=500)
    new = np.array([[3], [7], [99]], np.float32)
    means, counts = TargetEncoding(smoothing=8).fit(X, y).transform(new).T
    np.testing.assert_allclose(
        means * y.std() + y.mean(), TargetEncoder(smooth=8).fit(X, y).transform(new)[:, 0], rtol=1e-5
    )
    np.testing.assert_allclose(np.expm1(counts), [(X == 3).sum(), (X == 7).sum(), 0], rtol=1e-5)


def test_all_gaps_are_one_value_and_so_are_both_zeros():
    X = np.repeat([np.nan, 0, 1, 2, 3], 20)[:, None]
    stage = TargetEncoding(smoothing=1e-9).fit(X, y := np.repeat([5.0, 4, 3, 2, 1], 20))
    means = stage.transform(np.array([[np.nan], [-np.nan], [0.0], [-0.0], [0.5]]))[:, 0]
    np.testing.assert_allclose(means * y.std() + y.mean(), [5, 5, 4, 4, 3], rtol=1e-5)


@pytest.mark.parametrize("highest", [1, 300, 2**18, 2**64 - 1])
def test_a_lookup_finds_what_an_index_finds(highest):
    rng = np.random.default_rng(0)
    for size in (1, 2, 7, 500):
        numbers = rng.integers(highest, size=2 * size, dtype=np.uint64, endpoint=True)
        table = np.unique(numbers[:size])
        numbers = np.append(numbers, np.array([0, highest], np.uint64))
        np.testing.assert_array_equal(Lookup(table).find(numbers, absent=-1), pd.Index(table).get_indexer(numbers))


def test_arithmetic_matches_numpy_on_gaps_zeros_and_unseen_groups():
    X = np.random.default_rng(0).choice(np.array([np.nan, 0, 1, 2, 3, 7, 1e25], np.float32), (300, 2))
    means = np.array([10, 20, 30], np.float32)
    pairs = np.array([(operation, 0, 1) for operation in range(4)])
    stage = Arithmetic.from_state({"pairs_": pairs, "groups_": [(0, 1, means)]})
    with np.errstate(all="ignore"):
        relative = X[:, 1] - np.select([X[:, 0] == 0, X[:, 0] == 1], means[:2], means[2])
        expected = np.column_stack([*(operation(*X.T) for operation in OPERATIONS), relative])
    np.testing.assert_array_equal(stage.transform(X), np.where(np.abs(expected) < 1e30, expected, np.nan))
    with pytest.raises(IndexError):
        stage.transform(X[:, :1])


def test_predicting_imports_nothing_that_only_fitting_needs(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).integers(9, size=(200, 3)), columns=list("abc"))
    stages = ["target_encoding", "arithmetic", "projections"]
    regressor(learners="linear", stages=stages, cv=2).fit(X, X["a"] / (1 + X["b"])).save(tmp_path / "it.model")
    script = """
import sys, pandas, automl_forest
automl_forest.load("it.model").predict(pandas.DataFrame({"a": [1], "b": [2], "c": [3]}))
assert "automl_forest_plugins.tabular.arithmetic" in sys.modules
assert "lightgbm" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_pair_of_integer_codes_is_found():
    X = rng.integers(15, size=(3000, 4))
    y = rng.integers(2, size=(15, 15))[X[:, 1], X[:, 3]]
    assert classifier(learners="linear", metric="roc_auc").fit(X, y).oof_score_ < 0.65
    assert classifier(learners="linear", metric="roc_auc", stages="target_encoding").fit(X, y).oof_score_ > 0.95


def test_a_table_of_codes_keeps_its_combinations_with_any_number_of_classes():
    X = rng.integers(200, size=(4000, 4)).astype(np.float32)
    for n_classes in (2, 3):
        y = rng.integers(n_classes, size=200)[X[:, 0].astype(int)]
        assert (TargetEncoding().fit(X, y).keys_[:, 1] >= 0).sum() >= 6


def test_the_telling_ratio_is_found():
    X = rng.uniform(1, 10, (3000, 6)).astype(np.float32)
    features = Arithmetic(n_features=1).fit_transform(X, np.sin(3 * np.log(X[:, 1] / X[:, 4]), dtype=float))
    assert abs(np.corrcoef(np.log(features[:, 0]), np.log(X[:, 1] / X[:, 4]))[0, 1]) > 0.999


def test_a_value_relative_to_its_group_is_found():
    shop = rng.integers(60, size=3000)
    surplus = rng.normal(size=3000)
    X = pd.DataFrame(
        {"shop": pd.Categorical(shop), "price": rng.uniform(0, 50, 60)[shop] + surplus, "other": rng.normal(size=3000)}
    )
    plain, staged = (
        regressor(learners="extra_trees", stages=stages).fit(X, surplus).oof_score_ for stages in ([], ["arithmetic"])
    )
    assert staged < 0.7 * plain


def test_projections_match_scikit_learn():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5))).astype(np.float32)
    y, weights, folds = X[:, 0] + rng.normal(size=200), rng.uniform(0.2, 3, 200), list(KFold(4).split(X))
    centred, scaled = X - X.mean(axis=0), (y - y.mean()) / y.std()
    stage, ridge = Projections(n_components=2, n_random=0), Ridge(3.0, fit_intercept=False)
    training = stage.fit_transform(X, y, sample_weight=weights, folds=folds)
    for train, held_out in folds:
        expected = ridge.fit(centred[train], scaled[train], weights[train]).predict(centred[held_out])
        np.testing.assert_allclose(training[held_out, 0], expected, atol=1e-4)
    np.testing.assert_allclose(
        stage.transform(X)[:, 0], ridge.fit(centred, scaled, weights).predict(centred), atol=1e-4
    )
    np.testing.assert_allclose(abs(stage.fit(X, y).transform(X)[:, 2:]), abs(PCA(2).fit_transform(X)), atol=1e-3)


def test_a_slanted_ridge_is_found():
    X = np.random.default_rng(0).normal(size=(2000, 6)).astype(np.float32)
    slant = X[:, 1] - X[:, 4]
    sums = Projections(n_components=0, n_random=8, random_state=0).fit_transform(X, np.abs(slant, dtype=float))[:, 2:]
    assert abs(np.corrcoef(slant, sums.T)[0, 1:]).max() > 0.98


def test_projections_of_constant_columns_are_zero():
    features = Projections(random_state=0).fit_transform(np.ones((50, 3), np.float32), np.arange(50.0))
    np.testing.assert_array_equal(features, 0)


def test_a_skewed_target_is_easier_on_the_log_scale():
    X = rng.normal(size=(500, 2))
    y = np.exp(X @ [0.6, 0.4])
    np.testing.assert_allclose(
        LogTarget().fit(y[:, None]).inverse_transform(LogTarget().fit_transform(y[:, None]))[:, 0], y
    )
    assert (
        regressor(learners="linear", stages="log_target").fit(X, y).oof_score_
        < 0.6 * regressor(learners="linear").fit(X, y).oof_score_
    )
