import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import KNeighborsRegressor
from support import classifier, python, search, table

from automl_forest import Learner, Metric, Stage, hookimpl
from automl_forest.contract.errors import AutoForestError, AutoForestWarning
from automl_forest.contract.registry import Registry
from automl_forest.testing import check_learner, check_stage

ROOT = Path(__file__).parents[2]
X, value, label = table()
BUILT_IN = Registry()


@pytest.mark.parametrize("name", BUILT_IN.names("learner"))
def test_every_built_in_learner_keeps_the_contract(name):
    check_learner(name)


@pytest.mark.parametrize("name", BUILT_IN.names("stage"))
def test_every_built_in_stage_keeps_the_contract(name):
    check_stage(name)


class Centring(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X - X.mean(axis=0)


def test_the_checks_catch_faults():
    with pytest.raises(AssertionError, match="learned next to nothing"):
        check_learner(Learner("knn", classifier=DummyClassifier))  # It has the name of a sound one.
    with pytest.raises(ZeroDivisionError):  # A search would pass over it in silence.
        check_learner(Learner("dummy", classifier=DummyClassifier, resize=lambda *_: {"rate": 1 / 0}))
    with pytest.raises(AssertionError, match="same alone"):
        check_stage(Stage("centring", transformer=Centring))


class Memorising(TransformerMixin, BaseEstimator):
    """Takes the folds, which promises to cross-fit, and then hands each training row the mean of its own kind."""

    def fit_transform(self, X, y, folds):
        return self.fit(X, y).transform(X)

    def fit(self, X, y):
        self.kinds_, rows = np.unique(np.nan_to_num(X[:, 0]), return_inverse=True)
        self.means_ = np.bincount(rows, y) / np.bincount(rows)
        return self

    def transform(self, X):
        return np.interp(np.nan_to_num(X[:, :1]), self.kinds_, self.means_)


class CrossFitted(Memorising):
    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X)


def test_a_stage_that_leaks_fails_its_check():
    with pytest.raises(AssertionError, match="leaks the target"):
        check_stage(Stage("memorising", transformer=Memorising, form="codes", supervised=True))
    check_stage(Stage("cross_fitted", transformer=CrossFitted, form="codes", supervised=True))


def test_a_plugin_through_every_hook():
    heard = []

    class Plugin:
        @hookimpl
        def learners(self):
            yield Learner("sgd", classifier=SGDClassifier, space=lambda t: {"alpha": t.suggest_float("alpha", 1e-3, 1)})

        @hookimpl
        def stages(self):
            yield Stage("pca", transformer="sklearn.decomposition:PCA")

        @hookimpl
        def metrics(self):
            yield Metric("hits", lambda y, p: (y == p).sum(), takes="labels", greater_is_better=True)

        @hookimpl
        def observe(self, event):
            heard.append(event.kind)

    model = search(learners=["sgd"], stages=["pca"], metric="hits", n_trials=8, plugins=[Plugin]).fit(X, label)
    assert model.oof_score_ > 160
    assert "pca" in set(model.leaderboard_["stages"])
    assert len({trial.params["sgd.alpha"] for trial in model.study_.trials if "sgd.alpha" in trial.params}) >= 5
    assert heard[0] == "start" and heard[-1] == "end" and heard.count("member") == 8 and "best" in heard


def test_a_misspelt_hook_and_a_taken_name_are_named():
    with pytest.raises(AutoForestError, match="lerners"):
        Registry([SimpleNamespace(lerners=hookimpl(lambda: []))])
    with pytest.raises(AutoForestError, match="learner named 'knn'"):
        Registry([Learner("knn", regressor=KNeighborsRegressor)])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import not_installed", "not_installed"),
        ("@hookimpl\ndef lerners(): ...", "lerners"),
        ("@hookimpl\ndef learners(): return [Learner('svm')]", "named 'svm'"),
        ("@hookimpl\ndef learners(): return 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_broken_installed_plugin_does_not_stop_the_others(tmp_path, monkeypatch, source, message):
    module = f"broken_{abs(hash(source))}"
    (tmp_path / f"{module}.py").write_text(f"from automl_forest import Learner, hookimpl\n{source}")
    (info := tmp_path / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[automl_forest]\naaa = {module}\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(AutoForestWarning, match=f"'aaa' of broken.*{message}"):
        assert np.mean(classifier(learners="svm").fit(X, label).predict(X) == label) > 0.8


def test_the_example_plugin_installs_and_the_search_uses_it(tmp_path):
    source = shutil.copytree(ROOT / "examples/outside_plugin", tmp_path / "source")
    python(
        "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", tmp_path / "site", source
    )
    options = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "cwd": tmp_path}
    assert "automl-forest-lda" in python("-m", "automl_forest", "plugins", **options).stdout
    script = """
from sklearn.datasets import load_iris
from automl_forest import AutoForestClassifier, load
from automl_forest.testing import check_learner
check_learner("lda")
X, y = load_iris(return_X_y=True)
AutoForestClassifier(n_trials=4, random_state=0).fit(X, y).save("model")
assert load("model").leaderboard_.query("learner == 'lda'").weight.sum() > 0 and load("model").score(X, y) > 0.9
"""
    python("-c", script, **options)
