import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from support import regressor, search, table

from automl_forest import AutoForestRegressor, CascadeRegressor, load
from automl_forest.data.dataset import Dataset, Loss
from automl_forest.data.splits import SplitPlan
from automl_forest.ensemble.correction import RIDGE_PENALTY, fit_correction

N = 1000
ROWS = np.arange(N)


def corrected(y, blend, outputs, is_blended=True, weight=None):
    plan = SplitPlan(np.zeros(N), None, False, 0)
    data = Dataset(None, y, weight, weight, "regression", blend.shape[1], plan, Loss())
    return fit_correction(blend, outputs, np.full(len(outputs), is_blended), ROWS, data)


@pytest.mark.parametrize("seed", range(4))
def test_for_values_it_is_a_weighted_ridge_regression(seed):
    rng = np.random.default_rng(seed)
    y, weight = 1e6 + rng.uniform(-5, 5, (N, 1)), rng.uniform(0.1, 9, N)
    outputs = [1e6 + share * (y - 1e6) + rng.uniform(-1, 1, (N, 1)) for share in (0.3, 0.6, 0.9)]
    blend = np.mean(outputs, axis=0)
    correction, _ = corrected(y, blend, outputs, weight=weight)
    terms, errors = np.hstack([*(each - blend for each in outputs), blend]), (y - blend).ravel()
    ridge = Ridge(RIDGE_PENALTY * np.average(errors**2, weights=weight)).fit(terms, errors, weight / weight.mean())
    expected = np.clip(blend.ravel() + ridge.predict(terms), y.min(), y.max())
    np.testing.assert_allclose(correction(blend, outputs).ravel(), expected, rtol=0, atol=1e-4)


def test_a_poor_member_shows_the_error_of_a_good_one():
    rng = np.random.default_rng(0)
    truth, flaw = rng.normal(0, 2, (2, N))
    y = (rng.random(N) < 1 / (1 + np.exp(-truth))).astype(int)
    good, poor = (1 / (1 + np.exp(np.outer(truth + share * flaw, [1, -1]))) for share in (0.4, 1.2))
    correction, held_out = corrected(y, good, [poor], is_blended=False)
    assert correction.coefficients[0] < -0.15
    np.testing.assert_allclose(held_out.sum(axis=1), 1)
    assert log_loss(y, held_out) < 0.95 * log_loss(y, good)


@pytest.mark.parametrize("seed", range(4))
def test_members_of_pure_noise_do_not_flatter_the_score(seed):
    y, *outputs = np.random.default_rng(seed).normal(size=(41, N, 1))
    correction, held_out = corrected(y, 0 * y, outputs, is_blended=False)
    assert np.mean((y - correction(0 * y, outputs)) ** 2) < 0.98 * y.var() < y.var() < np.mean((y - held_out) ** 2)
    assert len(correction.members) < 20


@pytest.mark.parametrize("error", [0, 1e-13])
def test_twin_members_and_an_exact_fit_do_no_harm(error):
    y, noise, other = np.random.default_rng(0).normal(size=(3, N, 1))
    blend, outputs = y + error * noise, [other, other.copy()]
    correction, held_out = corrected(y, blend, outputs)
    np.testing.assert_allclose([held_out, correction(blend, outputs)], [y, y], atol=1e-9)


def test_a_few_outliers_do_not_set_the_coefficients():
    y, noise = np.random.default_rng(0).normal(size=(2, N, 1))
    blend, lucky = y.copy(), y + 3 * noise
    y[:2] += 60
    lucky[:2] += 60
    assert corrected(y, blend, [lucky])[0].coefficients[0] < 0.1


def test_no_value_is_pushed_past_the_targets():
    y = np.random.default_rng(0).uniform(0, 4, (N, 1))
    timid = (y + 2) / 2
    correction, _ = corrected(y, timid, [timid])
    blend = np.array([[0.5], [2.5], [50.0]])
    assert correction(blend, [blend]).ravel() == pytest.approx([y.min(), 3, 50], rel=0.05)


def test_a_corrected_model_is_saved_and_refitted_with_its_correction(tmp_path):
    (X, value, _), (X_new, value_new, _) = table(400), table(2000, seed=1)
    model = search(AutoForestRegressor, learners=["knn", "extra_trees"]).fit(X, value)
    assert model.leaderboard_["correction"].any()
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(X_new), model.predict(X_new))
    with_it, without = (
        CascadeRegressor(recipe=recipe, random_state=0).fit(X, value).score(X_new, value_new)
        for recipe in (model.recipe_, {"layers": model.recipe_["layers"]})
    )
    assert with_it > without
    assert not regressor().fit(X, value).recipe_["correction"]


def test_a_quantile_is_not_pulled_to_the_mean():
    X, value, _ = table(400)
    assert not search(AutoForestRegressor, metric="pinball@0.9").fit(X, value).recipe_["correction"]
