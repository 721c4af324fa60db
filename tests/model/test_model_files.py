import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer
from support import STORED, classifier, python, search, table

from automl_forest import Learner, Storable, hookimpl, load
from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member
from automl_forest.contract.registry import Registry
from automl_forest.ensemble.predictor import MetaEncoder
from automl_forest.model import archive, foreign

X, value, label = table()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "it.model"


def edit_manifest(path, edit):
    with zipfile.ZipFile(path) as file:
        entries = {name: file.read(name) for name in file.namelist()}
    manifest = json.loads(entries["manifest.json"])
    edit(manifest)
    with zipfile.ZipFile(path, "w") as file:
        for name, content in (entries | {"manifest.json": json.dumps(manifest)}).items():
            file.writestr(name, content)


def test_a_fresh_process_predicts_the_same_without_optuna(path, tmp_path):
    model = search(learners=None, stages=None).fit(X, label)
    model.save(path)
    moved = path.rename(tmp_path / "moved")
    X.to_parquet(tmp_path / "X")
    script = """
import sys, numpy, pandas, automl_forest
numpy.save("out", automl_forest.load("moved").predict_proba(pandas.read_parquet("X")))
assert not {"optuna", "skops"} & set(sys.modules)
"""
    python("-c", script, cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), model.predict_proba(X))
    pd.testing.assert_frame_equal(load(moved).leaderboard_, model.leaderboard_)
    manifest = archive.read_manifest(moved)
    assert manifest["schema"]["kind"] == "category: 3 levels" and manifest["libraries"]["numpy"] == np.__version__
    assert manifest["plugins"] and not manifest["outside_estimators"]


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*.model")), ids=lambda path: path.name)
def test_models_of_every_format_still_predict_the_same(stored):
    rows, model = pd.DataFrame(json.loads((STORED / "rows.json").read_text())), load(stored)
    expected = json.loads(stored.with_suffix(".json").read_text())
    np.testing.assert_allclose(getattr(model, "predict_proba", model.predict)(rows), expected["model"], atol=1e-3)
    if "members" in expected:
        np.testing.assert_allclose(list(model.predict_members(rows).values()), expected["members"], atol=1e-3)


def test_the_stored_models_hold_every_learner_and_stage():
    used = {name for stored in STORED.glob("format-*.model") for name in archive.read_manifest(stored)["plugins"]}
    assert used == {*Registry().names("learner"), *Registry().names("stage")}


def test_outside_estimators_need_no_trust(path):
    learners = [
        GradientBoostingClassifier(n_estimators=3),
        HistGradientBoostingClassifier(max_iter=3),
        KNeighborsClassifier(),
    ]
    model = classifier(learners=learners, cv=2).fit(X, label)
    model.save(path)
    np.testing.assert_array_equal(load(path).predict_proba(X), model.predict_proba(X))


def test_code_is_loaded_only_on_trust(path):
    class Local(GaussianNB):
        pass

    for model in (classifier(learners=Local()), classifier(stages=FunctionTransformer(copy_of))):
        model.fit(X, label).save(path)
        with pytest.raises(AutoForestError, match="trust=True"):
            load(path)
        np.testing.assert_array_equal(load(path, trust=True).predict_proba(X), model.predict_proba(X))


def test_a_pickle_of_format_1_finds_our_classes_where_they_are_now():
    """A notebook's learner names its base classes, and any cascade inside it, by their modules of that time."""
    for name, now in {"storable\nStorable": Storable, "engine.model\nBridge": MetaEncoder}.items():
        assert foreign.loads("pickle", f"cautoml_forest.{name}\n.".encode(), set(), True, archive._HOMES) is now


def copy_of(values):
    return values.copy()


def test_an_outside_estimator_is_checked_after_an_upgrade(path, monkeypatch):
    classifier(learners=GaussianNB()).fit(X, label).save(path)
    edit_manifest(path, lambda manifest: manifest["libraries"].update({"scikit-learn": "0.1"}))
    assert load(path).score(X, label) > 0.8
    monkeypatch.setattr(GaussianNB, "predict_proba", lambda self, X: np.full((len(X), 2), 0.5))
    with pytest.raises(AutoForestError, match=r"no longer predicts as it did.*scikit-learn was 0.1"):
        load(path)


class Mine(Storable, GaussianNB):
    pass


class MyPlugin:
    @hookimpl
    def learners(self):
        return [Learner("mine", classifier=Mine)]

    @hookimpl
    def stored_types(self):
        return {"mine.classifier": Mine}


def test_a_plugin_can_use_the_storable_contract(path):
    model = classifier(learners="mine", plugins=[MyPlugin]).fit(X, label)
    model.save(path)
    assert not archive.read_manifest(path)["outside_estimators"]
    np.testing.assert_array_equal(load(path, plugins=[MyPlugin]).predict_proba(X), model.predict_proba(X))
    with pytest.raises(AutoForestError, match="'mine' came from MyPlugin"):
        load(path)


def test_damaged_and_newer_files_are_explained(path):
    classifier().fit(X, label).save(path)
    whole = path.read_bytes()
    for damaged in (whole[: len(whole) // 2], b"", whole[:3000] + bytes(200) + whole[3200:]):
        path.write_bytes(damaged)
        with pytest.raises(AutoForestError, match="damaged"):
            load(path)
    path.write_bytes(whole)
    edit_manifest(path, lambda manifest: manifest.update(format=99))
    with pytest.raises(AutoForestError, match="newer automl-forest"):
        load(path)


def test_a_full_disk_leaves_the_previous_model_whole(path, monkeypatch):
    model = classifier().fit(X, label)
    model.save(path)
    before = path.read_bytes()

    def full(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", full)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_parameters_from_numpy_can_be_saved(path):
    start = {"learner": "knn", "params": {"n_neighbors": np.int64(5)}}
    search(starts=[start], n_trials=1, run_dir=path.with_suffix(".run")).fit(X, label).save(path)
    assert '{"n_neighbors": 5}' in json.dumps(load(path).leaderboard_["params"].tolist())
    assert Member("any", {"dtype": np.float32}).params == {"dtype": np.float32}


def test_damage_inside_the_compressed_state_is_explained(path):
    classifier().fit(X, label).save(path)
    content = bytearray(path.read_bytes())
    content[content.index(b"state.json") + len("state.json")] = 0xFF
    path.write_bytes(content)
    with pytest.raises(AutoForestError, match="damaged"):
        load(path)
