"""Monotone constraints hold for the whole model."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from support import classifier, regressor, search

from automl_forest import AutoForestClassifier, AutoForestError, AutoForestRegressor, CascadeRegressor, Learner, load
from automl_forest_plugins.baselines.linear import LogisticClassifier, RidgeRegressor

MONOTONE = {"age": 1, "price": -1}
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "town": RNG.choice(list("abcdefg"), 500),
        "noise": RNG.normal(size=500),
        "age": RNG.integers(18, 80, 500).astype(float),
        "price": RNG.normal(size=500),
    }
)
# The truth breaks both constraints: it waves with age, and in one town it rises with the price.
VALUE = X["age"] / 30 + np.sin(X["age"] / 5) + np.where(X["town"] == "a", 2, -1) * X["price"] + X["noise"]
VALUE = (VALUE + RNG.normal(0, 0.3, 500)).to_numpy()
X = X.mask(RNG.random(X.shape) < 0.08)
TARGETS = {
    "rmse": VALUE,
    "poisson": RNG.poisson(np.exp(VALUE / 3)),
    "log_loss": np.where(VALUE > 2.2, "churn", "stay"),  # The positive class sorts first.
}


def rises(model):
    """By row and step, how far the output moves the permitted way along each column."""
    found = []
    for name, direction in MONOTONE.items():
        grid = np.linspace(X[name].min() - 5, X[name].max() + 5, 20), X[name].dropna()[:30]
        rows = X.iloc[np.arange(60).repeat(50)].assign(**{name: np.tile(np.sort(np.concatenate(grid)), 60)})
        output = model.predict_proba(rows)[:, 0] if hasattr(model, "classes_") else model.predict(rows)
        found.append(direction * np.diff(output.reshape(60, 50)))
    return np.array(found)


def assert_monotone(model):
    found = rises(model)
    assert found.min() > -1e-6
    assert found.sum(axis=2).mean(axis=1).min() > 0.2  # A flat model would pass too.


def test_the_sweeps_catch_a_free_model():
    assert rises(regressor(learners=["lightgbm"], cv=2).fit(X, VALUE)).min(axis=(1, 2)).max() < -0.05


@pytest.mark.parametrize("metric", TARGETS)
@pytest.mark.parametrize("learner", ["lightgbm", "xgboost", "catboost", "linear"])
def test_each_learner_keeps_them_behind_the_stages(learner, metric):
    params = {} if learner == "linear" else {"learning_rate": 0.3, "n_estimators": 30}
    recipe = {"layers": [[{"learner": learner, "params": params, "stages": {"target_encoding": {}, "arithmetic": {}}}]]}
    cascade = classifier if metric == "log_loss" else regressor
    assert_monotone(cascade(recipe=recipe, monotone=MONOTONE, metric=metric, cv=2).fit(X, TARGETS[metric]))


@pytest.mark.parametrize("metric", ["rmse", "log_loss"])
def test_a_search_keeps_them_when_thinned_compacted_and_loaded(metric, tmp_path):
    estimator = AutoForestClassifier if metric == "log_loss" else AutoForestRegressor
    model = search(estimator, learners=None, stages=None, n_trials=5, cv=3, thinning=0.02, monotone=MONOTONE)
    model.fit(X, TARGETS[metric]).save(tmp_path / "model")
    assert set(model.leaderboard_["learner"]) <= {"lightgbm", "xgboost", "catboost", "linear"}
    assert not model.leaderboard_["status"].eq("failed").any()
    assert any("To stay monotone" in note for note in model.notes_)
    loaded = load(tmp_path / "model")
    assert loaded.monotone == MONOTONE
    for each in (model, loaded, loaded.compact(X, tolerance=0.002), loaded.compact(X, tolerance=0.1)):
        assert_monotone(each)
        assert not each.recipe_["correction"]


def test_a_recipes_correction_gives_way():
    members = [{"learner": "linear"}, {"learner": "lightgbm", "params": {"learning_rate": 0.3}}]
    model = regressor(recipe={"layers": [members], "correction": True}, monotone=MONOTONE, cv=2).fit(X, VALUE)
    assert not model.recipe_["correction"]


def test_a_cascade_falls_back_on_the_learners_that_keep_them():
    model = CascadeRegressor(monotone=MONOTONE, metric="mae", cv=2, random_state=0).fit(X, VALUE)
    assert set(model.leaderboard_["learner"]) == {"catboost", "linear"}
    assert_monotone(model)


def test_the_columns_of_an_array_are_named_by_position():
    model = regressor(learners=["linear"], monotone={1: 1}).fit(X[["noise", "price"]].to_numpy(), VALUE)
    assert np.ptp(model.predict([[0, -2], [0, 2]])) < 0.1  # The best rising line through falling values is flat.


def test_the_linear_models_agree_with_scikit_learn():
    rows = np.nan_to_num(X[["noise", "price", "age"]].to_numpy() / [1, 1, 30])
    oracle = LinearRegression(positive=True).fit(rows, VALUE)
    assert oracle.coef_[1] == 0
    assert RidgeRegressor(1e-9).fit(rows, VALUE, monotone=np.ones(3)).coef_ == pytest.approx(oracle.coef_, abs=1e-3)
    free = LogisticRegression(C=1 / 5, tol=1e-8).fit(rows, VALUE > 2)
    held = LogisticClassifier(5).fit(rows, VALUE > 2, monotone=np.sign(free.coef_[0]))
    assert held.predict_proba(rows) == pytest.approx(free.predict_proba(rows), abs=1e-3)


class Constrained(HistGradientBoostingRegressor):
    def fit(self, X, y, monotone=None):
        self.monotonic_cst = monotone
        return super().fit(X, y)


def test_a_plugin_can_say_that_its_learner_keeps_them():
    learner = Learner("own", regressor=Constrained, defaults={"max_iter": 20}, keeps_monotone=True)
    assert_monotone(regressor(learners=learner, monotone=MONOTONE, cv=2).fit(X, VALUE))


def test_a_false_claim_is_caught():
    liar = Learner("liar", regressor=HistGradientBoostingRegressor, defaults={"max_iter": 20}, keeps_monotone=True)
    model = search(AutoForestRegressor, learners=[liar, "linear"], n_trials=3, cv=2, monotone=MONOTONE)
    assert_monotone(model.fit(X, VALUE))
    assert "broke the monotone" in model.leaderboard_.query("learner == 'liar'")["cause"].iloc[0]


def test_a_run_folder_does_not_hand_back_free_members(tmp_path):
    settings = {"learners": ["lightgbm"], "n_trials": 1, "cv": 2, "run_dir": tmp_path}
    search(AutoForestRegressor, **settings).fit(X, VALUE)
    assert_monotone(search(AutoForestRegressor, monotone=MONOTONE, **settings).fit(X, VALUE))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"monotone": {"height": 1}}, "no column 'height'"),
        ({"monotone": {"town": 1}}, "'town' is read as category"),
        ({"monotone": {"age": 2}}, "'age' has 2"),
        ({"monotone": {"age": 1, "Age": -1}}, "two directions"),
        ({"monotone": [1, 0]}, "must be a dict"),
        ({"learners": ["linear", "knn"]}, "'knn' cannot keep"),
        ({"stages": ["projections"]}, "'projections' cannot keep"),
        ({"learners": ["xgboost"], "metric": "mae"}, "under a quantile loss"),
    ],
)
@pytest.mark.parametrize("make", [regressor, lambda **settings: search(AutoForestRegressor, **settings)])
def test_what_cannot_be_kept_is_refused(make, settings, words):
    with pytest.raises(AutoForestError, match=words):
        make(**{"learners": ["linear"], "monotone": MONOTONE} | settings).fit(X, VALUE)


def test_many_classes_and_upper_layers_are_refused():
    with pytest.raises(AutoForestError, match="two classes to predict, but there are 3"):
        classifier(learners=["linear"], monotone=MONOTONE).fit(X, np.arange(len(X)) % 3)
    for settings in ({"max_layers": 2}, {"final_learner": "linear"}):
        with pytest.raises(AutoForestError, match="Upper layers"):
            regressor(learners=["linear"], monotone=MONOTONE, **settings).fit(X, VALUE)


def test_the_command_line_takes_them(command, in_threads):
    X.assign(value=VALUE).to_csv("train.csv", index=False)
    fit = ["fit", "train.csv", "--target", "value", "--learners", "lightgbm", "--n-trials", 1, "--out", "m.model"]
    command(*fit, "--monotone", "age=1", "--monotone", "price=-1")
    assert_monotone(load("m.model"))
    with pytest.raises(SystemExit, match="--monotone takes NAME=1"):
        command(*fit, "--monotone", "age")


def test_a_recipe_keeps_the_constraints_and_a_metric_that_shapes_training():
    rows = pd.DataFrame({"age": np.linspace(0, 1, 200)})
    counts = np.random.default_rng(0).poisson(3 - 2 * rows["age"])
    first = regressor(learners="lightgbm", metric="poisson", monotone={"age": 1}).fit(rows, counts)
    again = regressor(learners=None, recipe=json.loads(json.dumps(first.recipe_))).fit(rows, counts)
    assert again.oof_score_ == first.oof_score_ and np.diff(again.predict(rows)).min() > -1e-6
    free = regressor(learners=None, recipe=first.recipe_, metric="rmse", monotone={}).fit(rows, counts)
    assert np.diff(free.predict(rows)).min() < 0 and not free.recipe_.keys() & {"metric", "monotone"}
