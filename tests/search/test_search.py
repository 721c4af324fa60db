import io
import json
import sys
import threading
import time
import warnings
from functools import partial

import numpy as np
import optuna
import pytest
from IPython.core.interactiveshell import InteractiveShell
from sklearn.naive_bayes import GaussianNB
from support import search, table

from automl_forest import AutoForestRegressor, CascadeClassifier, Learner, Metric, Start, hookimpl
from automl_forest.contract.errors import AutoForestError, AutoForestWarning
from automl_forest.estimators import progress

X, value, label = table(300)


def test_a_search_leaves_its_record_and_a_recipe_for_new_data():
    model = search(learners=None, stages=None, n_trials=8, metric="roc_auc").fit(X, label)
    board = model.leaderboard_
    assert len(board) == 8 and not (board["status"] == "failed").any()
    assert board["score"].dropna().is_monotonic_decreasing and board["weight"].sum() == pytest.approx(1)
    assert isinstance(model.study_, optuna.Study) and len(model.study_.trials) >= 8
    assert model.oof_score_ > 0.95 and model.oof_prediction_.shape == (300, 2)
    assert max(model.result_.importance, key=model.result_.importance.get) == "a"
    X_new, _, label_new = table(300, seed=1)
    assert CascadeClassifier(recipe=json.loads(json.dumps(model.recipe_))).fit(X_new, label_new).score(X, label) > 0.85


def test_no_trial_is_drawn_while_every_learner_has_yet_to_give_a_result():
    class Slow(GaussianNB):
        def fit(self, X, y):
            time.sleep(0.05)
            return super().fit(X, y)

    slow = Learner(
        "slow", classifier=Slow, space=lambda trial: {"var_smoothing": trial.suggest_float("var_smoothing", 1e-9, 1)}
    )
    model = search(learners=[slow], n_trials=None, time_limit=5, n_jobs=2).fit(X, label)
    assert model.study_.trials[0].state == optuna.trial.TrialState.COMPLETE


def test_optuna_improves_on_a_poor_start():
    poor = Learner(
        "ridge",
        regressor="sklearn.linear_model:Ridge",
        space=lambda trial: {"alpha": trial.suggest_float("alpha", 1, 1e5, log=True)},
        portfolio=lambda problem: [Start({"alpha": 1e5})],
    )
    start, searched = (search(AutoForestRegressor, learners=poor, n_trials=n).fit(X, value).oof_score_ for n in (1, 12))
    assert searched < start / 2


def test_trials_vary_the_members_that_work_and_start_before_the_portfolio_ends():
    def space(trial):
        return {name: trial.suggest_float(name, 1e-4, 1e-2) for name in ("alpha", "tol")}

    starts = [Start({"alpha": alpha, "tol": 1e-3, "max_iter": 77}) for alpha in np.linspace(1e-4, 1e-2, 30).tolist()]
    ridge = Learner("ridge", regressor="sklearn.linear_model:Ridge", space=space, portfolio=lambda _: starts)
    trials = search(AutoForestRegressor, learners=ridge, n_trials=24).fit(X, value).study_.trials
    members = {trial.user_attrs["row"]["key"]: trial.user_attrs["row"] for trial in trials}
    children = [
        (trial.user_attrs["row"]["params"], members[trial.user_attrs["parent"]]["params"])
        for trial in trials
        if "parent" in trial.user_attrs
    ]
    assert len(children) >= 6 and all(child["max_iter"] == 77 and child != parent for child, parent in children)
    assert any(child["alpha"] == parent["alpha"] or child["tol"] == parent["tol"] for child, parent in children)


@pytest.mark.filterwarnings("error")
def test_a_child_stays_inside_a_space_with_branches_and_moving_ranges(tmp_path):
    def space(trial):
        if trial.suggest_categorical("weights", ["uniform", "distance"]) == "uniform":
            return {"weights": "uniform", "algorithm": "kd_tree"}
        most = trial.suggest_int("n_neighbors", 2, 40)
        return {"weights": "distance", "n_neighbors": most, "leaf_size": trial.suggest_int("leaf_size", 1, most)}

    knn = Learner("near", classifier="sklearn.neighbors:KNeighborsClassifier", space=space)
    members = search(learners=knn, n_trials=40, cv=2, run_dir=tmp_path).fit(X, label).leaderboard_["params"]
    assert len(members) == 40
    for params in filter(None, members):
        if params["weights"] == "uniform":
            assert params.keys() == {"weights", "algorithm"}
        else:
            assert "algorithm" not in params and params["leaf_size"] <= params["n_neighbors"]


