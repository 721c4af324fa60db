"""Small tables and quick estimators for the tests."""

import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.utils.estimator_checks import check_estimator

from automl_forest import AutoForestClassifier, CascadeClassifier, CascadeRegressor, Storable
from automl_forest.data.schema import Schema

STORED = Path(__file__).parent / "stored"
TINY_TABLES = arrays(
    np.float32,
    st.tuples(st.integers(2, 12), st.integers(1, 3)),
    elements=st.floats(width=32, allow_infinity=False) | st.just(np.nan),
)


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


def encoded(column, new=None):
    frame = pd.DataFrame({"it": column})
    return Schema.learn(frame).encode(frame if new is None else pd.DataFrame({"it": new})).values


def is_plain(value, plugin):
    """Whether it is nothing but data, and classes that the plugin names."""
    if isinstance(value, Storable):
        is_named = type(value) in map(resolve_name, plugin.stored_types().values())
        return is_named and is_plain(value.export_state(), plugin)
    if isinstance(value, dict | list | tuple):
        return all(is_plain(item, plugin) for item in (value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, int | float | str | np.ndarray)


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def failed_checks(estimator, exempt):
    """Those of scikit-learn's checks that fail with no stated reason."""
    results = check_estimator(estimator, expected_failed_checks=exempt, on_fail=None)
    return {each["check_name"]: str(each["exception"])[:400] for each in results if each["status"] == "failed"}
