import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_error, root_mean_squared_log_error
from support import classifier, regressor, search, table

from automl_forest import AutoForestRegressor
from automl_forest.contract.errors import AutoForestError

X, value, label = table()
is_yes = label == "yes"


@pytest.mark.parametrize("rare", [1, 2])
@pytest.mark.parametrize("learner", ["xgboost", "catboost", "lightgbm", "svm", "random_forest", "mlp"])
def test_a_very_rare_class_keeps_its_column(learner, rare):
    y = np.repeat(["a", "b", "c"], [50, 50, rare])
    model = classifier(learners=learner, cv=3).fit(X[: len(y)], y)
    assert model.predict_proba(X).shape == (len(X), 3)
    assert model.oof_prediction_.shape == (len(y), 3)
    np.testing.assert_allclose(model.oof_prediction_.sum(axis=1), 1)


@pytest.mark.parametrize(
    "y",
    [
        is_yes,
        np.where(is_yes, 1, -1),
        np.where(is_yes, "10", "2"),
        is_yes.astype(float),
        pd.Series(label, dtype=pd.CategoricalDtype(["unused", "yes", "no"])),
        pd.Series(is_yes, dtype="boolean"),
        pd.Series(is_yes, dtype="Int64"),
    ],
)
def test_labels_come_back_as_they_were_given(y):
    model = classifier().fit(X, y)
    predicted = model.predict(X)
    assert (predicted == np.asarray(y)).mean() > 0.85
    assert type(predicted.tolist()[0]) is type(pd.Series(y).tolist()[0])
    assert len(model.classes_) == 2
    np.testing.assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], predicted)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("make", [classifier, regressor])
def test_a_bad_target_is_named_by_row(make, bad):
    y = is_yes.astype(float)
    y[[4, 9]] = bad
    with pytest.raises(AutoForestError, match="rows 5, 10"):
        make().fit(X, y)


def test_one_class_is_refused():
    with pytest.raises(AutoForestError, match="only one class"):
        classifier().fit(X, np.ones(len(X)))


def test_a_constant_target_gives_a_constant_model():
    np.testing.assert_allclose(
        regressor(learners=["catboost", "random_forest"]).fit(X, np.full(len(X), 7.0)).predict(X), 7
    )


def test_a_metric_of_the_other_task_is_explained():
    with pytest.raises(AutoForestError, match="rmse is a regression metric"):
        classifier(metric="rmse").fit(X, label)


def test_weights_and_groups_are_taken_by_position():
    rng = np.random.default_rng(0)
    weights, groups = rng.uniform(0, 5, len(X)), rng.integers(20, size=len(X))
    shuffled = rng.permutation(len(X))
    plain = regressor().fit(X, value, weights, groups)
    indexed = regressor().fit(X, value, pd.Series(weights, shuffled), pd.Series(groups, shuffled))
    np.testing.assert_array_equal(plain.predict(X), indexed.predict(X))
    assert plain.oof_score_**2 == pytest.approx(mean_squared_error(value, plain.oof_prediction_, sample_weight=weights))


@pytest.mark.parametrize("argument", ["sample_weight", "groups"])
def test_lengths_are_checked(argument):
    with pytest.raises(AutoForestError, match=argument):
        regressor().fit(X, value, **{argument: np.ones(5)})


def test_rows_of_weight_zero_teach_nothing():
    spoiled = np.where(np.arange(len(X)) % 2, value, 1000)
    model = regressor(learners=["knn", "random_forest", "lightgbm"]).fit(X, spoiled, np.arange(len(X)) % 2)
    assert model.predict(X).max() < 20


def test_rmsle_is_trained_on_the_log_scale():
    y = np.exp(value + 3)
    model = regressor(learners="linear", metric="rmsle").fit(X, y)
    assert model.predict(X.assign(a=-50)).min() >= 0
    assert model.oof_score_ == pytest.approx(root_mean_squared_log_error(y, model.oof_prediction_))
    assert model.oof_score_ < 0.8


@pytest.mark.parametrize("learner", ["lightgbm", "xgboost", "linear", "random_forest", "svm", "mlp"])
def test_a_target_far_from_zero_keeps_its_precision(learner):
    assert regressor(learners=[learner, "knn"]).fit(X, value + 1e10).oof_score_ < 1.2


def test_several_targets():
    Y = np.column_stack([value, -10 * value])
    for model in (regressor(learners=["lightgbm", "random_forest"]), search(AutoForestRegressor)):
        predicted = model.fit(X, Y).predict(X)
        assert predicted.shape == model.oof_prediction_.shape == Y.shape
        assert np.corrcoef(predicted[:, 1], Y[:, 1])[0, 1] > 0.9
