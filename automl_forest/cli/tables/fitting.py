"""Fits the right estimator to a table that was read from a file."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from automl_forest.cli.tables.roles import Arranged, Roles
from automl_forest.estimators import AutoForestClassifier, AutoForestRegressor, CascadeClassifier, CascadeRegressor

SEARCH_ONLY = ("time_limit", "n_trials", "max_predict_ms", "run_dir")


def fit_table(
    frame: pd.DataFrame,
    targets: Sequence[str],
    classifies: bool,
    roles: Roles,
    extra: pd.DataFrame | None = None,
    unlabeled: pd.DataFrame | None = None,
    **settings: Any,
) -> tuple[Any, Arranged]:
    """A search or, if the settings hold a recipe, a cascade. Settings that are None keep their defaults."""
    arranged = roles.arrange(frame, targets, classifies, extra, settings.get("random_state") or 0)
    settings = {name: value for name, value in settings.items() if value is not None}
    settings |= {} if arranged.cv is None else {"cv": arranged.cv}
    estimator: Any = AutoForestClassifier if classifies else AutoForestRegressor
    if "recipe" in settings:
        estimator = CascadeClassifier if classifies else CascadeRegressor
        settings = {name: value for name, value in settings.items() if name not in SEARCH_ONLY}
    return estimator(**settings).fit(arranged.X, arranged.y, X_unlabeled=unlabeled, **arranged.fit_arguments), arranged
