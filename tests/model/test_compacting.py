import numpy as np
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error
from support import classifier, regressor, table

from automl_forest import load
from automl_forest.contract.errors import AutoForestError

X, value, label = table(500)
X_new, value_new, label_new = table(3000, seed=1)
MEMBERS = [
    {"learner": "linear"},
    {"learner": "knn"},
    {"learner": "svm", "params": {"n_landmarks": 100}},
    {"learner": "knn", "params": {"n_neighbors": 40}, "stages": {"target_encoding": {}}},
]
RECIPE = {"layers": [MEMBERS], "correction": True}


def curved(X, value):
    return value + 2 * np.sin(2 * X["a"].to_numpy())


def n_folds(model):
    return sum(len(member.folds) for layer in model.result_.model.layers for member in layer.members)


def learners(model):
    return {member["learner"] for layer in model.recipe_["layers"] for member in layer}


@pytest.fixture(scope="module")
def whole():
    return regressor(learners=None, recipe=RECIPE, n_jobs=1).fit(X, curved(X, value))


@pytest.mark.parametrize("tolerance", [0.002, 0.01, 0.05])
def test_values_stay_within_the_tolerance_on_other_rows(whole, tolerance):
    before = whole.predict(X_new)
    small = whole.compact(X_new[:1000], tolerance)
    assert n_folds(small) < n_folds(whole) / 2
    added = np.mean((small.predict(X_new) - before)[1000:] ** 2)
    assert np.sqrt(1 + added / whole.oof_score_**2) - 1 < 1.5 * tolerance
    errors = [root_mean_squared_error(curved(X_new, value_new), each.predict(X_new)) for each in (small, whole)]
    assert errors[0] / errors[1] < 1.02 + 2 * tolerance
    np.testing.assert_array_equal(whole.predict(X_new), before)


@pytest.mark.parametrize("cuts", [[0], [-2, 0, 2]])
def test_probabilities_stay_within_the_tolerance(cuts):
    y, y_new = np.digitize(curved(X, value), cuts), np.digitize(curved(X_new, value_new), cuts)
    model = classifier(learners=None, recipe=RECIPE, n_jobs=1).fit(X, y)
    small = model.compact(X_new[:1000])
    assert n_folds(small) < n_folds(model) / 2
    p, q = model.predict_proba(X_new), small.predict_proba(X_new)
    assert np.mean(np.sum(p * np.log(p / q), axis=1)) < 0.015 * model.oof_score_
    assert log_loss(y_new, q) < 1.04 * log_loss(y_new, p)


def test_several_targets_each_keep_to_their_own_error():
    y = np.column_stack([1e4 * value + 1e9, curved(X, value)])
    model = regressor(learners=None, recipe=RECIPE, n_jobs=1).fit(X, y)
    added = np.mean((model.compact(X_new).predict(X_new) - model.predict(X_new)) ** 2, axis=0)
    assert (added < 0.05 * np.mean((y - model.oof_prediction_) ** 2, axis=0)).all()


def test_the_record_describes_the_new_model_and_survives_saving(whole, tmp_path):
    small = whole.compact(X_new)
    small.save(tmp_path / "small")
    loaded = load(tmp_path / "small")
    np.testing.assert_array_equal(loaded.predict(X_new), small.predict(X_new))
    assert f"Compacted to {n_folds(small)} of {n_folds(whole)} fitted models" in loaded.notes_[-1]
    assert not whole.notes_ and "before compacting" in loaded.report() and "compacting" not in whole.report()
    board, members = loaded.leaderboard_.set_index("key"), loaded.predict_members(X_new)
    assert set(board.query("weight != 0 or correction != 0").index) == set(members) == set(small.member_oof_)
    assert board["weight"].sum() == pytest.approx(1) and len(loaded.recipe_["layers"][0]) == len(members)
    blend = sum(board["weight"][key] * output for key, output in members.items())
    assert root_mean_squared_error(blend, loaded.predict(X_new)) < 0.3


def test_named_learners_and_stages_are_left_out_and_the_price_is_said(whole):
    assert "target_encoding" not in whole.compact(X_new, 1e-6, without="target_encoding").result_.plugins
    plain = whole.compact(X_new, without=["knn", "svm", "mlp"])
    assert learners(plain) == {"linear"} and "past the tolerance" in plain.notes_[-1]


def test_a_file_without_the_rmse_is_judged_by_its_deciles(whole, monkeypatch):
    monkeypatch.delitem(whole.result_.diagnostics, "rmse")
    small = whole.compact(X_new)
    assert n_folds(small) < n_folds(whole) / 2
    assert np.mean((small.predict(X_new) - whole.predict(X_new)) ** 2) < 0.025 * whole.oof_score_**2


def test_an_upper_layer_is_kept_where_it_is_needed():
    recipe = {"layers": [[{"learner": "linear"}, {"learner": "linear", "params": {"alpha": 99}}], [{"learner": "svm"}]]}
    model = regressor(learners=None, max_layers=None, recipe=recipe, n_jobs=1).fit(X, curved(X, value))
    small = model.compact(X_new, 0.02)
    assert len(small.recipe_["layers"]) == len(small.layer_scores_) == 2 and n_folds(small) < n_folds(model) / 2
    assert np.mean((small.predict(X_new) - model.predict(X_new)) ** 2) < 0.05 * model.oof_score_**2
    assert small.leaderboard_["weight"].sum() == pytest.approx(1) and small.report()
    assert len(model.compact(X_new, without="svm").recipe_["layers"]) == 1
    with pytest.raises(AutoForestError, match="No member of the first layer is left without 'linear'"):
        model.compact(X_new, without="linear")


def test_rows_that_are_screened_out_keep_their_prediction():
    X, value, _ = table(1500)
    recipe = {"layers": [[{"learner": "linear"}], [{"learner": "knn"}]]}
    model = classifier(learners=None, max_layers=None, recipe=recipe, screening=True, n_jobs=1)
    model.fit(X, curved(X, value) > 2)
    assert model.result_.model.layers[0].meta_encoder.screening_threshold is not None
    p, q = model.predict_proba(X_new), model.compact(X_new, 0.003).predict_proba(X_new)
    assert np.mean(np.sum(p * np.log(p / q), axis=1)) < 0.005 * model.oof_score_


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X_new[:10],), "at least 50 rows"),
        ((X_new, 0), "tolerance must be a positive number"),
        ((X_new, "1%"), "tolerance must be a positive number"),
        ((X_new, 0.01, ["kmn"]), "no learner or stage 'kmn'"),
        ((X_new[["a"]],), "lacks columns"),
    ],
)
def test_bad_input_is_named(whole, arguments, message):
    with pytest.raises(AutoForestError, match=message):
        whole.compact(*arguments)


def test_the_command_saves_a_smaller_model_and_says_what_it_gave_up(whole, command, tmp_path):
    whole.save("big.model")
    X_new.to_csv("rows.csv", index=False)
    said = command("compact", "big.model", "rows.csv", "--without", "svm")
    assert "without 'svm'" in said and "more RMSE" in said and "svm" not in learners(load("big.compact.model"))
    assert (tmp_path / "big.compact.model").stat().st_size < (tmp_path / "big.model").stat().st_size
    with pytest.raises(SystemExit, match=r"big\.model"):
        command("compact", "big.model", "rows.csv", "--out", "big.model")
