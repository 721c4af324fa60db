"""Stores small models of the current format with their predictions. Files that exist are never replaced.

Run it when the format changes, or when a built-in learner or stage is added.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from automl_forest import CascadeClassifier, CascadeRegressor, Stage
from automl_forest.contract.recipe import Member, write_recipe
from automl_forest.model.archive import FORMAT
from automl_forest_plugins.pu import PUClassifier

HERE = Path(__file__).parent
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "size": rng.normal(size=90).round(3),
        "gappy": np.where(rng.random(90) < 0.1, np.nan, rng.normal(size=90).round(3)),
        "kind": rng.choice(list("abcde"), 90),
        "day": [f"2020-{month:02}-15" for month in rng.integers(1, 13, 90)],
        "blank": 0,
    }
)
value = np.exp(X["size"] + (X["kind"] == "a") + rng.normal(0, 0.2, 90))
label = pd.qcut(value, 3, ["low", "middle", "high"]).astype(str)
X["words"] = [" ".join([each, *rng.choice(list("stuvwxyz"), 3)]) for each in label]
NUMBERS = ["size", "gappy", "blank"]
BY_DAY = X.drop(columns="words").sort_values("day", kind="stable")

SHARED = [
    *(Member(name, {"n_estimators": 3}) for name in ("random_forest", "extra_trees", "completely_random")),
    *(Member(name, {"n_estimators": 5}) for name in ("lightgbm", "xgboost", "catboost")),
    Member("mlp", {"width": 8, "depth": 1, "epochs": 3}),
    Member("svm", {"n_landmarks": 10}),
    Member("knn"),
    Member("linear", stages={"target_encoding": {}, "arithmetic": {}, "text": {}}),
    Member("linear", stages={"eforest": {"n_estimators": 3, "n_components": 3}, "sparse_coding": {"n_atoms": 4}}),
    Member("linear", stages={"mgbdt": {"hidden": [2], "epochs": 1, "rounds": 1, "max_depth": 2}}),
]
FEW_LABELS = [Member("ladder", {"hidden": [4], "steps": 20}), Member("pseudo_labels", {"base": "lightgbm"})]
SCANNING = Member("linear", stages={"scanning": {"windows": [2], "n_estimators": 2}})
MODELS = {
    "classes": (CascadeClassifier, [[*SHARED, Member("naive_bayes"), *FEW_LABELS], [Member("linear")]], X, label),
    "values": (CascadeRegressor, [[*SHARED, Member("linear", stages={"log_target": {}})]], X, value),
    "corrected": (
        CascadeRegressor,
        [[Member("linear"), Member("knn")]],
        pd.concat([X[NUMBERS]] * 4),
        np.tile(value, 4),
    ),
    "counts": (CascadeRegressor, [[*SHARED[3:9], Member("linear")]], pd.concat([X] * 4), np.tile(value.round(), 4)),
    "projections": (CascadeRegressor, [[Member("linear", stages={"projections": {"n_random": 2}})]], X, value),
    "residual": (
        CascadeClassifier,
        [[Member("linear")], [Member("knn"), SHARED[3]]],
        X[NUMBERS],
        X["size"].abs() > 0.6,
    ),
    "scanning": (CascadeClassifier, [[SCANNING]], X[NUMBERS], label),
    "trend": (CascadeRegressor, [[Member("trend")]], BY_DAY, value[BY_DAY.index] + np.arange(90) / 3),
}

if not (HERE / "rows.json").exists():
    X.head(6).to_json(HERE / "rows.json")
rows = pd.DataFrame(json.loads((HERE / "rows.json").read_text()))
for name, (estimator, layers, table, y) in MODELS.items():
    path = HERE / f"format-{FORMAT}-{name}.model"
    if not path.exists():
        metric = "poisson" if name == "counts" else None
        model = estimator(
            recipe=write_recipe(layers, True, residual=name == "residual"), metric=metric, cv=2, random_state=0
        )
        model.fit(table, y)
        model.save(path)
        expected = {
            "model": getattr(model, "predict_proba", model.predict)(rows).round(6).tolist(),
            "members": [output.round(6).tolist() for output in model.predict_members(rows).values()],
        }
        path.with_suffix(".json").write_text(json.dumps(expected))

if not (path := HERE / f"format-{FORMAT}-labels.model").exists():
    labels = pd.DataFrame({"high": label == "high", "low": label == "low"}).astype(int)
    model = CascadeClassifier(learners="linear", max_layers=1, cv=2, random_state=0).fit(X[NUMBERS], labels)
    model.save(path)
    path.with_suffix(".json").write_text(json.dumps({"model": model.predict_proba(rows).round(6).tolist()}))

if not (path := HERE / f"format-{FORMAT}-pu.model").exists():
    model = PUClassifier("linear", method="spies", random_state=0).fit(X, (label == "high") & (X.index % 2 == 0))
    model.save(path)
    path.with_suffix(".json").write_text(json.dumps({"model": model.predict_proba(rows).round(6).tolist()}))

# Pickled code is bound to one version of Python, so this one has scikit-learn's transformers.
if not (path := HERE / "named-columns.model").exists():
    features = make_column_transformer((TargetEncoder(), ["day"]), ("passthrough", ["size", "kind"]))
    one_hot = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["passthrough__kind"]))
    stage = Stage("one_hot", transformer=lambda: one_hot, form="frame")
    model = CascadeRegressor(learners=["linear"], features=features, stages=[stage], max_layers=1, cv=2, random_state=0)
    model.fit(X, value).save(path)
    path.with_suffix(".json").write_text(json.dumps(model.predict(rows).round(6).tolist()))
