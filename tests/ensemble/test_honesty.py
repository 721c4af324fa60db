"""Reported scores must not be better than what new rows will show."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import TargetEncoder
from support import classifier, regressor, search, table

from automl_forest import CascadeClassifier, CascadeRegressor, Monitor, Stage

rng = np.random.default_rng(0)
NOISE = pd.DataFrame({"code": pd.Categorical(rng.integers(150, size=900)), "x": rng.integers(4, size=900)})
COINS = rng.integers(2, size=900)


@pytest.mark.parametrize(
    "settings",
    [
        {"learners": KNeighborsClassifier(1)},
        {"learners": ["random_forest", "extra_trees"]},
        {"learners": ["lightgbm", "linear"], "stages": ["target_encoding"]},
        {
            "learners": "random_forest",
            "stages": [Stage("theirs", transformer=TargetEncoder, form="codes", supervised=True)],
        },
    ],
)
def test_random_labels_stay_at_chance_at_every_depth(settings):
    model = classifier(metric="roc_auc", max_layers=4, **settings).fit(NOISE, COINS)
    assert max(model.layer_scores_) < 0.57


def test_a_search_of_random_labels_reports_chance():
    assert (
        search(learners=["knn", "lightgbm"], stages=["target_encoding"], n_trials=12, metric="roc_auc")
        .fit(NOISE, COINS)
        .oof_score_
        < 0.57
    )


@pytest.mark.parametrize("cv", [None, GroupKFold(3)])
def test_a_label_fixed_per_group_cannot_be_memorised(cv):
    groups = np.repeat(np.arange(150), 6)
    X = pd.DataFrame(rng.normal(size=(150, 3))[groups]).assign(who=pd.Categorical(groups))
    settings = {"learners": ["random_forest", "knn", "lightgbm"], "metric": "roc_auc", "max_layers": 3}
    y = COINS[groups]
    assert classifier(**settings).fit(X, y, groups=np.arange(len(y))).oof_score_ > 0.95
    for stages in ([], ["target_encoding"]):
        assert classifier(cv=cv, stages=stages, **settings).fit(X, y, groups=groups).oof_score_ < 0.65


class Latest(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.latest_ = y.max()
        return self

    def predict(self, X):
        return np.full(len(X), self.latest_)


@pytest.mark.parametrize("cv", ["time", TimeSeriesSplit(4)])
def test_no_layer_trains_on_the_future(cv):
    moment = np.arange(300.0)
    member = {"learner": "Latest"}
    X = rng.normal(size=(300, 2))
    model = regressor(learners=Latest(), recipe={"layers": [[member], [member]]}, max_layers=2, cv=cv).fit(X, moment)
    covered = ~np.isnan(model.oof_prediction_)
    assert not covered[:40].any() and covered[70:].all()
    assert (model.oof_prediction_[covered] < moment[covered]).all()
    np.testing.assert_allclose(model.predict(X), 299)  # The final model has seen the latest rows.


@pytest.mark.parametrize("classifies", [False, True])
def test_under_time_order_later_targets_do_not_reach_earlier_scores(classifies):
    """The blend, its calibration and its correction are all fitted on out-of-fold rows, of which most come later."""
    X, value, label = table(1200)
    recipe = {"layers": [[{"learner": name} for name in ("linear", "knn", "svm")]], "correction": True}
    model, y = (classifier(), label) if classifies else (regressor(), value)
    model.set_params(recipe=recipe, cv="time")
    before = model.fit(X, y).oof_prediction_
    after = model.fit(X, np.concatenate([y[:1000], y[:999:-1]])).oof_prediction_
    assert model.recipe_["correction"] and not np.isnan(before[200:]).any()
    np.testing.assert_allclose(after[:1000], before[:1000], atol=1e-6)


def test_a_layer_that_only_reads_labels_back_is_refused():
    """With few distinct rows, an out-of-fold vector tells the layer above which labels were left out."""
    cells = np.random.default_rng(1).integers(20, size=(6000, 2))
    y = np.random.default_rng(2).random(6000) < 0.3 + cells[:, 0] / 50
    members = [{"learner": "random_forest"}, {"learner": "extra_trees"}]
    settings = {"cv": KFold(5), "random_state": 0}
    forced = CascadeRegressor(recipe={"layers": [members, members]}, **settings).fit(cells[:1500], y[:1500])
    grown = CascadeRegressor(**settings).fit(cells[:1500], y[:1500])
    assert forced.oof_score_ < root_mean_squared_error(y[1500:], forced.predict(cells[1500:])) - 0.03
    assert len(grown.layer_scores_) == 1


@pytest.mark.parametrize("seed", range(3))
def test_equal_rows_do_not_flatter_an_upper_layer_of_the_deep_forest(seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(20, size=(7500, 2))
    y = rng.random(7500) < 0.3 + cells[:, 0] / 80
    values, classes = (
        each(random_state=0).fit(cells[:1500], y[:1500]) for each in (CascadeRegressor, CascadeClassifier)
    )
    assert len(values.layer_scores_) > 1
    assert root_mean_squared_error(y[1500:], values.predict(cells[1500:])) == pytest.approx(values.oof_score_, abs=0.02)
    assert log_loss(y[1500:], classes.predict_proba(cells[1500:])) == pytest.approx(classes.oof_score_, abs=0.03)


def test_early_stopping_does_not_choose_on_the_rows_that_it_scores():
    y = np.zeros(4)
    monitor = Monitor(np.zeros((4, 1)), y, lambda p: (p[:, 0] - y) ** 2, np.array([True, True, False, False]))
    monitor.report(1, np.array([0.0, 0, 5, 5]))
    monitor.report(2, np.array([4.0, 4, 1, 1]))
    assert monitor.best_step == 2
    assert monitor.honest_prediction[:, 0].tolist() == [4, 4, 5, 5]
