"""What reaches a learner, and that what ships is what was validated."""

import warnings
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, StackingRegressor, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import classifier, regressor, table

from automl_forest import AutoForestWarning, Learner

X, value, label = table()


def shipped(model):
    return [fold.learner.estimator for fold in model.result_.model.layers[0].members[0].folds]


@pytest.mark.parametrize(("learner", "refits"), [("lightgbm", 0), ("lightgbm", 1), ("xgboost", 0)])
def test_several_targets_are_as_good_as_a_fit_for_each(learner, refits):
    def targets(X, value, seed):
        """One needs many rounds, and the other is overfitted after a few."""
        return np.column_stack([np.sin(3 * X["a"]), 0.2 * value + 2 * np.random.default_rng(seed).normal(size=len(X))])

    (X, value, _), (X_new, value_new, _) = table(400), table(2000, seed=1)
    Y, Y_new = targets(X, value, 5), targets(X_new, value_new, 6)
    model = regressor(learners=learner, cv=3, refits=refits)
    together = model.fit(X, Y).predict(X_new)
    apart = np.column_stack([model.fit(X, y).predict(X_new) for y in Y.T])
    assert np.sqrt(np.mean((together - Y_new) ** 2)) < 1.015 * np.sqrt(np.mean((apart - Y_new) ** 2))


@pytest.mark.parametrize("settings", [{"cv": "time"}, {"refits": 1, "stages": ["target_encoding"]}])
def test_a_refit_is_what_was_validated(settings):
    [forest] = shipped(regressor(learners="extra_trees", **settings).fit(X, value))
    assert not forest.bootstrap


def test_a_forest_that_cannot_keep_groups_whole_gets_folds():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 6)
    X, y = rng.normal(size=(100, 3))[groups] + rng.normal(0, 0.01, (600, 3)), rng.integers(2, size=100)[groups]
    theirs = Learner("theirs", classifier=RandomForestClassifier, defaults={"n_estimators": 25}, out_of_bag=True)
    model = classifier(learners=theirs, metric="roc_auc")
    assert model.fit(X, y, groups=groups).oof_score_ < 0.65 and len(shipped(model)) == 5
    assert model.fit(X, y).oof_score_ > 0.95 and len(shipped(model)) == 1


@pytest.mark.filterwarnings("error::automl_forest.AutoForestWarning")
@pytest.mark.parametrize(
    "learner",
    [
        VotingClassifier([("a", LogisticRegression()), ("b", GaussianNB())], voting="soft"),
        GridSearchCV(LogisticRegression(), {"C": [1, 10]}, cv=2),
        GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {"logisticregression__C": [1]}, cv=2),
        make_pipeline(StandardScaler(), VotingClassifier([("a", LogisticRegression())], voting="soft")),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_weights_reach_the_estimators_inside_a_learner(learner):
    is_trusted = np.arange(len(X)) % 3 == 0
    y = np.where(is_trusted, label == "yes", label != "yes")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The scoring")
        model = classifier(learners=[learner], cv=2).fit(X, y, np.where(is_trusted, 1, 1e-3))
    assert model.score(X, label == "yes") > 0.8


def test_weights_reach_a_stack_of_regressors():
    is_trusted = np.arange(len(X)) % 3 == 0
    model = regressor(learners=StackingRegressor([("a", Ridge())], cv=2), cv=2)
    assert model.fit(X, np.where(is_trusted, value, -value), np.where(is_trusted, 1, 1e-3)).score(X, value) > 0.7


@pytest.mark.parametrize(
    "learner", [KNeighborsClassifier(), VotingClassifier([("a", GaussianNB()), ("b", KNeighborsClassifier())])]
)
def test_weights_that_cannot_arrive_are_told(learner):
    with pytest.warns(AutoForestWarning, match="takes no sample weights") as caught:
        classifier(learners=[learner], cv=2).fit(X, label, np.arange(len(X)) + 1)
    assert len(caught) == 1


def test_the_users_own_boosters_get_one_thread_and_a_seed_and_leave_no_litter(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    ours = shipped(classifier(learners=[lightgbm.LGBMClassifier(n_estimators=3, verbose=-1)], cv=2).fit(X, label))[0]
    assert ours.n_jobs == 1 and ours.random_state is not None
    ours = shipped(classifier(learners=[catboost.CatBoostClassifier(iterations=3)], cv=2).fit(X, label))[0]
    assert ours.get_params()["thread_count"] == 1 and ours.random_seed_
    ours = shipped(regressor(learners=[catboost.CatBoostRegressor(iterations=3, random_seed=7)], cv=2).fit(X, value))[0]
    assert ours.random_seed_ == 7
    assert not list(Path().iterdir()) and not capfd.readouterr().out


@pytest.mark.parametrize("stages", [[], ["target_encoding"]])
def test_a_bootstrap_fold_pairs_each_row_with_its_own_target(stages):
    rows, values, _ = table(300)
    drawn = np.random.default_rng(0).integers(300, size=300)
    cv = [(drawn, np.setdiff1d(np.arange(300), drawn))]
    assert regressor(learners=["linear"], stages=stages, cv=cv).fit(rows, values).oof_score_ < 0.4 * values.std()
