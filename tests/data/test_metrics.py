from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk
from support import classifier, regressor, table

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.registry import Registry

X, value, label = table(400)
grade = np.digitize(value, [-2, 0, 1.5])
weights = 1 + np.arange(len(X)) % 3


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("accuracy", sk.accuracy_score),
        ("balanced_accuracy", sk.balanced_accuracy_score),
        ("f1", partial(sk.f1_score, average="macro")),
        ("f1_weighted", partial(sk.f1_score, average="weighted")),
        ("mcc", sk.matthews_corrcoef),
        ("quadratic_kappa", partial(sk.cohen_kappa_score, weights="quadratic")),
        ("log_loss", sk.log_loss),
        ("roc_auc", partial(sk.roc_auc_score, multi_class="ovr")),
        ("map@1", partial(sk.top_k_accuracy_score, k=1)),
    ],
)
def test_classification_metrics_agree_with_scikit_learn(name, oracle):
    model = classifier(metric=name).fit(X, grade, weights)
    takes_labels = Registry().metric(name).takes == "labels"
    output = model.result_.labels(model.oof_prediction_) if takes_labels else model.oof_prediction_
    assert model.oof_score_ == pytest.approx(oracle(grade, output, sample_weight=weights), abs=1e-4)


def test_map_at_k_by_hand():
    probabilities = np.array([[0.5, 0.3, 0.2]] * 3)
    assert Registry().metric("MAP@2").function(np.arange(3), probabilities) == pytest.approx((1 + 1 / 2) / 3)


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("rmse", sk.root_mean_squared_error),
        ("mae", sk.mean_absolute_error),
        ("mape", sk.mean_absolute_percentage_error),
        ("r2", sk.r2_score),
    ],
)
def test_regression_metrics_agree_with_scikit_learn(name, oracle):
    model = regressor(metric=name).fit(X, value + 20, weights)
    assert model.oof_score_ == pytest.approx(oracle(value + 20, model.oof_prediction_, sample_weight=weights))


@pytest.mark.parametrize("learner", ["lightgbm", "xgboost", "catboost", "mlp"])
def test_a_quantile_drives_the_objective(learner):
    y = value + np.random.default_rng(0).normal(0, 3, len(X))
    assert 0.7 < (regressor(learners=learner, metric="pinball@0.9", cv=3).fit(X, y).oof_prediction_ > y).mean() < 0.97


@pytest.mark.parametrize("name", ["f1", "balanced_accuracy"])
def test_thresholds_are_tuned_for_a_rare_class(name):
    X, value, _ = table(4000)
    y = np.random.default_rng(1).random(4000) < 0.25 * (value > 1)
    score = sk.get_scorer(name)
    tuned, plain = (classifier(learners="linear", metric=each).fit(X[:2000], y[:2000]) for each in (name, None))
    assert score(tuned, X[2000:], y[2000:]) > score(plain, X[2000:], y[2000:]) + 0.1


def cost(y_true, y_pred):
    return np.mean(5 * ((y_true == "yes") & (y_pred == "no")) + ((y_true == "no") & (y_pred == "yes")))


@pytest.mark.parametrize(
    ("own", "name"),
    [
        (sk.roc_auc_score, "roc_auc"),
        (sk.get_scorer("neg_log_loss"), "log_loss"),
        (sk.get_scorer("roc_auc"), "roc_auc"),
        (sk.log_loss, "log_loss"),
    ],
)
def test_callables_and_scorers_keep_their_natural_sign(own, name):
    theirs, ours = (classifier(learners="linear", metric=each).fit(X, label) for each in (own, name))
    assert theirs.oof_score_ == pytest.approx(ours.oof_score_, abs=1e-4)
    assert theirs.result_.greater_is_better == ours.result_.greater_is_better


def test_own_metrics_see_the_users_labels_and_values():
    model = classifier(metric=cost).fit(X, label)
    assert not model.result_.greater_is_better
    assert (model.predict(X) == "yes").mean() > (label == "yes").mean()
    assert 0 < regressor(metric=sk.get_scorer("neg_median_absolute_error")).fit(X, value).oof_score_ < 1


def test_a_metric_that_cannot_be_used_is_explained():
    with pytest.raises(AutoForestError, match="cannot tell right answers"):
        classifier(metric=lambda y, p: 1.0).fit(X, label)
    with pytest.raises(AutoForestError, match="takes no sample_weight"):
        classifier(metric=cost).fit(X, label, weights)
