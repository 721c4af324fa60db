"""``features=`` and frame stages."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from support import classifier, regressor, search

from automl_forest import AutoForestError, AutoForestWarning, Stage, load
from automl_forest.contract.registry import Registry
from automl_forest.data.preparation import prepare
from automl_forest.testing import check_stage

rng = np.random.default_rng(0)
N = 300
titles = rng.choice(["Mr", "Mrs", "Dr"], N)
X = pd.DataFrame(
    {
        "name": [f"n{at}_{title}" for at, title in enumerate(titles)],
        "a": rng.integers(0, 50, N),
        "b": rng.normal(size=N).round(3),
        "shop": [f"s{each}" for each in rng.integers(N // 3, size=N)],
    },
    index=rng.permutation(N) + 7,
)
value = 3.0 * (titles == "Mrs") + X["b"].to_numpy() + rng.normal(0, 0.3, N)
label = (value > 1.5).astype(int)
coins = rng.integers(2, size=N)
LINEAR = {"learners": ["linear"], "cv": 3}


def with_title(frame):
    return frame.assign(title=frame["name"].str.partition("_")[2], total=frame["a"] + frame["b"])


class ShopMeans(TransformerMixin, BaseEstimator):
    """Target encoding at its most careless: it would give each training row its own label back."""

    def fit(self, X, y):
        self.means_ = pd.Series(y).groupby(X["shop"]).mean()
        return self

    def transform(self, X):
        return X[["b"]].assign(mean=X["shop"].map(self.means_).astype(float))


TITLES = Stage("titles", transformer=partial(FunctionTransformer, with_title), form="frame")
MEANS = Stage("means", transformer=ShopMeans, form="frame", supervised=True)


def test_what_a_function_returns_is_the_table():
    model, by_hand = regressor(features=with_title).fit(X, value), regressor().fit(with_title(X), value)
    np.testing.assert_array_equal(model.predict(X), by_hand.predict(with_title(X)))
    np.testing.assert_array_equal(model.predict_interval(X), by_hand.predict_interval(with_title(X)))
    pd.testing.assert_frame_equal(model.explain(X[:2]), by_hand.explain(with_title(X[:2])))
    assert model.feature_names_in_[model.feature_importances_.argmax()] == "title"
    assert np.corrcoef(model.compact(X).predict(X), value)[0, 1] > 0.9


def test_columns_may_name_what_is_read_and_what_is_returned():
    columns = {"a": "ignore", "total": "ignore", "shop": "category"}
    model = regressor(features=lambda frame: with_title(frame).drop(columns="shop"), columns=columns, **LINEAR)
    assert model.fit(X, value).result_.schema.features == ["b", "title"]
    with pytest.raises(AutoForestError, match="no column 'totals'"):
        model.set_params(columns={"totals": "ignore"}).fit(X, value)


def test_the_code_gets_the_types_of_the_fit_and_cannot_change_the_users_table():
    def record(frame):
        seen.append(frame.copy())
        frame["b"] = 2 * frame["b"]
        return frame

    seen = []
    typed = X.assign(day=pd.date_range("2020-01-01", periods=N), flag=X["b"] > 0, one=1).reset_index(drop=True)
    model = regressor(features=record, **LINEAR).fit(typed, value)
    model.predict(typed.astype("string").iloc[:, ::-1].assign(extra=0))
    pd.testing.assert_frame_equal(seen[-1], typed)
    model.predict(typed[:1].assign(name=np.nan, a=None))
    assert seen[-1]["name"].str.len().isna().all() and seen[-1]["a"].dtype == float


def test_arrays_have_numbered_columns():
    numbers = X[["a", "b"]].to_numpy()
    model = regressor(features=lambda frame: (frame[0] * frame[1]).to_frame("product"), **LINEAR)
    y = numbers.prod(axis=1) + 3 * value
    assert model.fit(numbers, y).score(numbers, y) > 0.9


BAD = {
    "got 300 rows and returned 299": lambda frame: frame[1:],
    "changed the order or the index": lambda frame: frame.sort_values("b"),
    "in another order": lambda frame: frame.sort_values("b", ignore_index=True),
    "raised KeyError: 'nope'": lambda frame: frame["nope"],
    "but returned None": lambda frame: None,
    "of type Series": lambda frame: frame["a"],
    "returned no columns": lambda frame: frame[[]],
    "appear twice": lambda frame: frame[["a", "a"]],
}


@pytest.mark.parametrize("message", BAD)
def test_bad_code_gets_a_clear_error(message):
    with pytest.raises(AutoForestError, match=message):
        regressor(features=BAD[message]).fit(X, value)
    stage = Stage("bad", transformer=partial(FunctionTransformer, BAD[message]), form="frame")
    with pytest.raises(AutoForestError, match=message.removeprefix("raised ")):
        regressor(stages=[stage], **LINEAR).fit(X, value)


def test_other_mistakes_are_named():
    with pytest.raises(AutoForestError, match="must be a function"):
        regressor(features="title").fit(X, value)
    for settings in ({"features": with_title}, {"stages": [TITLES]}):
        with pytest.raises(AutoForestError, match="sparse input"):
            regressor(**settings).fit(sparse.eye(N, 3), value)
    with pytest.raises(AutoForestError, match="chooses its columns by the target"):
        classifier(features=SelectKBest(k=3)).fit(np.random.default_rng(0).normal(size=(N, 40)), coins)
    with pytest.raises(AutoForestError, match="lacks 'name'"):
        regressor(features=with_title, **LINEAR).fit(X, value).predict(X.drop(columns="name"))
    with pytest.warns(AutoForestWarning, match="'n' from other rows"):
        regressor(features=lambda frame: frame.assign(n=frame.groupby("shop")["a"].transform("size"))).fit(X, value)


@pytest.mark.parametrize("settings", [{"features": ShopMeans()}, {"stages": [MEANS]}], ids=["features", "stage"])
def test_target_encoding_finds_a_signal_and_leaves_random_labels_at_chance(settings):
    assert roc_auc_score(coins, ShopMeans().fit_transform(X, pd.Series(coins, X.index))["mean"]) > 0.75
    for model in (classifier(cv=3, **settings), search(cv=3, **settings)):
        assert abs(roc_auc_score(coins, model.fit(X, coins).oof_prediction_[:, 1]) - 0.5) < 0.1
    by_shop = X["shop"].str[1:].astype(int) % 2
    assert classifier(metric="roc_auc", **settings, **LINEAR).fit(X, by_shop).oof_score_ > 0.9


@pytest.mark.parametrize("cv", [3, "time"])
def test_no_held_out_label_reaches_a_folds_table(cv):
    options = {"metric": None, "seed": 0, "registry": Registry(), "choose_folds": lambda *_: (3, 3)}
    whole = prepare(X, value, classifies=False, cv=cv, features=ShopMeans(), **options).data
    for data in (whole, whole.take(np.arange(200), 2)):  # An audit takes some rows.
        for at, fold in enumerate(data.plan.folds):
            means = pd.Series(value[fold.train]).groupby(X["shop"].to_numpy()[fold.train]).mean()
            expected = X["shop"].iloc[fold.held_out].map(means)
            np.testing.assert_allclose(data.in_fold(at).table.values[fold.held_out, 1], expected, atol=1e-5)
            changed = data.y.copy()
            changed[fold.held_out] += 100
            again = data.supervised.cross_fitted(changed, data.plan)
            np.testing.assert_array_equal(again.by_fold[at], data.supervised.by_fold[at])


def test_stages_are_not_shown_what_is_ignored_or_made_from_the_target():
    seen = set()
    spy = Stage("spy", transformer=lambda: FunctionTransformer(lambda f: seen.update(f) or f), form="frame")
    encode = make_column_transformer(
        (TargetEncoder(), ["shop"]), remainder="passthrough", verbose_feature_names_out=False
    )
    model = classifier(features=encode, stages=[spy], columns={"a": "ignore"}, **LINEAR).fit(X, label)
    assert seen == {"name", "b"}
    assert "Made from the target, and so fitted inside each fold: 'shop'." in model.notes_


def test_a_frame_stage_adds_its_new_columns_and_strings_are_categories():
    model = regressor(stages=[TITLES], **LINEAR).fit(X, value)
    [stage] = model.result_.model.layers[0].members[0].folds[0].stages
    assert stage.schema.features == ["title", "total"]
    by_hand = regressor(**LINEAR).fit(with_title(X), value)
    np.testing.assert_allclose(model.predict(X), by_hand.predict(with_title(X)), atol=1e-3)
    assert model.feature_names_in_[model.feature_importances_.argmax()] == "name"

    values = model.explain(X[:3], background=X[10:30])
    np.testing.assert_allclose(values.sum(axis=1) + values.attrs["base_value"], model.predict(X[:3]), atol=1e-4)
    is_mrs = titles == "Mrs"
    np.testing.assert_allclose(values["name"], 3 * (is_mrs[:3] - is_mrs[10:30].mean()), atol=0.3)
    with pytest.raises(AutoForestError, match="'titles' reads raw cells"):
        model.explain(X[:3])
    assert "titles" in model.report() and model.compact(X).predict_interval(X[:2]).shape == (2, 2)


def test_a_search_turns_a_frame_stage_on_and_its_run_folder_follows_the_code(tmp_path):
    def fit(stage, **settings):
        return search(stages=[stage], learners=["linear"], n_trials=8, cv=3, run_dir=tmp_path, **settings).fit(X, label)

    model = fit(TITLES)
    assert set(model.leaderboard_["stages"]) == {"", "titles"} and model.leaderboard_["stages"][0] == "titles"
    useless = Stage("titles", transformer=partial(FunctionTransformer, lambda frame: frame), form="frame")
    assert fit(useless).oof_score_ > 2 * model.oof_score_
    assert fit(useless, features=with_title).oof_score_ < 1.5 * model.oof_score_


def test_worker_processes_need_not_import_the_code():
    class Local(ShopMeans):
        pass

    stage = Stage("local", transformer=lambda: FunctionTransformer(lambda f: f.assign(c=f["b"] ** 2)), form="frame")
    settings = {"features": Local(), "stages": [stage], "n_jobs": 1, **LINEAR}
    there, here = (regressor(executor=each, **settings).fit(X, value) for each in ("processes", "threads"))
    np.testing.assert_allclose(there.predict(X), here.predict(X), atol=1e-5)


def test_stored_code_loads_only_with_trust(tmp_path):
    path = tmp_path / "model"
    for settings in ({"features": lambda frame: with_title(frame)}, {"features": ShopMeans()}, {"stages": [TITLES]}):
        model = regressor(**settings, **LINEAR).fit(X, value)
        model.save(path)
        with pytest.raises(AutoForestError, match="trust=True"):
            load(path)
        np.testing.assert_array_equal(load(path, trust=True).predict(X), model.predict(X))


def test_a_stored_model_with_both_still_predicts_the_same():
    stored = Path(__file__).parents[1] / "stored"
    rows = pd.DataFrame(json.loads((stored / "rows.json").read_text()))
    expected = json.loads((stored / "named-columns.json").read_text())
    np.testing.assert_allclose(load(stored / "named-columns.model").predict(rows), expected, atol=1e-3)


def test_check_stage():
    check_stage(MEANS, X=X)
    lengths = partial(FunctionTransformer, lambda frame: frame.assign(length=frame["text"].str.len()))
    check_stage(Stage("lengths", transformer=lengths, form="frame"))

    class Careless(ShopMeans):
        def fit_transform(self, X, y, folds):
            return self.fit(X, y).transform(X)

    with pytest.raises(AssertionError, match="leaks the target"):
        check_stage(Stage("careless", transformer=Careless, form="frame", supervised=True), X=X)


CODE = """
def title(names):
    return names.str.partition("_")[2]

