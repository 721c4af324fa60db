"""How the boosters train: when they stop, and what becomes of their parameters."""

from unittest.mock import patch

import catboost
import numpy as np
import pytest
from sklearn.base import clone
from support import regressor, table

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.monitor import Countdown, Monitor
from automl_forest_plugins.boosters import catboost as our_catboost
from automl_forest_plugins.boosters import estimators
from automl_forest_plugins.boosters import lightgbm as our_lightgbm
from automl_forest_plugins.boosters import xgboost as our_xgboost
from automl_forest_plugins.boosters.stopping import Plateau

LIBRARIES = ["LightGBM", "XGBoost", "CatBoost"]
rng = np.random.default_rng(0)
X = rng.normal(size=(240, 4)).astype(np.float32)
VALUES = X[:, 0] + X[:, 1] ** 2 + rng.normal(0, 0.3, len(X))


def booster(library, role="Regressor", **params):
    return getattr(estimators, library + role)(**params)


def predictions(library, **params):
    return booster(library, **{"n_estimators": 4} | params).fit(X, VALUES).predict(X)


def fit_watched(model, X, y, **keywords):
    """Trains on 200 rows, and returns the monitor of the others."""
    held_out = y[200:]

    def row_loss(output):
        if hasattr(model, "predict_proba"):
            return -np.log(output[np.arange(len(output)), held_out] + 1e-7)
        return (output[:, 0] - held_out) ** 2

    monitor = Monitor(X[200:], held_out, row_loss, np.arange(len(held_out)) % 2 == 0)
    model.fit(X[:200], y[:200], monitor=monitor, **keywords)
    return monitor


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("library", LIBRARIES)
def test_training_on_separable_classes_stops(library, n_classes):
    y = np.arange(len(X)) % n_classes
    separable = X + 20 * y[:, None].astype(np.float32)
    model = booster(library, "Classifier", reg_lambda=3.0)
    assert fit_watched(model, separable, y).step < 1000
    assert model.predict_proba(separable)[np.arange(len(y)), y].mean() > 0.95


def test_small_gains_count_for_values_and_when_they_add_up():
    def last_round(losses, is_log_loss):
        plateau = Plateau(patience=10, growth=0, n_rows=100, is_log_loss=is_log_loss)
        return next((at for at, loss in enumerate(losses) if plateau.reached(at, loss)), None)

    assert last_round([5, 4, 3] + [3.5] * 20, is_log_loss=False) == 12
    assert last_round(100 - 0.001 * np.arange(50), is_log_loss=False) is None
    assert last_round(100 - 0.001 * np.arange(50), is_log_loss=True) == 10
    assert last_round(100 - 0.01 * np.arange(50), is_log_loss=True) is None


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_best_round_is_kept_and_a_countdown_repeats_it(library):
    model = booster(library, learning_rate=0.3)
    monitor = fit_watched(model, X, VALUES)
    assert 0 < monitor.best_step < monitor.step < 1000
    assert ((model.predict(X[200:]) - VALUES[200:]) ** 2).sum() == pytest.approx(monitor.best_loss, rel=1e-5)
    again = clone(model).fit(X[:200], VALUES[:200], monitor=Countdown(X[:2], VALUES[:2], monitor.best_step, None))
    np.testing.assert_allclose(again.predict(X), model.predict(X), atol=1e-5)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_long_run_reports_seldom_and_still_keeps_its_best_round(library):
    model = booster(library, learning_rate=0.004, n_estimators=1003)
    with patch.object(Monitor, "report", autospec=True, side_effect=Monitor.report) as report:
        monitor = fit_watched(model, X, X[:, 0])
    assert monitor.step == 1003 and report.call_count < 100
    assert ((model.predict(X[200:]) - X[200:, 0]) ** 2).sum() == pytest.approx(monitor.best_loss, rel=1e-4)


