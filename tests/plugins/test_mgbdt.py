import pickle

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from sklearn.datasets import make_circles, make_friedman1, make_s_curve
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import TINY_TABLES, is_plain

from automl_forest_plugins.mgbdt import (
    MGBDTAutoencoder,
    MGBDTClassifier,
    MGBDTFeatures,
    MGBDTRegressor,
    boosting,
    plugin,
)
from automl_forest_plugins.mgbdt.boosting import Booster
from automl_forest_plugins.mgbdt.propagation import Propagation
from automl_forest_plugins.mgbdt.tree_map import TreeMap

KINDS = [MGBDTClassifier, MGBDTRegressor, MGBDTAutoencoder, MGBDTFeatures]
SMALL = {"hidden": (3, 3), "epochs": 3, "max_depth": 3, "random_state": 0}
BOOSTER = Booster(rounds=5, max_depth=4, learning_rate=0.3, n_threads=1)


def circles(n_rows=1200):
    return make_circles(n_rows, factor=0.5, noise=0.08, random_state=0)


def exemptions(estimator):
    reasons = {"check_sample_weight_equivalence_on_dense_data": "repeating rows changes the random targets"}
    if isinstance(estimator, MGBDTFeatures):
        for check in ("check_transformer_general", "check_transformer_data_not_an_array"):
            reasons[check] = "fit_transform is cross-fitted, so it differs from transform"
    return reasons


@parametrize_with_checks(
    [
        MGBDTClassifier(**SMALL),
        MGBDTRegressor(**{**SMALL, "hidden": (3,)}),
        MGBDTAutoencoder((2,), head="trees", epochs=1, rounds=2),
        MGBDTFeatures((2,), epochs=1, rounds=2),
    ],
    expected_failed_checks=exemptions,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("rank", "width"), [(1, 1), (3, 3), (3, 20)])
def test_a_map_is_xgboosts_own_model_while_the_targets_have_few_directions(rank, width, monkeypatch):
    monkeypatch.setattr(boosting, "LEAF_ROWS", 0)  # XGBoost's rule for small vector leaves varies by version.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 5)).astype(np.float32)
    target = (np.sin(2 * X[:, :rank]) @ rng.normal(size=(rank, width))).astype(np.float32)
    X[rng.random(X.shape) < 0.1] = np.nan
    weight = rng.uniform(0.5, 1.5, 1000).astype(np.float32)
    trees = TreeMap(width)
    output = BOOSTER.boost(trees, X[:1000], trees(X[:1000]), target[:1000], weight)
    oracle = BOOSTER.grow(BOOSTER.rough_bins(X[:1000], weight), target[:1000])
    np.testing.assert_allclose(trees(X), oracle.predict(xgboost.DMatrix(X)).reshape(-1, width), atol=1e-4)
    np.testing.assert_array_equal(output, trees(X[:1000]))


def test_an_inverse_learns_to_undo_its_map():
    rng = np.random.default_rng(0)
    below, weight = rng.normal(size=(2000, 2)).astype(np.float32), np.ones(2000, np.float32)
    forward, inverse = TreeMap(2), TreeMap(2)
    propagation = Propagation(BOOSTER, target_lr=1, noise=0.3, rng=rng)
    for _ in range(4):
        BOOSTER.boost(forward, below, forward(below), -3 * below[:, ::-1], weight)
    for _ in range(4):
        propagation._learn_inverse(forward, inverse, below, weight)
    assert r2_score(below, inverse(forward(below))) > 0.95


@pytest.mark.parametrize("head", ["linear", "trees"])
def test_training_untangles_every_hidden_layer(head):
    X, y = circles()

    def separability(epochs):
        model = MGBDTClassifier((3, 3), head=head, epochs=epochs, random_state=0).fit(X[:800], y[:800])
        probe = make_pipeline(StandardScaler(), LogisticRegression())
        return [probe.fit(h[:800], y[:800]).score(h[800:], y[800:]) for h in model.hidden_layers(X)]

    assert max(separability(0)) < 0.8
    assert min(separability(15)) > 0.97