def test_the_search_goes_on_when_the_best_member_has_nothing_to_vary():
    fixed = Learner("fixed", regressor="sklearn.linear_model:LinearRegression")
    assert len(search(AutoForestRegressor, learners=[fixed, "knn"], n_trials=30).fit(X, value).leaderboard_) == 30


def test_the_luckiest_of_many_trials_does_not_join_the_blend():
    tree = Learner(
        "tree",
        classifier="sklearn.tree:ExtraTreeClassifier",
        space=lambda trial: {"min_samples_leaf": trial.suggest_int("min_samples_leaf", 20, 200)},
    )
    coins = np.random.default_rng(0).integers(2, size=len(X))
    model = search(learners=tree, n_trials=80, cv=2).fit(X, coins)
    assert (model.leaderboard_["status"] == "ok").sum() > 15 and len(model.member_oof_) <= 4


def test_every_stage_gets_its_turn():
    stages = ["arithmetic", "eforest", "sparse_coding", "target_encoding"]
    linear = Learner("plain", classifier="sklearn.linear_model:LogisticRegression")
    board = search(learners=linear, stages=stages, n_trials=8).fit(X, label).leaderboard_
    assert set(board["stages"].str.split(", ").explode()) >= set(stages)


def test_the_search_adds_a_layer_that_holds_up():
    """A linear member finds the direction, and only trees above it can find the steps along it."""
    X = np.random.default_rng(0).normal(size=(5000, 12))
    y = np.digitize(X.sum(axis=1), [-3, 0, 3]) ** 2.0
    model = search(AutoForestRegressor, learners=["linear", "extra_trees"], n_trials=16, cv=3).fit(X[:4000], y[:4000])
    assert len(model.recipe_["layers"]) == len(model.layer_scores_) > 1
    assert model.score(X[4000:], y[4000:]) > 0.95


def test_a_hopeless_member_is_dropped_after_one_fold():
    useless = Learner(
        "useless",
        regressor="sklearn.dummy:DummyRegressor",
        portfolio=lambda _: [Start(promise=0.01)],
        cost=lambda *_: 5,
    )
    board = (
        search(
            AutoForestRegressor, learners=["linear", "svm", "knn", "extra_trees", "random_forest", useless], n_trials=18
        )
        .fit(X, value)
        .leaderboard_
    )
    assert board.set_index("learner").loc["useless", "cause"] == "hopeless after one fold"


def test_when_every_learner_raises_the_first_cause_is_given():
    broken = Learner("broken", classifier=lambda: 1 / 0)
    with pytest.raises(AutoForestError, match="broken failed first: ZeroDivisionError"):
        search(learners=broken).fit(X, label)


def test_a_broken_space_costs_only_its_own_trials():
    broken = Learner("broken", classifier="sklearn.naive_bayes:GaussianNB", space=lambda trial: 1 / 0)
    board = search(learners=["linear", broken], n_trials=12).fit(X, label).leaderboard_
    assert len(board) == 12 and board["cause"].str.contains("ZeroDivisionError").any()


def test_a_broken_stage_does_not_take_the_learners_with_it(monkeypatch):
    monkeypatch.setattr("automl_forest_plugins.tabular.target_encoding.TargetEncoding._fit", lambda *_: 1 / 0)
    board = search(learners="linear", stages=["target_encoding"], n_trials=16).fit(X, label).leaderboard_
    assert (board["status"] == "failed").any() and (board["status"] != "failed").sum() >= 8


def test_a_metric_that_fails_late_keeps_the_best_finished_model():
    heard = []

    class Listener:
        @hookimpl
        def observe(self, event):
            heard.append(event.kind)

    def accuracy(y, labels):
        return 1 / 0 if heard.count("best") >= 2 else np.mean(y == labels)

    metric = Metric("mine", accuracy, takes="labels", greater_is_better=True, loss="log")
    with pytest.warns(AutoForestWarning, match="ZeroDivisionError"):
        assert search(metric=metric, plugins=[Listener], n_trials=12).fit(X, label).score(X, label) > 0.85


