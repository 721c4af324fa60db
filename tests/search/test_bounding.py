import numpy as np
import pytest
from sklearn.metrics import log_loss
from support import search, table

from automl_forest import AutoForestRegressor, Learner, Start
from automl_forest.contract.errors import AutoForestError
from automl_forest.training.fitted import FittedLearner

X, value, label = table(400)
value = value + 2 * np.sin(2 * X["a"].to_numpy())
X_new = table(2000, seed=1)[0]
LEARNERS = ["linear", "knn", "svm"]


def folds(model):
    return [len(member.folds) for layer in model.result_.model.layers for member in layer.members]


def test_a_search_keeps_fewer_folds_with_the_same_record_and_almost_the_same_prediction():
    thinned, whole = (
        search(AutoForestRegressor, learners=LEARNERS, **each).fit(X, value) for each in ({}, {"thinning": 0})
    )
    assert set(folds(whole)) == {5} and min(folds(thinned)) >= 1 and sum(folds(thinned)) < sum(folds(whole))
    assert thinned.recipe_ == whole.recipe_ and thinned.oof_score_ == whole.oof_score_
    assert np.mean((thinned.predict(X_new) - whole.predict(X_new)) ** 2) < 2 * 0.004 * whole.oof_score_**2


def test_thinned_probabilities_depend_on_the_seed_alone():
    one, two, whole = (
        search(learners=LEARNERS, **each).fit(X, value > 1) for each in ({"n_jobs": 1}, {"n_jobs": 2}, {"thinning": 0})
    )
    p, q = whole.predict_proba(X_new), one.predict_proba(X_new)
    np.testing.assert_array_equal(q, two.predict_proba(X_new))
    assert sum(folds(one)) < sum(folds(whole)) and np.mean(np.sum(p * np.log(p / q), axis=1)) < 0.004 * whole.oof_score_


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when a model predicts: by 50 ms for an SVM, and by 10 ms for any other."""

    class Clock:
        now = 0.0

        @classmethod
        def perf_counter(cls):
            return cls.now

    def predict(self, values, real=FittedLearner.predict):
        Clock.now += 0.05 if "SVM" in type(self.estimator).__name__ else 0.01
        return real(self, values)

    monkeypatch.setattr("automl_forest.ensemble.compaction.costs.time", Clock)
    monkeypatch.setattr(FittedLearner, "predict", predict)
    return Clock


@pytest.mark.parametrize("limit", [15, 40, 100])
def test_a_limit_on_latency_is_met_and_the_scores_are_the_models_own(clock, limit):
    model = search(AutoForestRegressor, learners=LEARNERS, max_predict_ms=limit, thinning=0).fit(X, value)
    started = clock.now
    model.predict(X_new[:1])
    assert 0 < 1000 * (clock.now - started) <= limit and "To meet max_predict_ms" in model.notes_[-1]
    assert set(model.leaderboard_.query("learner == 'svm'")["status"]) == {"ok" if limit == 100 else "dropped"}
    assert model.oof_score_ == pytest.approx(np.sqrt(np.mean((value - model.oof_prediction_) ** 2)))
    if len(model.member_oof_) == 1:
        np.testing.assert_allclose(*model.member_oof_.values(), model.oof_prediction_)
    assert model.recipe_["correction"] == (len(folds(model)) > 1)


def test_a_limit_that_no_member_meets_is_an_error(clock):
    with pytest.raises(AutoForestError, match="max_predict_ms"):
        search(max_predict_ms=5).fit(X, label)


def test_a_residual_layer_survives_thinning_a_limit_on_latency_and_compacting(clock):
    """Its sources are twins, so it magnifies any difference between them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 6))
    y = X[:, :3].sum(axis=1) + 3 * (X[:, 3] * X[:, 4] > 0) + rng.logistic(size=len(X)) > 1.5
    tree = Learner(
        "tree",
        regressor="sklearn.tree:DecisionTreeRegressor",
        classifier="sklearn.dummy:DummyClassifier",
        portfolio=lambda _: [Start({"min_samples_leaf": 40}, residual=True)],
    )
    whole, thinned, quick = (
        search(learners=["linear", tree], n_trials=12, cv=3, **each).fit(X[:3000], y[:3000])
        for each in ({"thinning": 0}, {}, {"max_predict_ms": 70})
    )
    p = whole.predict_proba(X[3000:])
    for model, bound in [(thinned, 0.004), (whole.compact(X[:3000], 0.02), 0.03)]:
        assert len(model.layer_scores_) == 2
        assert np.mean(np.sum(p * np.log(p / model.predict_proba(X[3000:])), axis=1)) < bound * whole.oof_score_
    assert len(quick.layer_scores_) == 2 and sum(folds(quick)) <= 5
    flat = whole.compact(X[:3000], without="tree")
    losses = [log_loss(y[3000:], each.predict_proba(X[3000:])) for each in (quick, flat)]
    assert losses[0] < 0.97 * losses[1]