def test_the_loss_curve_is_the_models_training_loss():
    X, y = circles(400)
    model = MGBDTClassifier(**SMALL).fit(X, y)
    assert model.loss_curve_[-1] == pytest.approx(log_loss(y, model.predict_proba(X)), rel=1e-4)
    assert model.loss_curve_[-1] < model.loss_curve_[0]


def test_the_bottom_layer_is_not_predicted_again_in_each_epoch(monkeypatch):
    calls, predict = [], TreeMap.__call__
    monkeypatch.setattr(TreeMap, "__call__", lambda trees, X: calls.append(trees) or predict(trees, X))
    model = MGBDTClassifier(**{**SMALL, "epochs": 6}).fit(*circles(100))
    assert calls.count(model.stack_.maps[0]) <= 2


def test_regresses_several_targets_on_their_own_scales():
    X, y = make_friedman1(1500, n_features=5, random_state=0)
    y = np.column_stack([1e6 + y, 1e-3 * X[:, 0] ** 2])
    assert MGBDTRegressor(random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.9


def test_weights_set_the_odds():
    y = np.arange(400) % 2
    model = MGBDTClassifier((3,), random_state=0).fit(np.zeros((400, 1)), y, sample_weight=1 + 3 * y)
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("head", ["linear", "trees"])
def test_the_autoencoder_rebuilds_new_rows_and_fills_gaps(head):
    X, _ = make_s_curve(1500, random_state=0)
    X = np.column_stack([X, 2 * X[:, 0]])
    gappy = X.copy()
    gappy[::5, 3] = np.nan
    model = MGBDTAutoencoder((5,), head=head, random_state=0).fit(gappy[:1000])
    assert r2_score(X[1000:], model.inverse_transform(model.transform(gappy[1000:]))) > 0.95
    with pytest.raises(ValueError, match="Codes have 5 columns, but 4"):
        model.inverse_transform(X)


@pytest.mark.parametrize(
    ("table", "linear"), [(circles(600), LogisticRegression()), (make_friedman1(600, 5, random_state=0), Ridge())]
)
def test_default_features_lift_a_linear_learner(table, linear):
    X, y = table
    lifted = make_pipeline(MGBDTFeatures(random_state=0), linear).fit(X[:400], y[:400]).score(X[400:], y[400:])
    assert lifted > max(0.83, linear.fit(X[:400], y[:400]).score(X[400:], y[400:]) + 0.05)


def test_a_rows_features_do_not_depend_on_its_folds_labels():
    X, y = circles(300)
    folds = list(KFold(3).split(X))
    flipped = np.where(np.arange(300) < 100, 1 - y, y)
    before, after = (MGBDTFeatures(**SMALL).fit_transform(X, each, folds=folds) for each in (y, flipped))
    np.testing.assert_array_equal(before[:100], after[:100])
    assert not np.allclose(before[100:], after[100:])


def test_rows_that_no_fold_holds_out_all_get_the_same_features():
    X, y = circles(300)
    features = MGBDTFeatures(**SMALL).fit_transform(X, y, folds=list(TimeSeriesSplit(2).split(X)))
    np.testing.assert_allclose(features[:100] - features[100:].mean(axis=0), 0, atol=1e-5)


def test_threads_change_nothing():
    X, y = circles(3000)
    one, two = (MGBDTClassifier(**SMALL, n_jobs=n).fit(X, y).predict_proba(X) for n in (1, 2))
    np.testing.assert_array_equal(one, two)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(TINY_TABLES)
@pytest.mark.filterwarnings("ignore:.*encountered in reduce")  # scikit-learn sums X to look for infinities.
def test_any_table_gives_the_same_probabilities_alone_and_in_a_batch(X):
    model = MGBDTClassifier(**SMALL).fit(X, np.arange(len(X)) % 2)
    together = model.predict_proba(X)
    np.testing.assert_allclose(together.sum(axis=1), 1)
    np.testing.assert_allclose(together, [model.predict_proba(row[None])[0] for row in X], atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_state_is_plain_data_of_named_types(kind):
    X, y = circles(100)
    model = kind(**SMALL).fit(X, y)
    assert is_plain(model, plugin)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), model.transform(X))


@pytest.mark.parametrize("params", [{"hidden": ()}, {"hidden": (4, 0)}, {"head": "mlp"}, {"noise": -1}])
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        MGBDTClassifier(**params).fit(*circles(20))
