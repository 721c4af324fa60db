"""Stores a recipe and small run folders of the current format. Files that exist are never replaced.

Run it when a format changes.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from automl_forest import AutoForestClassifier, CascadeClassifier
from automl_forest.search.run_folder import FORMAT

HERE = Path(__file__).parent
SETTINGS = {"learners": ["linear", "naive_bayes"], "stages": ["target_encoding"], "cv": 2, "executor": "threads"}

if not (HERE / "run-table.csv").exists():
    rng = np.random.default_rng(0)
    size, kind, price = rng.normal(size=120).round(3), rng.choice(list("abc"), 120), rng.uniform(500, 5000, 120)
    score = size + (kind == "a") + (price - 2750) / 1000
    columns = {"size": size, "kind": kind, "price": [f"${each:,.2f}" for each in price], "y": (score > 0.3).astype(int)}
    pd.DataFrame(columns).to_csv(HERE / "run-table.csv", index=False)
table = pd.read_csv(HERE / "run-table.csv")

# Format 1 took the prices of a frame for identifiers, so the second folder's table is now read differently.
for name, features in {"plain": ["size", "kind"], "money": ["size", "kind", "price"]}.items():
    folder = HERE / f"format-{FORMAT}-{name}.run"
    if not folder.exists():
        model = AutoForestClassifier(n_trials=4, run_dir=folder, random_state=0, **SETTINGS)
        model.fit(table[features], table["y"])
        (folder / "automl-forest.lock").unlink(missing_ok=True)
        scores = dict(zip(model.leaderboard_["key"], model.leaderboard_["score"]))
        folder.with_suffix(".scores.json").write_text(json.dumps(scores))

if not (path := HERE / f"format-{FORMAT}.recipe.json").exists():
    lower = [
        {"learner": "linear", "stages": {"target_encoding": {}}},
        {"learner": "extra_trees", "params": {"n_estimators": 5}, "max_rows": 50, "seed": 1},
    ]
    model = CascadeClassifier(recipe={"layers": [lower, [{"learner": "linear"}]]}, cv=2, random_state=0)
    model.fit(table[["size", "kind"]], table["y"])
    expected = model.predict_proba(table.head(6)).round(6).tolist()
    path.write_text(json.dumps(model.recipe_, indent=2))
    path.with_suffix(".predictions.json").write_text(json.dumps(expected))
