"""A run folder gives the model that was asked for, and reuses only what is truly the same."""

import importlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from support import STORED, python, search, table

from automl_forest import AutoForestError, AutoForestRegressor, AutoForestWarning, CascadeClassifier, Learner, load
from automl_forest.contract.registry import Registry
from automl_forest.search.identity import code_digest
from automl_forest.search.run_folder import RunFolder, forget
from automl_forest.training.fits import Fit

X, value, label = table()


@pytest.fixture
def fitted_keys(monkeypatch):
    """The members that have really been fitted."""
    keys, call = set(), Fit.__call__

    def noting(fit, *arguments, **options):
        keys.add(fit.member.key_at(0))
        return call(fit, *arguments, **options)

    monkeypatch.setattr(Fit, "__call__", noting)
    return keys


def test_a_finished_search_can_be_extended(tmp_path, fitted_keys):
    first = search(run_dir=tmp_path).fit(X, label)
    fitted_keys.clear()
    second = search(run_dir=tmp_path, learners=["linear", "knn", "svm"], random_state=None).fit(X, label)
    assert len(second.leaderboard_) == 8 and second.leaderboard_["key"].is_unique
    assert set(first.leaderboard_["key"]) == set(second.leaderboard_["key"]) - fitted_keys
    studies = optuna.get_all_study_summaries(f"sqlite:///{tmp_path}/study.db")
    assert sum(study.n_trials for study in studies) == 8


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"learners": SVC(C=1e-4)}, {"learners": SVC(C=100)}),
        ({"learners": ["knn"]}, {"learners": ["linear"]}),
        ({"refits": 0}, {"refits": 2}),
        ({"refits": 2}, {"refits": 0}),
        ({"random_state": 0}, {"random_state": 1}),
        ({"cv": 2}, {"cv": 3}),
        ({"columns": {"b": "ignore"}, "learners": GaussianNB()}, {"learners": GaussianNB()}),
        ({"metric": lambda y, p: accuracy_score(y, p)}, {"metric": lambda y, p: accuracy_score(y, p) ** 2}),
    ],
)
def test_other_settings_give_the_model_that_was_asked_for(tmp_path, before, after):
    search(run_dir=tmp_path, n_trials=1, **before).fit(X, label)
    resumed, fresh = (search(run_dir=folder, n_trials=1, **after).fit(X, label) for folder in (tmp_path, None))
    np.testing.assert_array_equal(resumed.predict_proba(X), fresh.predict_proba(X))
    assert resumed.leaderboard_["score"].tolist() == fresh.leaderboard_["score"].tolist()


def test_earlier_work_waits_for_a_call_that_asks_for_it(tmp_path, fitted_keys):
    first = search(run_dir=tmp_path, learners="knn", n_trials=1).fit(X, label)
    search(run_dir=tmp_path, learners="linear", n_trials=1).fit(X, label)
    fitted_keys.clear()
    third = search(run_dir=tmp_path, n_trials=1).fit(X, label)
    assert len(third.leaderboard_) == 3 and not fitted_keys & set(first.leaderboard_["key"])


def test_a_member_that_a_limit_excluded_or_whose_file_is_gone_is_fitted_again(tmp_path):
    with pytest.raises(AutoForestError, match="max_predict_ms"):
        search(run_dir=tmp_path, n_trials=1, max_predict_ms=1e-6).fit(X, label)
    fresh = search(n_trials=1).fit(X, label)
    assert search(run_dir=tmp_path, n_trials=1).fit(X, label).recipe_ == fresh.recipe_
    shutil.rmtree(tmp_path / "members")
    again = search(run_dir=tmp_path, n_trials=1).fit(X, label)
    assert again.recipe_ == fresh.recipe_ and "fitted again" in again.notes_[-1]