@pytest.mark.parametrize("library", ["LightGBM", "XGBoost"])
def test_targets_that_share_their_bins_get_the_models_of_separate_fits(library):
    cache, bins = {}, []
    settings = {"sample_weight": np.linspace(0.5, 2, 200), "categorical": np.arange(4) == 3}
    coded = np.column_stack([X[:, :3], np.arange(len(X)) % 5]).astype(np.float32)
    for y in (VALUES, coded[:, 3] - X[:, 2]):
        shared, alone = (booster(library, n_estimators=20, subsample=0.8) for _ in range(2))
        monitor = fit_watched(shared, coded, y, shared_cache=cache, **settings)
        assert fit_watched(alone, coded, y, **settings).best_loss == monitor.best_loss
        assert shared.trees_ == alone.trees_
        bins.append(cache["rows"])
    assert bins[0] is bins[1]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_quantile_has_about_its_share_of_the_rows_below_it(library):
    model = booster(library, learning_rate=0.1, n_estimators=60).fit(X, VALUES, quantile=0.8)
    assert np.mean(model.predict(X) >= VALUES) == pytest.approx(0.8, abs=0.1)


def test_catboost_keeps_its_best_round_when_trees_have_no_splits():
    model = booster("CatBoost", "Classifier", depth=0, learning_rate=0.3)
    y = (np.arange(len(X)) % np.where(np.arange(len(X)) < 200, 10, 4) == 0).astype(int)
    monitor = fit_watched(model, X, y)
    assert monitor.best_step < monitor.step
    likelihoods = model.predict_proba(X[200:])[np.arange(40), y[200:]]
    assert -np.log(likelihoods).sum() == pytest.approx(monitor.best_loss, rel=1e-5)


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_users_patience_holds(library):
    monitor = fit_watched(booster(library, learning_rate=0.5, early_stopping_rounds=60), X, VALUES)
    assert 55 <= monitor.step - monitor.best_step <= 65


@pytest.mark.parametrize(
    ("library", "name", "alias", "value"),
    [
        ("LightGBM", "learning_rate", "shrinkage_rate", 0.5),
        ("LightGBM", "n_estimators", "num_iterations", 7),
        ("LightGBM", "n_estimators", "num_boost_round", 7),
        ("LightGBM", "objective", "application", "l1"),
        ("LightGBM", "bagging_fraction", "subsample", 0.5),
        ("XGBoost", "learning_rate", "eta", 0.5),
        ("XGBoost", "n_estimators", "num_boost_round", 7),
        ("XGBoost", "reg_lambda", "lambda", 50),
        ("CatBoost", "learning_rate", "eta", 0.5),
        ("CatBoost", "n_estimators", "iterations", 7),
        ("CatBoost", "border_count", "max_bin", 3),
        ("CatBoost", "loss_function", "objective", "MAE"),
        ("CatBoost", "random_state", "random_seed", 5),
    ],
)
def test_an_alias_does_what_the_name_does(library, name, alias, value):
    aliased = predictions(library, **{alias: value})
    np.testing.assert_array_equal(aliased, predictions(library, **{name: value}))
    assert not np.allclose(aliased, predictions(library))


def test_an_alias_wins_over_a_default_of_ours():
    y = np.digitize(VALUES, [0, 1.5])
    plain, named, aliased = (
        booster("LightGBM", "Classifier", n_estimators=3, **params).fit(X, y).predict_proba(X)
        for params in ({}, {"lambda_l2": 50}, {"reg_lambda": 50})
    )
    np.testing.assert_array_equal(aliased, named)
    assert not np.allclose(aliased, plain)


@pytest.mark.parametrize("library", ["LightGBM", "XGBoost"])
def test_the_librarys_seed_wins_over_the_engines(library):
    seeded = predictions(library, subsample=0.5, random_state=1, seed=2)
    np.testing.assert_array_equal(seeded, predictions(library, subsample=0.5, random_state=2))
    assert not np.allclose(seeded, predictions(library, subsample=0.5, random_state=1))


def test_the_tables_of_aliases_agree_with_the_libraries():
    assert {"reg_lambda", "lambda"} < set(our_lightgbm.ALIASES["lambda_l2"])
    assert "extra_seed" in our_lightgbm.ALIASES, "parameters with no alias must be listed too"
    assert set(our_lightgbm.NAMES) < set(our_lightgbm.ALIASES)
    ours = {*our_catboost.DEFAULTS, *our_catboost.NAMES, "learning_rate", "bootstrap_type", "metric_period"}
    for name in catboost.CatBoostClassifier.__init__.__code__.co_varnames:
        params = {name: 1}
        catboost.core._process_synonyms_groups(params)
        [main] = params
        assert main == name or main not in ours or name in our_catboost.ALIASES[main]


