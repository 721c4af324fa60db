"""Exported files against the models that they came from, on rows that neither has seen."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import classifier, python, regressor, search

from automl_forest import AutoForestError, AutoForestWarning, Problem, Stage, hookimpl, load
from automl_forest.contract.registry import Registry
from automl_forest.data.scoring import Decision

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

ROOT = Path(__file__).parents[2]
TREES = {"n_estimators": 12}
LEARNERS = [
    *((name, {}) for name in ("linear", "naive_bayes", "knn", "svm")),
    *((name, TREES) for name in ("lightgbm", "xgboost", "catboost")),
    ("random_forest", {"n_estimators": 30, "min_samples_leaf": 3}),
    ("extra_trees", {"n_estimators": 30}),
    ("mlp", {"epochs": 2, "width": 16}),
]
STAGES = {name: {} for name in ("target_encoding", "arithmetic", "projections", "sparse_coding")}
STAGES |= {"eforest": TREES, "mgbdt": {"epochs": 1}}

pytestmark = pytest.mark.filterwarnings("error::automl_forest.AutoForestWarning")


def table(n=400, seed=0):
    """Numbers, categories and a date, all with gaps, and a target for each task."""
    rng = np.random.default_rng(seed)
    shop, aisle = rng.zipf(1.4, n) % 50, rng.integers(0, 18, n)
    X = pd.DataFrame({"size": rng.normal(size=n), "count": rng.integers(-4, 8, n) / 2, "kind": rng.choice([*"xyz"], n)})
    X["shop"], X["aisle"] = [f"shop {each}" for each in shop], [f"aisle {each}" for each in aisle]
    X["day"] = pd.Timestamp("1968-01-01") + pd.to_timedelta(rng.integers(0, 2 * 10**8, n), "s")
    value = (X["size"] * X["count"] + (X["kind"] == "x") + 3 * ((shop + aisle) % 2) + X["day"].dt.month / 6).to_numpy()
    targets = {
        "binary": value > 2,
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(value, [1.5, 4])],
        "regression": np.exp(value / 3),
        "several": np.column_stack([value, 1000 - value**2]),
    }
    return X.mask(rng.random(X.shape) < 0.04), targets


X, TARGETS = table()
NEW = table(200, seed=1)[0]


def fit(*layers, task="binary", X=X, y=None, correction=False, residual=False, **settings):
    make = classifier if task in ("binary", "multiclass") else regressor
    recipe = {"layers": layers, "correction": correction, "residual": residual}
    model = make(learners=None, max_layers=None, recipe=recipe, cv=2, executor="threads", n_jobs=1, **settings)
    return model.fit(X, TARGETS[task] if y is None else y)


def member(learner, params=None, **stages):
    return {"learner": learner, "params": params or {}, "stages": stages}


def feed(rows):
    """As the manual says."""

    def tensor(cells):
        if cells.dtype.kind == "M":
            return (cells - pd.Timestamp(0, tz=cells.dt.tz).as_unit("ms")).dt.total_seconds().to_numpy()
        if cells.dtype.kind == "m":
            return cells.dt.total_seconds().to_numpy()
        return cells.to_numpy(float) if cells.dtype.kind in "biuf" else cells.fillna("").to_numpy(object)

    return {name: tensor(cells) for name, cells in rows.items()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.onnx"


@pytest.fixture
def assert_exports(path):
    def check(model, rows=NEW, given=None):
        model.export(path, given)
        onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path)
        for part in (rows, rows[:1]):
            if hasattr(model, "classes_"):
                probabilities, label = session.run(["probabilities", "label"], feed(part))
                np.testing.assert_allclose(probabilities, model.predict_proba(part), atol=2e-5)
                assert label.tolist() == model.predict(part).tolist()
            else:
                [value] = session.run(["value"], feed(part))
                np.testing.assert_allclose(value, model.predict(part), rtol=2e-5, atol=2e-5, strict=True)

    return check


@pytest.mark.parametrize(
    ("learner", "params", "task"),
    [
        (*each, task)
        for each in LEARNERS
        for task in TARGETS
        if each[0] != "naive_bayes" or TARGETS[task].dtype != float
    ],
)
def test_learners(assert_exports, learner, params, task):
    assert_exports(fit([member(learner, params)], task=task))


@pytest.mark.parametrize("task", ["multiclass", "regression"])
@pytest.mark.parametrize("stage", STAGES)
def test_stages(assert_exports, stage, task):
    assert_exports(fit([member("linear", **{stage: STAGES[stage]})], task=task))


def test_every_built_in_that_a_search_picks_has_a_converter():
    registry, problem = Registry(), Problem("binary", 1000, 10, 2, levels=(5, 20))
    picked = {
        name
        for (kind, name), spec in registry.specs.items()
        if kind in ("learner", "stage") and not spec.unsuitable(problem)
    }
    assert picked == {*dict(LEARNERS), *STAGES, "completely_random"}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_catboost_with_combined_categories(assert_exports, task):
    model = fit([member("catboost", {"n_estimators": 20, "max_ctr_complexity": 3, "learning_rate": 0.2})], task=task)
    assert any(fold.learner.estimator.model_ for fold in model.result_.model.layers[0].members[0].folds)
    assert_exports(model)


def test_a_network_that_scales_by_rank_or_has_one_kind_of_column(assert_exports):
    network = member("mlp", {"epochs": 2, "width": 8, "scaling": "quantile", "frequency": 0.0})
    for names in (["size", "count"], ["kind", "shop"]):
        assert_exports(fit([network], X=X[names]), NEW[names])


def test_trees_with_no_split_and_a_link(assert_exports):
    stumps = member("lightgbm", TREES | {"min_child_samples": 1000})
    assert_exports(fit([stumps, member("xgboost", TREES | {"objective": "count:poisson"})], task="regression"))


def test_transformed_targets(assert_exports):
    assert_exports(fit([member("linear", log_target={})], task="regression"))
    assert_exports(fit([member("linear")], task="regression", metric="rmsle"))


def test_a_constant_target_and_a_class_that_a_fold_lacks(assert_exports):
    assert_exports(fit([member("linear")], task="regression", y=np.full(len(X), 3.5)))
    assert_exports(fit([member("linear")], task="multiclass", y=np.append(-1, TARGETS["binary"][1:])))


@pytest.mark.parametrize("task", ["multiclass", "several"])
def test_layers_and_corrections(assert_exports, task):
    layer = [member("linear"), member("knn"), member("lightgbm", TREES)]
    model = fit(layer, layer, layer[:2], task=task, correction=True)
    assert len(model.result_.model.layers) == 3 and model.result_.model.layers[-1].correction
    assert_exports(model)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_residual_layers(assert_exports, task):
    model = fit(
        [member("linear", {"alpha": 3000.0})], [member("lightgbm", TREES), member("svm")], task=task, residual=True
    )
    lower, upper = model.result_.model.layers
    assert lower.meta_encoder.residual_task and upper.weights.any()
    assert_exports(model)


@pytest.mark.parametrize("metric", ["poisson", "tweedie@1.4"])
def test_counts_and_amounts(assert_exports, metric):
    layer = [member(name, params) for name, params in LEARNERS if name != "naive_bayes"]
    upper = [member("lightgbm", TREES)]
    model = fit(layer, upper, task="regression", metric=metric, correction=True, residual=True)
    assert model.result_.model.layers[0].correction.multiplies
    assert_exports(model)


def test_monotone_constraints(assert_exports):
    layer = [member("linear"), *(member(name, TREES) for name in ("lightgbm", "xgboost", "catboost"))]
    assert_exports(fit(layer, monotone={"size": 1}))


def test_the_command_writes_a_file_for_each_label(command):
    model = classifier(learners="linear").fit(X, TARGETS["several"] > [2, 995])
    model.save("m")
    assert "Wrote m-2.onnx for 1" in command("export", "m")
    [probabilities] = onnxruntime.InferenceSession("m-2.onnx").run(["probabilities"], feed(NEW))
    np.testing.assert_allclose(probabilities, model.estimators_[1].predict_proba(NEW), atol=2e-5)


def test_code_on_frames_and_several_labels_are_refused(path):
    def doubled(frame):
        return frame.assign(twice=2 * frame["size"])

    with pytest.raises(AutoForestError, match="cannot run the Python code of features="):
        fit([member("linear")], features=doubled).export(path)
    stage = Stage("doubling", transformer=lambda: FunctionTransformer(doubled), form="frame")
    with pytest.raises(AutoForestError, match=r"'doubling' \(it reads a data frame\)"):
        fit([member("linear", doubling={})], plugins=[stage]).export(path)
    with pytest.raises(AutoForestError, match="a model for each label"):
        classifier().fit(X, TARGETS["several"] > [2, 995]).export(path)


def test_screening(assert_exports):
    rows, targets = table(900)
    model = fit([member("lightgbm", TREES)], [member("knn")], X=rows, y=targets["binary"], screening=True)
    assert model.result_.model.layers[0].meta_encoder.screening_threshold
    assert_exports(model)


def test_a_search(assert_exports):
    assert_exports(search(learners=["linear", "knn", "svm"], stages=None, cv=2).fit(X, TARGETS["multiclass"]))


def test_decisions(assert_exports):
    assert_exports(fit([member("linear")], metric="f1"))
    assert_exports(fit([member("linear")], pos_label=False, threshold=0.2))
    assert_exports(fit([member("linear")], task="multiclass", metric="balanced_accuracy"))
    ordinal = fit([member("linear")], task="multiclass")
    ordinal.result_.decision = Decision(np.ones(3), cuts=np.array([0.8, 1.3]))
    assert_exports(ordinal)


def test_other_kinds_of_column(assert_exports):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"flag": rng.random(400) < 0.5, "serial": 1.7e12 + rng.integers(0, 999, 400)})
    rows["wait"] = pd.to_timedelta(rng.integers(0, 9999, 400), "s")
    moments = rng.integers(-(10**13), 10**13, 400).astype("datetime64[ms]")
    rows["when"] = pd.Series(moments).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    assert_exports(fit([member("linear")], X=rows), rows)


def test_spellings(assert_exports, path):
    texts = np.array(["New  York", "m²", "007", "12", "True", "NA"])
    model = fit([member("linear")], X=pd.DataFrame({"c": texts.repeat(20)}), y=np.roll(np.arange(6).repeat(20), 8))
    listed = [" NEW  YORK ", "new  york", "m2", "007", "12.0", "true", "1", "NA", "null", "", "  ", None, "unseen"]
    assert_exports(model, pd.DataFrame({"c": listed}))
    assert_exports(model, pd.DataFrame({"c": ["", ""]}))
    unlisted = pd.DataFrame({"c": ["m²", "New York", "7"]})
    [probabilities] = onnxruntime.InferenceSession(path).run(["probabilities"], feed(unlisted))
    np.testing.assert_allclose(probabilities, model.predict_proba({"c": ["unseen"]})[[0, 0, 0]], atol=1e-6)
    assert_exports(model, unlisted, given=unlisted)


def test_inputs_are_the_columns_in_use_and_keep_clear_of_the_outputs(path):
    rows = X.set_axis(["value", "value_input", "größe (m)", "label", "aisle", "day"], axis=1).assign(constant=1)
    fit([member("linear")], X=rows).export(path)
    session = onnxruntime.InferenceSession(path)
    metadata = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
    names = ["value_input_input", "value_input", "größe (m)", "label_input", "aisle", "day"]
    assert [each.name for each in session.get_inputs()] == list(metadata["inputs"]) == names
    assert metadata["inputs"]["label_input"] == {"column": "label", "kind": "category"}
    assert metadata["classes"] == [False, True]


def test_an_array_with_no_names(assert_exports):
    array = X[["size", "count"]].to_numpy()
    assert_exports(fit([member("linear")], X=array), pd.DataFrame(array, columns=["0", "1"]), given=array)


def ridge_model(convert):
    class Plugin:
        @hookimpl
        def onnx_converters(self):
            return {"sklearn.linear_model:Ridge": convert}

    return regressor(learners=[Ridge()], plugins=[Plugin], executor="threads").fit(X, TARGETS["regression"])


def test_a_plugin_supplies_a_converter(assert_exports):
    assert_exports(ridge_model(lambda model, X: X @ model.coef_ + model.intercept_))


def test_a_wrong_converter_leaves_the_old_file(path):
    path.write_text("old")
    model = ridge_model(lambda model, X: X @ model.coef_)
    with pytest.raises(AutoForestError, match="not written: it differs from the model in 500 of 500 made-up rows"):
        model.export(path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_a_few_stray_rows_are_reported(path):
    model = ridge_model(
        lambda model, X: X @ model.coef_ + model.intercept_ + (X[:, 0] == -20) * (X[:, 1] > 0.5).astype(float)
    )
    with pytest.warns(AutoForestWarning, match=r"differs from the model in \d of 500 made-up rows, by up to 1"):
        model.export(path)
    assert path.exists()


def test_every_part_with_no_converter_is_named(path):
    model = regressor(learners=[Ridge()], stages=[StandardScaler()], executor="threads").fit(X, TARGETS["regression"])
    [only] = model.recipe_["layers"][0]
    stage, learner = *only["stages"], only["learner"]
    with pytest.raises(AutoForestError, match="no plugin has a converter for Ridge") as error:
        model.export(path)
    assert f"compact(X, without={[stage, learner]})" in str(error.value)
    assert f"--without {stage} --without {learner}" in str(error.value)
    assert not path.exists()


def test_compacting_as_the_error_says_gives_a_model_that_exports(assert_exports):
    model = fit([member("linear"), member("lightgbm", TREES | {"zero_as_missing": True})])
    with pytest.raises(AutoForestError, match=r"'lightgbm' \(its options.*compact\(X, without=\['lightgbm'\]\)"):
        assert_exports(model)
    assert_exports(model.compact(X, without=["lightgbm"]))


@pytest.mark.parametrize("name", ["format-1-corrected", "format-2-corrected"])
def test_models_that_earlier_versions_stored(path, name):
    load(ROOT / f"tests/stored/{name}.model").export(path)
    onnx.checker.check_model(path)


def test_text_a_bad_threshold_and_a_missing_extra_are_named(path, monkeypatch):
    reviews = X.assign(review=[f"row {at} is fine" for at in range(len(X))])
    with pytest.raises(AutoForestError, match="column 'review', which holds text"):
        fit([member("linear")], X=reviews).export(path)
    model = fit([member("linear")], task="regression")
    with pytest.raises(AutoForestError, match="threshold needs two classes"):
        model.set_params(threshold=0.5).export(path)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(AutoForestError, match=r"needs onnxruntime: pip install 'automl-forest\[onnx\]'"):
        model.export(path)


def test_the_command_and_the_example_with_only_onnxruntime_and_numpy(command, tmp_path, path):
    fit([member("linear"), member("lightgbm", TREES)]).save(model := tmp_path / "m.model")
    NEW.to_csv(rows := tmp_path / "rows.csv", index=False)
    assert "Wrote" in command("export", model, "--out", path, "--rows", rows, "--threshold", 0.3)
    barred = "sys.modules.update(dict.fromkeys(['automl_forest', 'onnx', 'pandas', 'scipy', 'sklearn']))"
    script = f"import runpy, sys; {barred}; runpy.run_path(sys.argv.pop(1))"
    lines = python("-c", script, ROOT / "examples/onnx_scoring/score.py", path, rows).stdout.splitlines()
    scored, fitted = pd.DataFrame(map(json.loads, lines)), load(model).set_params(threshold=0.3)
    np.testing.assert_allclose(scored["probabilities"].tolist(), fitted.predict_proba(NEW), atol=1e-6)
    assert scored["label"].tolist() == fitted.predict(NEW).tolist()
