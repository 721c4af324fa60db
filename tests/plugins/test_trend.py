import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import root_mean_squared_error
from support import regressor, search

from automl_forest import AutoForestRegressor, load
from automl_forest_plugins.tabular.evidence import fit_ridge
from automl_forest_plugins.tabular.trend import TrendRegressor

DAY, CUT = np.arange(500), 400
rng = np.random.default_rng(0)
DATES = pd.DataFrame({"x": rng.normal(size=500), "date": pd.date_range("2022-01-03", periods=500)})
PATTERN = 50 + np.array([0, 1, 2, 1, 5, 9, -6])[DAY % 7] + rng.normal(size=500)
"""Its noise is 1."""
COUNTED = np.column_stack([DATES["x"], DAY]).astype(np.float32)


def error(model, X, y, cut=CUT):
    return root_mean_squared_error(y[cut:], model.fit(X[:cut], y[:cut]).predict(X[cut:]))


def test_one_group_is_bayesian_ridge_regression():
    X = np.random.default_rng(1).normal(size=(200, 20))
    y = X.sum(axis=1) + 4 * np.random.default_rng(2).normal(size=200)
    coefficients, intercept = fit_ridge(X, y, np.ones(200), np.zeros(20, int))
    oracle = BayesianRidge().fit(X, y)
    np.testing.assert_allclose([*coefficients, intercept], [*oracle.coef_, oracle.intercept_], atol=3e-3)


def test_a_default_search_follows_a_trend_and_a_weekly_pattern(tmp_path):
    model = search(AutoForestRegressor, learners=None, stages=None, cv="time", n_jobs=1)
    assert error(model, DATES, PATTERN + 0.1 * DAY) < 1.3
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(DATES), model.predict(DATES))


def test_a_few_years_of_months_are_enough():
    X, month = pd.DataFrame({"date": pd.date_range("2019-01-01", periods=60, freq="MS")}), np.arange(60)
    y = (100 + month) * (1 + 0.3 * np.sin(month % 12 * 2.0)) + np.random.default_rng(0).normal(size=60)
    terms = np.column_stack([month, np.eye(12)[month % 12]])
    least_squares = terms[48:] @ np.linalg.lstsq(terms[:48], y[:48])[0]
    model = regressor(learners=["trend", "linear", "extra_trees"], cv="time")
    assert error(model, X, y, cut=48) < root_mean_squared_error(y[48:], least_squares) / 2


@pytest.mark.parametrize(
    "level", [0 * DAY, 0.1 * np.minimum(DAY, 200), 10.0 * (DAY > 250)], ids=["no trend", "it ends", "a jump"]
)
def test_no_slope_is_made_up(level):
    assert error(TrendRegressor(num_leaves=0, random_state=0), COUNTED, PATTERN + level) < 1.4


def test_trees_learn_what_is_not_linear():
    model = regressor(learners="trend", cv="time")
    assert error(model, DATES, PATTERN + 0.1 * DAY + 8 * (DATES["x"].abs() > 1).to_numpy()) < 2


def test_each_shop_keeps_its_own_slope():
    shop, day = np.tile([0, 1, 2], 200), np.repeat(np.arange(200), 3)
    y = 100 + np.array([0.3, 0, -0.2])[shop] * day + np.random.default_rng(0).normal(size=600)
    X = pd.DataFrame({"shop": np.array(list("abc"))[shop], "day": day})
    assert error(regressor(learners="trend", cv="time"), X, y, cut=450) < 1.3


@pytest.mark.parametrize("is_relative", [False, True])
def test_each_product_in_each_shop_keeps_its_own_level(is_relative):
    rng, (day, shop, product) = np.random.default_rng(0), np.indices((50, 6, 8)).reshape(3, -1)
    level = rng.uniform(50, 150, (6, 8))[shop, product]
    y = level + 0.3 * day * (level / 100 if is_relative else 1) + rng.normal(size=len(day))
    X, cut = np.column_stack([shop, product, day]).astype(np.float32), 40 * 48
    model = TrendRegressor(num_leaves=0).fit(X[:cut], y[:cut], categorical=np.array([True, True, False]))
    assert root_mean_squared_error(y[cut:], model.predict(X[cut:])) < 1.2
    high = TrendRegressor(num_leaves=0).fit(X, y, categorical=np.array([True, True, False]), quantile=0.8)
    assert (y < high.predict(X)).mean() == pytest.approx(0.8, abs=0.03)
    assert model.predict(np.array([[np.nan, 9, 45]]))[0] == pytest.approx(y[day == 45].mean(), abs=3)


def test_sales_do_not_fall_below_zero_and_a_gap_in_time_is_the_latest_moment():
    model = TrendRegressor(num_leaves=0).fit(COUNTED, 600.0 - DAY)
    np.testing.assert_allclose(model.predict(np.array([[0, 550], [0, 900], [0, np.nan]])), [50, 0, 101], atol=0.1)


def test_a_quantile_is_met():
    y = PATTERN + 0.1 * DAY
    assert (y < TrendRegressor(num_leaves=0).fit(COUNTED, y, quantile=0.9).predict(COUNTED)).mean() == pytest.approx(
        0.9, abs=0.005
    )


def test_it_is_offered_only_under_time_order():
    model = search(AutoForestRegressor, learners=None, n_trials=3, n_jobs=1, cv=2).fit(DATES[:100], PATTERN[:100])
    assert "trend" not in model.leaderboard_["learner"].tolist()