def test_a_digest_is_of_the_code_that_is_loaded(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (source := tmp_path / "reloaded.py").write_text("def make(): return 1")
    module = importlib.import_module("reloaded")
    source.write_text("def make(): return 200")
    assert code_digest(module.make) != code_digest(importlib.reload(module).make)


def test_edited_plugin_code_is_fitted_again(tmp_path, monkeypatch):
    source = (
        "from sklearn.dummy import DummyRegressor\ndef make(): return DummyRegressor(strategy='constant', constant={})"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for constant in (1, 200):
        (tmp_path / "edited.py").write_text(source.format(constant))
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        importlib.invalidate_caches()
        model = search(AutoForestRegressor, learners=Learner("mine", regressor="edited:make"), run_dir=tmp_path / "run")
        assert model.fit(X, value).predict(X)[0] == constant
    assert "their settings or code differ" in model.notes_[-1]


def test_a_notebooks_code_has_one_digest_in_any_process():
    script = """
from sklearn.naive_bayes import GaussianNB
from automl_forest.search.identity import code_digest
SCALE = {scale}
class Mine(GaussianNB):
    def fit(self, X, y):
        return super().fit(X * SCALE, [each in {{"a", "b", "c"}} for each in y])
print(code_digest(Mine()))
"""
    first, again, edited = (python("-c", script.format(scale=scale)).stdout for scale in (1, 1, 2))
    assert first == again != edited


def test_a_digest_follows_closures_and_parameters():
    def scaled(factor):
        return lambda y: y * factor

    assert code_digest(scaled(np.ones(3))) == code_digest(scaled(np.ones(3))) != code_digest(scaled(np.zeros(3)))
    assert code_digest(SVC(class_weight={0: 1})) != code_digest(SVC(class_weight={0: 2}))


def test_upper_layers_are_resumed(tmp_path, fitted_keys):
    X = np.random.default_rng(0).normal(size=(2500, 8))
    y = np.digitize(X.sum(axis=1), [-3, 0, 3]) ** 2.0
    options = {"learners": ["linear", "extra_trees"], "cv": 3, "run_dir": tmp_path}
    first = search(AutoForestRegressor, n_trials=14, **options).fit(X, y)
    fitted_keys.clear()
    second = search(AutoForestRegressor, n_trials=1, **options).fit(X, y)
    assert len(second.layer_scores_) == len(first.layer_scores_) > 1 and len(fitted_keys) == 1
    assert len(search(AutoForestRegressor, n_trials=1, max_layers=1, **options).fit(X, y).layer_scores_) == 1
    assert len(search(AutoForestRegressor, n_trials=1, **options).fit(X, y).layer_scores_) > 1


def test_a_run_folder_refuses_other_work_and_keeps_other_files(tmp_path):
    (tmp_path / "members").mkdir()
    (mine := tmp_path / "members" / "mine.txt").write_text("keep")
    search(run_dir=tmp_path).fit(X, label)
    with pytest.raises(AutoForestError, match="other data"):
        search(run_dir=tmp_path).fit(X.assign(a=-X["a"]), label)
    with pytest.raises(AutoForestError, match="other metric"):
        search(run_dir=tmp_path, metric="accuracy").fit(X, label)
    with RunFolder(tmp_path, Registry()), pytest.raises(AutoForestError, match="Another run"):
        search(run_dir=tmp_path).fit(X, label)
    forget(tmp_path)
    assert len(search(run_dir=tmp_path).fit(X[:100], label[:100]).leaderboard_) == 4
    assert mine.read_text() == "keep"


@pytest.mark.parametrize("name", ["My%20Run", "run{1}", "why?", "a#b c"])
def test_any_folder_name_works(tmp_path, name):
    for n_rows in (1, 2):
        assert len(search(run_dir=tmp_path / name, n_trials=1).fit(X, label).leaderboard_) == n_rows
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_full_disk_costs_the_folder_and_not_the_search(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(RunFolder, "write", full)
    with pytest.warns(AutoForestWarning, match="No space left"):
        assert len(search(run_dir=tmp_path).fit(X, label).leaderboard_) == 4


def test_the_command_runs_no_code_from_a_folder_without_trust(command, in_threads, monkeypatch):
    X.assign(y=label).to_csv("train.csv", index=False)
    fit = ("fit", "train.csv", "--target", "y", "--out", "m", "--n-trials", 1, "--learners", "linear")
    command(*fit)

    class Payload:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    with RunFolder("m.run", Registry()) as folder:
        [file] = Path("m.run/members").iterdir()
        candidate = folder.read(file)
        candidate.payload = [Payload()]
        monkeypatch.setattr("skops.io.dumps", lambda _: 1 / 0)
        folder.write(candidate, file.name.split(".")[1])
    shutil.copytree("m.run", "copy.run")
    assert "--trust" in command(*fit) and not Path("ran").exists()
    assert load("m").score(X, label) > 0.85
    command(*fit, "--run-dir", "copy.run", "--trust")
    assert Path("ran").exists()


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*.run")), ids=lambda path: path.name)
def test_run_folders_of_every_format_resume(stored, tmp_path, fitted_keys):
    table = pd.read_csv(STORED / "run-table.csv")
    features = table[["size", "kind", "price"] if "money" in stored.name else ["size", "kind"]]
    scores = json.loads(stored.with_suffix(".scores.json").read_text())
    folder = shutil.copytree(stored, tmp_path / "run")
    model = search(learners=["linear", "naive_bayes"], stages=["target_encoding"], cv=2, n_trials=1, run_dir=folder)
    board = model.fit(features, table["y"]).leaderboard_.set_index("key")
    assert len(board) == len(scores) + 1 and set(scores) <= set(board.index)
    if stored.name == "format-1-money.run":
        assert set(scores) <= fitted_keys and "read differently" in " ".join(model.notes_)
        assert model.oof_score_ < 0.6 * min(scores.values())
    elif stored.name == "format-1-plain.run":
        assert not fitted_keys & set(scores)
        assert model.notes_ == [f"The search went on from {len(scores)} member(s) of the run folder."]
        assert board["score"][list(scores)].tolist() == list(scores.values())
    fitted_keys.clear()
    assert len(model.fit(features, table["y"]).leaderboard_) == len(scores) + 2 and len(fitted_keys) == 1


def test_members_of_format_1_that_cannot_be_vouched_for_are_all_fitted_again(tmp_path, fitted_keys):
    table, scores = pd.read_csv(STORED / "run-table.csv"), (STORED / "format-1-plain.scores.json").read_text()
    folder = shutil.copytree(STORED / "format-1-plain.run", tmp_path / "run")
    options = {"learners": ["linear", "naive_bayes"], "stages": ["target_encoding"], "cv": 2, "run_dir": folder}
    search(n_trials=1, refits=1, **options).fit(table[["size", "kind"]], table["y"])
    assert set(json.loads(scores)) < fitted_keys


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*.recipe.json")), ids=lambda path: path.name)
def test_recipes_of_every_format_give_the_same_model(stored):
    table = pd.read_csv(STORED / "run-table.csv")
    model = CascadeClassifier(recipe=json.loads(stored.read_text()), cv=2, random_state=0)
    model.fit(table[["size", "kind"]], table["y"])
    expected = json.loads(stored.with_suffix(".predictions.json").read_text())
    np.testing.assert_allclose(model.predict_proba(table.head(6)), expected, atol=1e-3)


def test_a_damaged_manifest_is_named_and_can_be_forgotten(tmp_path):
    search(run_dir=tmp_path, n_trials=1).fit(X, label)
    (tmp_path / "automl-forest.json").write_text("{")
    with pytest.raises(AutoForestError, match="is damaged"):
        search(run_dir=tmp_path, n_trials=1).fit(X, label)
    forget(tmp_path)
    assert len(search(run_dir=tmp_path, n_trials=1).fit(X, label).leaderboard_) == 1