@pytest.mark.parametrize(
    ("library", "params"),
    [
        ("CatBoost", {"subsample": 0.5}),
        ("CatBoost", {"bagging_temperature": 5}),
        ("CatBoost", {"subsample": 0.5, "bootstrap_type": "MVS", "silent": True}),
        ("CatBoost", {"depth": 2, "eval_metric": "Accuracy", "logging_level": "Silent"}),
        ("LightGBM", {"num_leaves": 2, "force_row_wise": True, "verbose": -1, "max_depth": None}),
        ("XGBoost", {"tree_method": "exact", "max_depth": 1, "scale_pos_weight": 1}),
        ("XGBoost", {"booster": "dart", "rate_drop": 0.9}),
    ],
    ids=str,
)
def test_our_defaults_give_way_to_options_that_conflict_with_them(library, params, capfd):
    y = np.digitize(VALUES, [0, 1.5])
    plain, changed = (booster(library, "Classifier", n_estimators=6, **each) for each in ({}, params))
    assert fit_watched(plain, X, y).best_loss != fit_watched(changed, X, y).best_loss
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("library", "objective"), [("LightGBM", "poisson"), ("XGBoost", "count:poisson"), ("CatBoost", "Poisson")]
)
def test_an_objective_for_counts_gets_the_counts(library, objective):
    counts = np.random.default_rng(0).poisson(3 * np.exp(X[:, 0] / 2)).astype(float)
    model = booster(library, objective=objective, learning_rate=0.1)
    fit_watched(model, X, counts)
    assert model.predict(X).mean() == pytest.approx(counts.mean(), rel=0.15)
    assert model.score(X, counts) > 0.4


@pytest.mark.parametrize(
    ("library", "objective"),
    [("LightGBM", "xentropy"), ("LightGBM", "mean_absolute_percentage_error"), ("XGBoost", "reg:logistic")],
)
def test_an_objective_for_shares_gets_the_shares(library, objective):
    shares = 1 / (1 + np.exp(-VALUES))
    model = booster(library, objective=objective, learning_rate=0.1)
    fit_watched(model, X, shares)
    assert (model.mean_, model.scale_) == (0, 1) and model.score(X, shares) > 0.5


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_unknown_name_is_an_error_that_names_it(library):
    rows, values, _ = table(60)
    recipe = {"layers": [[{"learner": library.lower(), "params": {"max_dpeth": 3}}]]}
    with pytest.raises(AutoForestError, match="max_dpeth"):
        regressor(recipe=recipe, learners=None, cv=2).fit(rows, values)


def test_two_values_for_one_parameter_are_an_error():
    with pytest.raises(AutoForestError, match="'reg_lambda' and 'lambda_l2'"):
        predictions("LightGBM", reg_lambda=1, lambda_l2=2)


@pytest.mark.parametrize(("n_jobs", "n_threads"), [(None, 1), (2, 2)])
@pytest.mark.parametrize("module", [our_lightgbm, our_xgboost, our_catboost], ids=LIBRARIES)
def test_n_jobs_sets_the_threads_and_not_the_result(module, n_jobs, n_threads, monkeypatch):
    [library] = [name for name in LIBRARIES if module.__name__.endswith(name.lower())]
    expected, seen, train = predictions(library), [], module.train
    monkeypatch.setattr(module, "train", lambda training: seen.append(training.params) or train(training))
    np.testing.assert_allclose(predictions(library, n_jobs=n_jobs), expected, atol=1e-6)
    assert seen[0][module.NAMES.threads] == n_threads


@pytest.mark.parametrize("options", [{}, {"n_jobs": 1}])
def test_a_state_from_before_n_jobs_loads(options):
    model = booster("LightGBM", n_estimators=2).fit(X, VALUES)
    state = model.export_state() | {"options": options}
    del state["n_jobs"]
    loaded = type(model).from_state(state)
    assert clone(loaded).n_jobs == options.get("n_jobs")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