def make(frame):
    return frame.assign(title=title(frame["name"]), total=frame["a"] + frame["b"])
"""
QUICK = ["--learners", "linear", "--stages", "", "--n-trials", 1]


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}], ids=["english", "german"])
def test_fit_and_predict_on_the_command_line(command, in_threads, dialect):
    Path("mine.py").write_text(CODE)
    X.assign(y=value).to_csv("train.csv", index=False, **dialect)
    X.to_csv("test.csv", index=False, **dialect)
    command("fit", "train.csv", "--target", "y", "--features", "mine.py:make", "--column", "title=category", *QUICK)
    Path("mine.py").unlink()
    with pytest.raises(SystemExit, match="--trust"):
        command("predict", "automl-forest.model", "test.csv")
    command("predict", "automl-forest.model", "test.csv", "--trust", "--explain", 1)
    written = pd.read_csv("predictions.csv")
    np.testing.assert_allclose(written["prediction"], load("automl-forest.model", trust=True).predict(X), atol=1e-4)
    assert np.corrcoef(written["prediction"], value)[0, 1] > 0.95 and "title" in set(written["reason_1"])


def test_compete_lets_the_code_read_the_id(command, in_threads):
    Path("mine.py").write_text(CODE)
    X.assign(y=value)[:200].to_csv("train.csv", index=False)
    X[200:].to_csv("test.csv", index=False)
    command("compete", ".", "--id", "name", "--features", "mine.py:make", *QUICK)
    assert np.corrcoef(pd.read_csv("submission.csv")["y"], value[200:])[0, 1] > 0.95
    for option, message in {"mine.py": "FILE.py:NAME", "no.py:make": "not exist", "mine.py:no": "defines no"}.items():
        with pytest.raises(SystemExit, match=message):
            command("compete", ".", "--id", "name", "--features", option)