@pytest.mark.parametrize("trouble", ["hangs", "raises"])
def test_a_blend_that_cannot_be_had_leaves_the_best_member(trouble):
    returned = threading.Event()

    def accuracy(y, labels):
        is_blending = len(y) < len(X) and threading.current_thread() is not threading.main_thread()
        if is_blending and trouble == "raises":
            raise ZeroDivisionError
        if is_blending:
            returned.wait(60)
        return np.mean(y == labels)

    metric = Metric("mine", accuracy, takes="labels", greater_is_better=True)
    with warnings.catch_warnings(action="ignore", category=AutoForestWarning):
        model = search(metric=metric, n_trials=3, time_limit=3).fit(X, label)
    returned.set()
    assert len(model.recipe_["layers"][0]) == 1 and model.score(X, label) > 0.85
    assert any({"hangs": "not finished", "raises": "ZeroDivisionError"}[trouble] in note for note in model.notes_)


@pytest.mark.parametrize(
    ("builder", "cause"), [(lambda: 1 / 0, "ZeroDivisionError"), ("not_installed:Booster", "ModuleNotFoundError")]
)
def test_a_learner_that_always_fails_gives_one_warning_and_keeps_its_traceback(builder, cause):
    broken = Learner("broken", classifier=builder, portfolio=lambda _: [Start(), Start(stages=["arithmetic"])])
    with pytest.warns(AutoForestWarning, match=f"broken failed.*{cause}") as caught:
        model = search(learners=["linear", broken], stages=["arithmetic"], n_trials=6).fit(X, label)
    failed = model.leaderboard_.query("learner == 'broken'")
    assert len(caught) == 1 and len(failed) >= 2 and failed["traceback"].str.contains("Traceback").all()


def test_an_observer_that_raises_gives_one_warning_and_the_others_still_hear():
    heard = []

    class Broken:
        @hookimpl
        def observe(self, event):
            raise ConnectionError("the tracker is down")

    class Listener:
        @hookimpl
        def observe(self, event):
            heard.append(event.kind)

    with pytest.warns(AutoForestWarning, match="Broken.*the tracker is down") as caught:
        assert search(plugins=[Listener, Broken]).fit(X, label).score(X, label) > 0.85
    assert len(caught) == 1 and heard.count("member") == 4


@pytest.mark.parametrize("budget", [{"n_trials": 5}, {"n_trials": 5, "time_limit": 60}])
def test_a_learner_with_no_starts_gets_trials_alone(budget):
    only_a_space = Learner(
        "bayes",
        classifier=GaussianNB,
        space=lambda trial: {"var_smoothing": trial.suggest_float("var_smoothing", 1e-9, 1)},
        portfolio=lambda problem: [],
    )
    board = search(learners=only_a_space, **budget).fit(X, label).leaderboard_
    assert len(board) == 5 and all("var_smoothing" in params for params in board["params"])


def test_ctrl_c_keeps_the_best_so_far():
    class Interrupt:
        @hookimpl
        def observe(self, event):
            if event.kind == "best":
                raise KeyboardInterrupt

    with pytest.warns(AutoForestWarning, match="stopped early"):
        model = search(n_trials=400, plugins=[Interrupt]).fit(X, label)
    assert len(model.leaderboard_) < 10 and model.score(X, label) > 0.85


def test_the_pool_of_candidates_stays_bounded(tmp_path):
    model = search(learners="linear", n_trials=60, cv=2, run_dir=tmp_path).fit(X, label)
    assert len(model.leaderboard_) == 60
    assert len(list((tmp_path / "members").iterdir())) <= 28


def test_progress_is_quiet_in_a_pipe_and_shown_in_a_terminal(capfd, monkeypatch):
    search().fit(X, label)
    assert capfd.readouterr() == ("", "")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    search(verbose=0).fit(X, label)
    assert not terminal.getvalue()
    search().fit(X, label)
    assert "4 tried, best" in terminal.getvalue()


def test_progress_updates_one_notebook_cell(monkeypatch):
    shown = []
    monkeypatch.setattr(progress, "Console", partial(progress.Console, force_jupyter=True))
    publisher = InteractiveShell.instance().display_pub
    monkeypatch.setattr(
        publisher, "publish", lambda data, update=False, **_: shown.append((update, data["text/plain"]))
    )
    try:
        search(verbose=0, plugins=[progress.ProgressDisplay(1)]).fit(X, label)
    finally:
        InteractiveShell.clear_instance()
    assert shown[-1][0] and "4 tried, best" in shown[-1][1]
    assert np.sum([not update for update, _ in shown]) <= 2
