import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from support import classifier, search, table

from automl_forest import AutoForestError, load
from automl_forest.estimators import targets

X, value, label = table()
Y = pd.DataFrame({"high": value > 0.3, "low": value < -1, "kind x": (X["kind"] == "x") ^ (X["a"] > 1.5)}).astype(int)
QUICK = ["--learners", "linear", "--stages", "", "--n-trials", 2]


@pytest.fixture(scope="module")
def model():
    return classifier(cv=2).fit(X, Y)


def test_each_column_is_what_a_fit_of_that_label_gives(model):
    alone = [classifier(cv=2).fit(X, Y[name]) for name in Y]
    np.testing.assert_array_equal(model.predict_proba(X).T, [each.predict_proba(X)[:, 1] for each in alone])
    np.testing.assert_array_equal(model.predict(X).T, [each.predict(X) for each in alone])
    assert model.oof_score_ == pytest.approx(log_loss(Y.to_numpy().ravel(), model.oof_prediction_.ravel()), rel=1e-3)
    assert model.label_names_ == list(Y) == model.leaderboard_["label"].unique().tolist()
    assert model.feature_importances_.sum() == pytest.approx(1) and list(model.feature_names_in_) == list(X)
    assert model.transform(X).shape == (len(X), len(model.get_feature_names_out()))


@pytest.mark.parametrize("y", [Y.iloc[:, :2].to_numpy(bool), Y.to_numpy().tolist()], ids=["two", "three"])
def test_scikit_learn_can_score_it(y):
    assert cross_val_score(classifier(learners="linear", cv=2), X, y, cv=2, scoring="roc_auc").min() > 0.9


def test_sparse_labels_and_pairs_that_can_be_read_only_once():
    model = classifier(learners="linear", cv=KFold(2).split(X)).fit(X, sparse.csr_matrix(Y))
    assert roc_auc_score(Y, model.predict_proba(X)) > 0.9


def test_a_column_is_about_the_positive_class_wherever_that_stands():
    words = Y.assign(low=np.where(Y["low"], "cold", "mild"))
    model = classifier(learners="linear", cv=2).fit(X, words)
    assert model.pos_label_ == [1, "cold", 1] and roc_auc_score(Y["low"], model.predict_proba(X)[:, 1]) > 0.9
    assert (model.predict(X) == words).to_numpy().mean() > 0.85


def test_thresholds_and_copies(model, tmp_path):
    changed = pickle.loads(pickle.dumps(model))
    changed.estimators_[1].set_params(threshold=0.1)
    changed.save(tmp_path / "model")
    loaded, probabilities = load(tmp_path / "model"), model.predict_proba(X)
    assert loaded.label_names_ == list(Y) and loaded.threshold_ == pytest.approx([0.5, 0.1, 0.5])
    np.testing.assert_array_equal(loaded.predict(X), probabilities >= [0.5, 0.1, 0.5])
    np.testing.assert_array_equal(loaded.set_params(threshold=0.8).predict(X), probabilities >= 0.8)


def test_explanations_add_up_for_each_label(model):
    values = model.explain(X[:3])
    totals = [values[name].sum(axis=1) + values.attrs["base_value"][name] for name in Y]
    np.testing.assert_allclose(np.transpose(totals), model.predict_proba(X[:3]), atol=1e-5)


def test_compacting_leaves_the_whole_model_as_it_was(model):
    before = model.predict_proba(X)
    small = model.compact(X, tolerance=5, without="extra_trees")
    assert all(set(each.result_.plugins) == {"linear"} for each in small.estimators_)
    assert roc_auc_score(Y, small.predict_proba(X)) > 0.9
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_the_recipe_keeps_each_labels_members(tmp_path):
    found = search(run_dir=tmp_path, n_trials=2).fit(X, Y)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["target-1", "target-2", "target-3"]
    again = classifier(recipe=json.loads(json.dumps(found.recipe_)), cv=2).fit(X, Y[["kind x", "low"]])
    assert again.estimators_[0].recipe_["layers"] == found.estimators_[2].recipe_["layers"]
    with pytest.raises(AutoForestError, match="not for 'other'"):
        again.fit(X, Y.rename(columns={"low": "other"}))


def test_what_one_target_leaves_of_the_time_goes_to_the_others(monkeypatch):
    clock = iter([0, 10, 50])
    with monkeypatch.context() as patched:
        patched.setattr(targets.time, "monotonic", lambda: next(clock))
        shares = [own["time_limit"] for own in targets.settings_by_target({"time_limit": None}, list(Y), started=0)]
    assert shares == [20, 25, 10]


def test_a_new_fit_forgets_the_last():
    model = classifier(learners="linear", cv=2).fit(X, label).fit(X, Y)
    assert not hasattr(model, "member_oof_") and not hasattr(model, "layer_scores_")
    with pytest.raises(AutoForestError, match=r"estimators_\[0\]"):
        model.report()
    assert model.fit(X, label).predict(X).shape == (len(X),)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.assign(low=0), "Label 'low'.*only one class"),
        (Y.assign(low=Y["low"].where(Y.index != 4)), r"Label 'low'.*missing.*rows 5"),
        (Y.assign(low=Y.index % 3), "'low' has 3"),
        (Y.set_axis(["a", "b", "a"], axis=1), "a name of its own"),
    ],
    ids=["constant", "gap", "three classes", "twins"],
)
def test_a_bad_label_is_named(y, message):
    with pytest.raises(AutoForestError, match=message):
        classifier().fit(X, y)


def test_on_the_command_line(command, in_threads, tmp_path):
    X.join(Y.assign(low=np.where(Y["low"], "yes", "no"))).to_csv("train.csv", index=False)
    labels = [word for name in Y for word in ("--target", name)]
    assert command("fit", "train.csv", *labels, *QUICK, "--out", "model").count("Out-of-fold log_loss") == 3
    assert command("compact", "model", "train.csv", "--out", "small").count("\n") >= 4
    command("predict", "small", "train.csv", "--explain", 3, "--threshold", 0.2)
    written = pd.read_csv("predictions.csv")
    assert roc_auc_score(Y, written[[f"probability_{name}" for name in Y]]) > 0.9
    assert (written["prediction_low"] == "yes").equals(written["probability_low"] >= 0.2)
    effects = written.filter(regex=r"(effect_\d|base_value)_low").sum(axis=1)
    np.testing.assert_allclose(effects, written["probability_low"], atol=1e-4)
    assert "Wrote model-3.html for 'kind x'" in command("report", "model") and (tmp_path / "model-3.html").exists()
    command("fit", "train.csv", *labels, "--recipe", "model", "--out", "again")
    assert load("again").label_names_ == list(Y)
    with pytest.raises(SystemExit, match=r"'a' has 200.*--task regression"):
        command("fit", "train.csv", "--target", "high", "--target", "a")
