"""The four scikit-learn estimators, and loading them."""

from automl_forest.estimators.auto import AutoForestClassifier, AutoForestRegressor
from automl_forest.estimators.cascade import CascadeClassifier, CascadeRegressor
from automl_forest.estimators.loading import load

__all__ = ["AutoForestClassifier", "AutoForestRegressor", "CascadeClassifier", "CascadeRegressor", "load"]
