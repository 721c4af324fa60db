import numpy as np
import pandas as pd
from sklearn.preprocessing import TargetEncoder
from support import classifier, regressor

from automl_forest_plugins.tabular.arithmetic import Arithmetic
from automl_forest_plugins.tabular.log_target import LogTarget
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
