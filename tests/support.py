"""Small tables and quick estimators for the tests."""

import subprocess
import sys

import numpy as np
import pandas as pd
from sklearn.utils.estimator_checks import check_estimator

from automl_forest import AutoForestClassifier, CascadeClassifier, CascadeRegressor


def table(n=200, seed=0):
    """Numbers, gaps and a category, with a value and a label that depend on them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n), "kind": rng.choice(["x", "y", "z"], n)})
    value = 2 * X["a"] + X["b"] + (X["kind"] == "x") + rng.normal(0, 0.5, n)
    X.loc[::11, "b"] = np.nan
    return X, value.to_numpy(), np.where(value > 0.3, "yes", "no")


def classifier(**settings):
    return CascadeClassifier(**{"learners": ["linear", "extra_trees"], "max_layers": 1, "random_state": 0} | settings)


def regressor(**settings):
    return CascadeRegressor(**{"learners": ["linear", "extra_trees"], "max_layers": 1, "random_state": 0} | settings)


def search(estimator=AutoForestClassifier, **settings):
    quick = {"learners": ["linear", "knn"], "stages": [], "n_trials": 4, "executor": "threads", "random_state": 0}
    return estimator(**quick | settings)


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def failed_checks(estimator, exempt):
    """Those of scikit-learn's checks that fail with no stated reason."""
    results = check_estimator(estimator, expected_failed_checks=exempt, on_fail=None)
    return {each["check_name"]: str(each["exception"])[:400] for each in results if each["status"] == "failed"}
